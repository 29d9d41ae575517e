"""What a step is, whether it is a stop, and what a learner is told of it."""
