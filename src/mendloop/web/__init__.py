"""The board: pages rendered on the server from the one store, and a few actions."""
