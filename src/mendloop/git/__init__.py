"""Git, through its own program, with nothing of an agent's configuration."""
