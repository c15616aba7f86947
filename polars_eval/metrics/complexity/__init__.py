"""Metrics that charge a model for its parameters."""
