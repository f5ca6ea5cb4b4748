"""What earlier work taught, checked against the checkout before it is believed."""
