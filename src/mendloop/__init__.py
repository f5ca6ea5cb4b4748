"""From an issue to a proven pull request, and on until it is merged."""
