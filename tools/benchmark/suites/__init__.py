"""One module per group of measurements; its `run` prints the tables."""
