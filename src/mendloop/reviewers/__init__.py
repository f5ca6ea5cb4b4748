"""Who should review a change, and asking that person once."""
