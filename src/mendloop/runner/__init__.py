"""The driver behind `run` and `fix --watch`: what runs when."""
