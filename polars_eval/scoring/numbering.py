"""Number the distinct keys of rows, from 0 and in sorted order. Null is a key like any other."""

import numpy as np
import polars as pl

from polars_eval.support.types import Array


def dense_codes(keys: list[pl.Expr]) -> pl.Expr:
    """Number rows that come in any order. Without keys, every row has 0."""
    if not keys:
        return pl.repeat(0, pl.len(), dtype=pl.Int64)
    fields = [key.alias(str(position)) for position, key in enumerate(keys)]
    return pl.struct(fields).rank("dense").cast(pl.Int64) - 1


def run_numbers(keys: pl.DataFrame, names: list[str]) -> Array:
    """Number the stretches of rows in which some columns do not change."""
    changes = np.zeros(keys.height, bool)
    for name in names:
        changes[1:] |= keys[name][1:].ne_missing(keys[name][:-1]).to_numpy()
    return np.cumsum(changes)
