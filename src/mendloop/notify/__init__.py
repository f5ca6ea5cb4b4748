"""Messages to people outside the forge: a queue, a delivery window and the sinks that carry them."""
