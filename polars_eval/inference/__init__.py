"""Confidence intervals and comparisons, from resampling units."""
