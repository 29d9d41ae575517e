"""Training over many seeds, and the verdict on a trigger."""
