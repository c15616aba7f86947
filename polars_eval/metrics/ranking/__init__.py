"""Metrics of the order in which scores put rows."""
