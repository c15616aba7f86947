"""The catalogue of metrics, and how a metric becomes a Polars expression."""
