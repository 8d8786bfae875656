"""Real parts for the tests and benchmarks to run against."""
