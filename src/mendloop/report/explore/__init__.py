"""A goal's progress as a graph in two lanes."""
