"""What the work was worth, worked out from the event log."""
