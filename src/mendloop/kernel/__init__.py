"""The store and what lives in it: goals, todos, grants, gates, quota, events, and the door."""
