"""The stop wrappers, the link to consoles, triggers and their fitting."""
