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
def spreads(positions: Array, strata: Array, influence: Array) -> Array:
    """Give the root sum of squares, within strata, of each resample's `influence[unit, series]`."""
    width = influence.shape[1]
    squares = np.zeros((len(positions), width))
    totals = np.empty(width)
    for resample in range(len(positions)):
        found = squares[resample]
        for stratum in range(len(strata) - 1):
            start, stop = strata[stratum], strata[stratum + 1]
            # Distances from a drawn unit are exactly zero if no other unit is drawn.
            origin = influence[positions[resample, start]]
            totals[:] = 0
            for position in range(start + 1, stop):
                drawn = influence[positions[resample, position]]
                for series in range(width):
                    distance = drawn[series] - origin[series]
                    totals[series] += distance
                    found[series] += distance * distance
            for series in range(width):
                found[series] -= totals[series] ** 2 / (stop - start)
    return np.sqrt(squares)
