"""The metrics, a module per family: their formulas and their docstrings."""
