"""Score Parquet files on a Dask cluster."""

from polars_eval.distributed.scan import ParquetScan, scan_parquet

__all__ = ["ParquetScan", "scan_parquet"]
