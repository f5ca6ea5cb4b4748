"""Running the tests on both sides of a patch, and judging what they showed."""
