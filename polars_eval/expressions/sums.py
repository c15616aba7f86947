"""Sums from Polars' aggregations that are right in overlapping windows too.

There Polars slides one running sum, adding the rows that enter a window and subtracting those that
leave. Rounding then leaves a trace of rows that are gone: a sum of zeros is not quite zero, and
after a fill value such as 1e36 the ordinary rows are lost. So values are aggregated in three forms:

- As they are.
- With NaN for each large value. Polars counts NaNs rather than adding them, so this sum stays
  sound, and every window without a large value uses it.
- Their maximum, which is exact. It makes a zero exact, and shows when a sum is spoilt.
"""

from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from polars_eval.support.errors import InputError
from polars_eval.support.types import Array

Form: TypeAlias = Callable[[Array], Array]

_LARGE = 2.0**26
_CLOSE = 1e-6

_LANES = 4
# Multiplying by the first number copies bit k to bit 32k, and the second keeps only those bits.
_SPREAD = pl.lit(sum(1 << 31 * lane for lane in range(_LANES)), pl.Int128)
_LANE_ONES = pl.lit(sum(1 << 32 * lane for lane in range(_LANES)), pl.Int128)


def as_they_are(values: Array) -> Array:
    return values


def _small_only(values: Array) -> Array:
    if values.min(initial=0) >= -_LARGE and values.max(initial=0) <= _LARGE:
        return values
    return np.where(abs(values) <= _LARGE, values, np.nan)


def _infinite_if_negative(values: Array) -> Array:
    """Let a maximum say that there is a negative value, since then it does not bound the sum."""
    return values if values.min(initial=0) >= 0 else np.where(values < 0, np.inf, values)


def of_numbers(
    column: Callable[[Form], pl.Expr],
    how: Literal["sum", "mean"],
    rows: pl.Expr,
    *,
    are_small: bool,
) -> list[pl.Expr]:
    """Give the aggregations that `mended` reads, given how to get the values in some form.

    `rows` counts the values, nulls included. With their maximum, it bounds their sum.
    """
    add = pl.Expr.sum if how == "sum" else pl.Expr.mean
    forms = [as_they_are] if are_small else [as_they_are, _small_only]
    least_share = rows.sign() if how == "sum" else 1 / rows
    greatest = column(_infinite_if_negative).max()
    return [rows, least_share, greatest, *(add(column(form)) for form in forms)]


def mended(results: Sequence[pl.Series], *, are_weights: bool = False) -> Array:
    """Give each group's sum or mean. Weights must be right however small: scores divide by them."""
    rows, share, greatest, *sums = (each.to_numpy() for each in results)
    is_small = ~np.isnan(sums[-1])
    found = np.where(is_small, sums[-1], sums[0])
    is_bounded = np.isfinite(greatest) & np.isfinite(found)
    right = np.where(is_bounded, found.clip(greatest * share, greatest * (share * rows)), found)
    is_spoilt = (abs(found - right) > _CLOSE * right) & (right > 0)
    if (is_spoilt & (are_weights | ~is_small)).any():
        raise InputError(
            "a window's sum is spoilt by a far larger value in an earlier window, because Polars "
            "slides one running sum over windows that overlap. If that is a fill value, such as "
            "1e36, replace it with null. Otherwise use `Tallies.rolling`, which adds up each "
            "window by itself."
        )
    return right


def of_flags(bits: pl.Expr) -> pl.Expr:
    """Give an aggregation that `counts` reads, for up to four flags in the bits of a byte.

    Each flag gets its own 32 bits of a wide integer, so that one sum counts them all.
    """
    return (bits.cast(pl.Int128) * _SPREAD & _LANE_ONES).sum()


def counts(_rows: pl.Series, *sums: pl.Series) -> list[Array]:
    """Give each flag's count in each group. Past 4 billion rows, `pl.len` raises an error."""
    halves = (half for each in sums for half in (each, each // (1 << 64)))
    pairs = (half.cast(pl.UInt64, wrap_numerical=True).to_numpy() for half in halves)
    return [pair.view(np.uint32)[lane::2].astype(float) for pair in pairs for lane in (0, 1)]
