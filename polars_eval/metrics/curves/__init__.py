"""Curves over thresholds."""
