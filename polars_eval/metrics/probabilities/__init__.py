"""Metrics of probabilities and beliefs."""
