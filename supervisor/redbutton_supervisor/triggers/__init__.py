"""Triggers: rules that press the button, as plain data."""
