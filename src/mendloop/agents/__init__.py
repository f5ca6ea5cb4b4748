"""Coding agents, run one turn at a time. Each adapter describes its program to the shared `Runner`."""
