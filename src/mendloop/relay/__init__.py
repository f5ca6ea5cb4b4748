"""Two installations that share only a forge, handing an issue back and forth by labels."""
