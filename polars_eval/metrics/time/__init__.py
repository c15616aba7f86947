"""Metrics of rows that are steps in time."""
