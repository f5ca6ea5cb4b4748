"""Metrics of the work, computed from the event log."""
