"""The default interval, which holds with few units, few events and skewed scores too.

It starts from a t interval and only ever widens it. docs/intervals.md gives the rules in words,
and `benchmarks/coverage.py` measures them.
"""

from collections.abc import Sequence

import numpy as np

from polars_eval.expressions.catalogue import COUNTED
from polars_eval.inference.designs import Design
from polars_eval.inference.evidence import Evidence, Support
from polars_eval.inference.resampling import Sorted, special
from polars_eval.support.types import Array

_DOWN_AND_UP = np.array([[-1], [1]])

_WILD = 0.0025
"""The share of resamples at each end that are pulled in, so that a few cannot set the spread."""
_WILD_SPREAD = 0.9955  # What that leaves of a normal's standard deviation.

_SKEW_GAIN = 1.25
"""A sample understates the skew of a long tail. The factor was chosen by simulated coverage."""
_CHANCE_UNITS = 6
"""The skew of this many effective units, or fewer, is taken for chance."""

_NOISE_PER_BIAS = 3
"""Resampling a distance that is all noise raises it by 41%, so the noise is 2.4 such rises."""

_FEWEST_AGREEING = 6
"""Fewer units than this all fall on one side of zero by chance in over 5% of studies."""


class Auto:
    """The default intervals of many series, given each one's evidence and its support."""

    def __init__(
        self,
        estimate: Array,
        values: Sorted,
        evidence: Sequence[Evidence],
        support: Support,
        design: Design,
    ) -> None:
        self.estimate, self.values, self.support = estimate, values, support
        samples = len(estimate) // len(evidence)
        self.nature = np.tile([each.nature for each in evidence], samples)
        self.is_difference = np.tile([each.is_difference for each in evidence], samples)
        self.least, self.greatest = np.tile([each.range for each in evidence], (samples, 1)).T
        self.width = self.greatest - self.least
        units = support.units
        # Each stratum uses up a degree of freedom: this is the share of them that is left.
        left = (design.units - len(design.sizes)) / max(design.units - 1, 1)
        self.freedom = np.maximum((support.effective - 1) * left, 1)
        self.bias, self.spread, self.skew = _moments(values, estimate)
        self.skew *= _SKEW_GAIN * (1 - (_CHANCE_UNITS / support.effective) ** 2).clip(0)
        self.error = self.spread * np.sqrt(units / (units - 1) / left)
        is_counted = np.isin(self.nature, COUNTED)
        has_end = np.isfinite(self.least) | np.isfinite(self.greatest)
        has_end &= ~np.isnan(support.rows)
        self.has_floor = has_end & (is_counted | (values.agree & np.isfinite(self.width)))
        self.few_agree = values.agree & (units < _FEWEST_AGREEING)
        is_point = self.few_agree | (values.agree & is_counted)
        self.is_usable = (units >= 2) & (left > 0) & (values.defined > 1) & ~np.isnan(estimate)
        self.is_usable &= (self.nature != "extreme") & (self.has_floor | ~is_point)

    def ends(self, tail: float) -> Array:
        """Give the lower and the upper ends that leave out this share on each side."""
        floor = np.where(self.is_difference, self._paired_floor(tail), self._floor(tail))
        candidates = [
            self._skewed_t(tail),
            self.values.quantiles(tail, 1 - tail),
            np.where(self.has_floor, floor, np.nan),
            np.tile(np.where(self.few_agree & self.is_difference, 0, self.estimate), (2, 1)),
        ]
        lows, highs = np.swapaxes(candidates, 0, 1)
        low, high = np.fmin.reduce(lows), np.fmax.reduce(highs)
        is_noisy = (self.nature == "distance") & ~self.is_difference
        low -= np.where(is_noisy, _NOISE_PER_BIAS * np.fmax(self.bias, 0), 0)
        least = np.where(self.is_difference, -self.width, self.least)
        greatest = np.where(self.is_difference, self.width, self.greatest)
        return np.where(self.is_usable, np.clip([low, high], least, greatest), np.nan)

    def _skewed_t(self, tail: float) -> Array:
        """Stretch the t interval's long side by Hall's (1992) cubic, to at most twice its length.

        The short side is left as it is, since few units often show a skew by chance.
        """
        t = -special().stdtrit(self.freedom, tail)
        a = np.maximum(_DOWN_AND_UP * self.skew / 3, 1e-6)
        reach = (1 - np.cbrt(1 - 3 * a * (t + a / 2))) / a
        return np.asarray(self.estimate + _DOWN_AND_UP * np.fmin(reach, 2 * t) * self.error)

    def _floor(self, tail: float) -> Array:
        """Allow for one more row, as bad as a row can be, at each end (Fay and Feuer, 1997).

        For independent rows this is the Clopper-Pearson interval of a share, and the exact
        Poisson interval of a rate.
        """
        rows, is_share, is_bounded = self.support.rows, self.nature == "share", self.width < np.inf
        end = np.where(np.isfinite(self.least), self.least, self.greatest)
        step = np.where(is_bounded, self.width, np.where(end == self.least, 1, -1))
        part = (self.estimate - end) / step
        independent = part * np.where(is_bounded, 1 - part, 1) / rows
        variance = np.maximum((self.spread / step) ** 2, is_share * independent)
        beta = [
            _beta_end(part, variance, rows, tail),
            1 - _beta_end(1 - part, variance, rows, tail),
        ]
        gamma = [
            _gamma_quantile(part, variance, tail),
            _gamma_quantile(part + 1 / rows, variance + 1 / rows**2, 1 - tail),
        ]
        ends = end + step * np.where(is_bounded, beta, gamma)
        return np.asarray(np.where(step > 0, ends, ends[::-1]))

    def _paired_floor(self, tail: float) -> Array:
        """Allow for one more row won by each model (Bonett and Price, 2012)."""
        rows = self.support.rows
        step = np.where(self.width < np.inf, self.width, 1) / (rows + 2)
        reach = special().ndtri(tail) * np.sqrt(self.spread**2 + 2 * step**2)
        return np.asarray(self.estimate * rows / (rows + 2) - _DOWN_AND_UP * reach)


