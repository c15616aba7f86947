"""Read and check a metric's columns: numbers, classes and beliefs."""
