"""Folds, cross-validation and the comparison of fitted models."""