def _moments(values: Sorted, estimate: Array) -> tuple[Array, Array, Array]:
    """Give the bias, the standard deviation and the skewness of each series' finite values."""
    low, high = values.quantiles(_WILD, 1 - _WILD)
    moves = values.values.clip(low[:, None], high[:, None])
    moves -= estimate[:, None]
    is_finite = np.isfinite(moves)
    moves[~is_finite] = 0
    count = is_finite.sum(axis=1)
    bias = moves.sum(axis=1) / count
    moves -= bias[:, None]
    moves *= is_finite
    size = np.maximum(moves.max(axis=1), -moves.min(axis=1))  # So that cubes do not overflow.
    moves /= size[:, None]
    second = np.einsum("sr,sr->s", moves, moves) / count
    third = np.einsum("sr,sr,sr->s", moves, moves, moves) / count
    spread = np.where(values.agree | (size == 0), 0, size * np.sqrt(second) / _WILD_SPREAD)
    return bias, spread, np.where(spread > 0, third / second**1.5, 0)


def _beta_end(share: Array, variance: Array, rows: Array, tail: float) -> Array:
    """Give the lower end for a share with some variance, after one more row that misses."""
    mean = share * rows / (rows + 1)
    wider = (rows**3 * variance + rows * share) / ((rows + 1) ** 2 * (rows + 2))
    size = mean * (1 - mean) / wider - 1
    return np.asarray(special().betaincinv(mean * size, (1 - mean) * size, tail))


def _gamma_quantile(mean: Array, variance: Array, share: float) -> Array:
    return np.asarray(special().gammaincinv(mean**2 / variance, share) * variance / mean)
