"""Read-only views, all derived from the store."""
