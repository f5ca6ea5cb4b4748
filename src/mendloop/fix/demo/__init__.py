"""A tiny project with a real fault, and a scripted stand-in for an agent."""
