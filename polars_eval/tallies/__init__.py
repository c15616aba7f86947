"""Summaries of rows that merge, and the plans that say which ones a metric needs."""
