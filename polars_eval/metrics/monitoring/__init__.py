"""Metrics that need no truth."""
