"""Signals: the named numbers that a trigger may read, and where they come from."""
