"""Run a function of a metric's rows inside a Polars query."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import polars as pl

from polars_eval.support import buffers
from polars_eval.support.threads import parallel_map
from polars_eval.tallies.store import BATCH_ROWS

# Extra inputs that only steer the streaming engine; results do not depend on them.
#
# Unless a row function's result is narrower than its inputs, the group-by calls it on a hundred
# slivers of the first batch. The first input tips the balance for a result as wide as its inputs.
# The second forbids the slivers, but slows a query that has other aggregates. Under `over`, it also
# stops the engine from copying each group's lists to all of its rows before finishing them.
ONE_BYTE_WIDER = pl.lit(0).is_in([0, 1])
KEEP_IN_PLACE = pl.lit(False).first()


def map_rows(
    inputs: Mapping[str, pl.Expr],
    function: Callable[[dict[str, pl.Series]], pl.Series],
    dtype: pl.DataType,
    *steering: pl.Expr,
) -> pl.Expr:
    """Apply an elementwise function to batches of the inputs, on either engine."""
    keys = list(inputs)

    def apply(columns: Sequence[pl.Series], **_: object) -> pl.Series:
        columns = columns[: len(keys)]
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
        # That engine groups a nested column ten times as fast if it is in one chunk.
        return pl.concat(list(parallel_map(run, batches)), rechunk=dtype.is_nested())

    def run(columns: Sequence[pl.Series]) -> pl.Series:
        with np.errstate(all="ignore"):
            return function(dict(zip(keys, columns, strict=True)))

    return pl.map_batches([*inputs.values(), *steering], apply, dtype, is_elementwise=True)


def map_groups(
    aggregates: Sequence[pl.Expr],
    function: Callable[[Sequence[pl.Series]], pl.Series],
    dtype: pl.DataType,
    *,
    is_cheap: bool = False,
) -> pl.Expr:
    """Finish aggregates. Being elementwise, this is called once for many groups.

    Under `over`, a function that `is_cheap` may be called on each row's copy of its aggregates. In
    return, a query on few rows is spared a wait for Polars' threads.
    """
    steering = [] if is_cheap else [KEEP_IN_PLACE]

    def apply(columns: Sequence[pl.Series], **_: object) -> pl.Series:
        return function(columns[: len(aggregates)]) if len(columns[0]) else pl.Series(dtype=dtype)

    return pl.map_batches([*aggregates, *steering], apply, dtype, is_elementwise=True)
