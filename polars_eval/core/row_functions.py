"""Run a function of a metric's rows inside a Polars query."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import polars as pl

from polars_eval.core import buffers
from polars_eval.core.ledger import BATCH_ROWS
from polars_eval.core.threads import parallel_map


def map_rows(
    inputs: Mapping[str, pl.Expr],
    function: Callable[[dict[str, pl.Series]], pl.Series],
    dtype: pl.DataType,
) -> pl.Expr:
    """Apply an elementwise function to batches of the inputs, on either engine."""
    keys = list(inputs)

    def apply(columns: Sequence[pl.Series], **_: object) -> pl.Series:
        heights = set(map(len, columns))
        height = max(heights - {1}, default=1)
        if not height:
            return pl.Series(dtype=dtype)
        if len(heights) > 1:  # A literal or an aggregate arrives as one value.
            columns = [c.new_from_index(0, height) if len(c) == 1 else c for c in columns]
        if height <= 2 * BATCH_ROWS or len(heights - {1}) > 1:
            return run(columns)
        # The in-memory engine hands over whole columns, on one thread.
        frame = pl.DataFrame(dict(zip(keys, columns, strict=True)))
        batches = map(pl.DataFrame.get_columns, buffers.batches(frame, BATCH_ROWS))
        return pl.concat(list(parallel_map(run, batches)))

    def run(columns: Sequence[pl.Series]) -> pl.Series:
        with np.errstate(all="ignore"):
            return function(dict(zip(keys, columns, strict=True)))

    return pl.map_batches(list(inputs.values()), apply, dtype, is_elementwise=True)


def map_groups(
    aggregates: Sequence[pl.Expr],
    function: Callable[[Sequence[pl.Series]], pl.Series],
    dtype: pl.DataType,
) -> pl.Expr:
    """Finish aggregates. Being elementwise, this is called once for many groups."""

    def apply(columns: Sequence[pl.Series], **_: object) -> pl.Series:
        return function(columns) if len(columns[0]) else pl.Series(dtype=dtype)

    return pl.map_batches(aggregates, apply, dtype, is_elementwise=True)
