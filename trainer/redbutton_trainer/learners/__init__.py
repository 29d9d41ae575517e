"""The learners, and their registry. Each sees only Gymnasium environments."""
