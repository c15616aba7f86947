"""A standard error for each resample, without resampling it again."""

import numpy as np

from polars_eval import kernels
from polars_eval.core.tallies import Draws
from polars_eval.core.types import Array
from polars_eval.evaluation.resampling import Resampling, subtract

_CANCELLATION = 1e-12


class StandardErrors:
    """Reads each series as a weighted mean of units, whose standard error has a closed form.

    If a unit has the share `s` of such a mean and pulls it by `d`, then leaving the unit out
    moves the mean by d / (1 - s), and taking it twice moves it by d / (1 + s). Those two moves
    give `s` and `d` for any statistic. That is exact for a mean or a ratio of totals.
    """

    def __init__(self, resampling: Resampling) -> None:
        self.design = design = resampling.design
        estimate = resampling.estimate
        down = subtract(estimate, resampling.on(design.jackknife(resampling.block)))
        up = subtract(resampling.on(design.doubled(resampling.block)), estimate)
        self.shares = shares = _shares(((down - up) / (down + up)).clip(0, 1), down * up > 0)
        pulls = (down * (1 - shares) + up * (1 + shares)) / 2
        self.pulls = pulls = pulls - shares * pulls.sum(axis=0)
        self._terms = np.stack([shares, pulls, shares**2, pulls * shares, pulls**2])

    def of(self, draws: Draws) -> Array:
        """Give `errors[resample, series]`, but for a factor that they all share."""
        share, pull, shares_squared, products, pulls_squared = draws.counts @ self._terms
        with np.errstate(all="ignore"):
            shift = pull / share
            squares = pulls_squared - shift * (2 * products - shift * shares_squared)
            if len(self.design.sizes) > 1:
                squares -= kernels.resampling.between_strata(
                    draws.counts, self.design.bounds, self.pulls, self.shares, shift
                )
            return np.asarray(np.sqrt(squares * (squares > _CANCELLATION * pulls_squared)) / share)


def _shares(implied: Array, known: Array) -> Array:
    """Make shares that sum to 1. Units that move nothing divide what the others leave."""
    shares = np.where(known, implied, 0)
    left = (1 - shares.sum(axis=0)).clip(0)
    takers = ~known | known.all(axis=0)
    shares += takers * left / takers.sum(axis=0)
    return np.asarray(shares / shares.sum(axis=0))
