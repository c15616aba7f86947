"""Summaries of drawn units that a matrix product cannot give."""

import numpy as np

from polars_eval.kernels.compiler import Array, kernel


@kernel
def medians(ascending: Array, units: Array, counts: Array) -> Array:
    """Give each resample's median of each row of `ascending`, whose NaNs come last.

    `units` names the unit that each value belongs to.
    """
    results = np.full((len(counts), len(ascending)), np.nan)
    for series in range(len(ascending)):
        values, owners = ascending[series], units[series]
        known = len(values) - np.isnan(values).sum()
        for resample in range(len(counts)):
            times = counts[resample]
            total = 0.0
            for rank in range(known):
                total += times[owners[rank]]
            reached, lower = 0.0, np.nan
            for rank in range(known):
                before, reached = reached, reached + times[owners[rank]]
                if 2 * before < total <= 2 * reached:
                    lower = values[rank]
                if 2 * reached > total:
                    results[resample, series] = lower / 2 + values[rank] / 2
                    break
    return results


@kernel
def between_strata(
    counts: Array, bounds: Array, pulls: Array, shares: Array, shifts: Array
) -> Array:
    """Give the sum of squares between strata of each resample's `pulls - shares * shift`."""
    squares = np.zeros(shifts.shape)
    totals = np.empty(shifts.shape[1])
    for resample in range(len(counts)):
        for stratum in range(len(bounds) - 1):
            totals[:] = 0
            for unit in range(bounds[stratum], bounds[stratum + 1]):
                for series in range(len(totals)):
                    residual = pulls[unit, series] - shares[unit, series] * shifts[resample, series]
                    totals[series] += counts[resample, unit] * residual
            size = bounds[stratum + 1] - bounds[stratum]
            for series in range(len(totals)):
                squares[resample, series] += totals[series] ** 2 / size
    return squares
