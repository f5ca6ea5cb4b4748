"""A stateful fake of GitHub, held to the contracts that GitHub publishes."""
