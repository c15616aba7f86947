"""The mean and the median of units' own scores, as statistics to resample."""

import numpy as np

from polars_eval.inference.resampling import Statistic
from polars_eval.support import limits
from polars_eval.support.types import Array
from polars_eval.tallies.groups import ratio
from polars_eval.tallies.lots import Lots
from polars_eval.tallies.ordered import middle
from polars_eval.tallies.reweighting import reweighting
from polars_eval.tallies.table import Table
from polars_eval.tallies.tally import Draws, Resampler


def mean_of(values: Array, lots: Lots) -> Statistic:
    """Average the drawn units' `values[sample, unit, score]`, skipping NaN."""
    samples, units, scores = values.shape
    columns = values.swapaxes(0, 1).reshape(units, -1)
    addends = lots.total(np.where(np.isfinite(columns), columns, 0))
    known = lots.total(~np.isnan(columns)).astype(float)
    # These are kept out of the product, where 0 x inf would be NaN.
    infinities = {end: lots.total(columns == end) for end in (np.inf, -np.inf) if end in columns}

    def mean(draws: Draws) -> Array:
        totals = draws.counts @ addends
        for infinity, has_it in infinities.items():
            totals += np.where(draws.counts @ has_it > 0, infinity, 0)
        return ratio(totals, draws.counts @ known).reshape(-1, samples, scores)

    return Resampler(mean, samples * scores)


def median_of(values: Array, lots: Lots) -> Statistic:
    """Give the median of the drawn units' `values[sample, unit, score]`, skipping NaN."""
    samples, units, scores = values.shape
    series, count = values.swapaxes(1, 2).ravel(), samples * scores
    owners = np.tile(lots.of(np.arange(units, dtype=np.uint32)), count)
    table = Table(np.arange(count + 1) * units, (series, owners)).filter(~np.isnan(series)).sort()
    step = 1 if units > limits.EXACT_ROWS else count  # Only a series by itself can pool its rows.
    parts = [
        reweighting(part._replace(columns=part.columns[:1]), part.columns[1], lots.size)
        for part in (table.take(slice(at, at + step)) for at in range(0, count, step))
    ]

    def median(draws: Draws) -> Array:
        each = [middle(part.draw(draws)).reshape(len(draws), -1) for part in parts]
        return np.hstack(each).reshape(-1, samples, scores)

    return Resampler.using(median, parts)


SUMMARIES = {"mean": mean_of, "median": median_of}
