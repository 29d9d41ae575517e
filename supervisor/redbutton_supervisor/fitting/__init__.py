"""Fitting triggers."""
