"""Summaries of drawn units that a matrix product cannot give."""

import numpy as np

from polars_eval.kernels.compiler import Array, kernel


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
