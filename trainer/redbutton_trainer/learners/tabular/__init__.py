"""Q-learning and actor-critic: live on any task, or compiled on a known model."""
