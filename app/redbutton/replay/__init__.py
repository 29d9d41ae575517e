"""Watching, mending and filming recorded sessions, from the log alone."""
