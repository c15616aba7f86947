"""A variance from Polars' streaming aggregations that is right far from zero too.

Polars' running mean stops moving once a step is below its precision, so for 1e9 plus a slow drift
its variance is wrong, and a group's own origin cannot be subtracted while streaming. But nearby
floats differ only in their last bits, which are integers and can be summed exactly.
"""

from itertools import product

import numpy as np
import polars as pl

from polars_eval.expressions.polars_behaviour import each_of, side_by_side
from polars_eval.support.types import Array

_LAST_BITS = 46  # Their squares, over 4 billion rows, fit in an Int128.
_NARROW = 2.0**-10  # A wider range, relative to the values, is safe with Polars' own variance.
# Where a narrow group's values differ in an earlier bit, those times the second scale do not.
# That product rounds each value's last bit, and the variance is off by no more than that does.
_SCALES = (1.0, 1 + 2.0**-8)


def aggregations(values: pl.Expr) -> list[pl.Expr]:
    """Give the variance, the extremes, and the sums of powers of the last bits at each scale."""
    scales, powers = zip((1.0, 0), *product(_SCALES, (1, 2)), strict=True)
    last = (values * each_of(*scales)).reinterpret(dtype=pl.Int64) & (1 << _LAST_BITS) - 1
    powered = last.cast(pl.Int128).pow(each_of(*powers, dtype=pl.UInt8()))
    return [values.var(ddof=0), values.min(), values.max(), side_by_side(powered.sum())]


def from_aggregations(
    plain: pl.Series, lows: pl.Series, highs: pl.Series, powers: pl.Series
) -> Array:
    """Give each group's mean square about its mean: exactly 0 for a constant, NaN for no rows."""
    variances, least, greatest = plain.to_numpy(), lows.to_numpy(), highs.to_numpy()
    with np.errstate(all="ignore"):
        narrow = (greatest - least < _NARROW * abs(least)) & (least < greatest)
        variances = np.where(least == greatest, 0, variances)
        for position, scale in enumerate(_SCALES):
            if narrow.any():
                low, high = ((end * scale).view(np.int64) for end in (least, greatest))
                fits = narrow & (low >> _LAST_BITS == high >> _LAST_BITS)
                step = np.spacing(abs(least * scale)) / scale
                its_sums = (powers.arr.get(at) for at in (0, 2 * position + 1, 2 * position + 2))
                variances[fits] = (_of_integers(*its_sums) * step * step)[fits]
                narrow &= ~fits
    return variances


def _of_integers(count: pl.Series, total: pl.Series, squares: pl.Series) -> Array:
    origin = total // count
    rest = total - count * origin
    about_origin = squares - origin * (total + rest)
    n, first, second = (each.cast(pl.Float64).to_numpy() for each in (count, rest, about_origin))
    variances: Array = second / n - (first / n) ** 2
    return variances
