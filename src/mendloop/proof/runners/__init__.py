"""Per-test results from each test runner, however deep in scripts it is started."""
