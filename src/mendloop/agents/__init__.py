"""Coding agents, run one turn at a time. Each is a small description over the one runner."""
