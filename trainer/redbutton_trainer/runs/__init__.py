"""One training run: its options, checkpoints, evaluation and result."""
