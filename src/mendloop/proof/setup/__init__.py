"""Giving a clean tree its dependencies, while it still tests its own code."""
