"""Tasks whose model is known: exact values, and learners that run compiled."""
