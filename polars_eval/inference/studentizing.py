"""A standard error for each resample, without resampling it again."""

import numpy as np

from polars_eval import kernels
from polars_eval.inference.resampling import Resampling, denoised, subtract
from polars_eval.support.types import Array
from polars_eval.tallies.tally import Draws

_CANCELLATION = 1e-12


class StandardErrors:
    """Reads each series as a weighted mean of units, whose standard error has a closed form.

    If a unit has the share `s` of such a mean and pulls it by `d`, then leaving the unit out
    moves the mean by d / (1 - s), and taking it twice moves it by d / (1 + s). Those two moves
    give `s` and `d` for any statistic. That is exact for a mean or a ratio of totals.
    """

    def __init__(self, resampling: Resampling) -> None:
        self.design = design = resampling.design
        self.estimate = estimate = resampling.estimate
        down = subtract(estimate, resampling.on(design.jackknife(resampling.block)))
        up = subtract(resampling.on(design.repeated(resampling.block)), estimate)
        self.largest = largest = np.maximum(abs(down), abs(up)).max(axis=0)
        down, up = denoised(down, largest), denoised(up, largest)
        self.shares = shares = _shares(((down - up) / (down + up)).clip(0, 1), down * up > 0)
        pulls = (down * (1 - shares) + up * (1 + shares)) / 2
        self.pulls = pulls = pulls - shares * pulls.sum(axis=0)
        self._terms = np.stack([shares, pulls, shares**2, pulls * shares, pulls**2])

    def of_estimate(self) -> Array:
        return self._fitted(self.design.whole())[1]

    def pivots(self, draws: Draws, values: Array) -> Array:
        """Divide each resample's distance from the estimate by its standard error.

        What the weighted mean does not foresee counts for two standard errors at most. Otherwise
        a score that moves in steps, such as a median, could get an interval 100 times too long.
        """
        with np.errstate(all="ignore"):
            moves = denoised(subtract(values, self.estimate), self.largest)
            foreseen, errors = self._fitted(draws)
            errors = np.maximum(errors, abs(moves - foreseen) / 2)
            return np.asarray(moves / denoised(errors, self.largest))

    def _fitted(self, draws: Draws) -> tuple[Array, Array]:
        """Give the move of the weighted mean and its standard error, each `[resample, series]`."""
        share, pull, shares_squared, products, pulls_squared = draws.counts @ self._terms
        with np.errstate(all="ignore"):
            shift = pull / share
            squares = pulls_squared - shift * (2 * products - shift * shares_squared)
            if len(self.design.sizes) > 1:
                squares -= kernels.resampling.between_strata(
                    draws.counts, self.design.bounds, self.pulls, self.shares, shift
                )
            return shift, np.sqrt(squares * (squares > _CANCELLATION * pulls_squared)) / share


def _shares(implied: Array, known: Array) -> Array:
    """Make shares that sum to 1. Units that move nothing divide what the others leave."""
    shares = np.where(known, implied, 0)
    left = (1 - shares.sum(axis=0)).clip(0)
    takers = ~known | known.all(axis=0)
    shares += takers * left / takers.sum(axis=0)
    return denoised(shares / shares.sum(axis=0), 1)
