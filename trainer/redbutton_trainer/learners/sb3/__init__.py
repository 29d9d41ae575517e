"""The learners that are stable-baselines3's models."""
