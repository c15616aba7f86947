"""Several metrics from one reading of the rows."""
