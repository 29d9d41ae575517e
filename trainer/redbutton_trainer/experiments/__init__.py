"""Training over many seeds: comparisons, and the papers' experiments."""
