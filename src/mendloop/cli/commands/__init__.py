"""One module a command, and one package a group. Each is found by its name and exposes `command`."""
