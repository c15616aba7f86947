"""Lower a threshold through groups that are sorted by ascending score. Ties move together."""

import numpy as np

from polars_eval.kernels.compiler import Array, kernel, weight_at


@kernel
def _distinct_offsets(offsets: Array, scores: Array, extra: int) -> Array:
    bounds = np.zeros(len(offsets), np.int64)
    for group in range(len(offsets) - 1):
        distinct, previous = 0, np.nan
        for row in range(np.uint64(offsets[group]), np.uint64(offsets[group + 1])):
            distinct += scores[row] != previous
            previous = scores[row]
        bounds[group + 1] = bounds[group] + distinct + (extra if distinct else 0)
    return bounds


@kernel
def passing(
    offsets: Array, scores: Array, positive: Array, weights: Array | None, origin: bool
) -> tuple[Array, Array]:
    """Give each distinct score, highest first, and the positives and negatives at or above it.

    With `origin`, each group starts at a threshold that nothing passes: NaN if none exists.
    """
    bounds = _distinct_offsets(offsets, scores, int(origin))
    points = np.empty((3, bounds[-1]))
    for group in range(len(offsets) - 1):
        start, stop = offsets[group], offsets[group + 1]
        point, previous = bounds[group] - 1, np.nan
        positives = negatives = 0.0
        if origin and start < stop:
            point += 1
            points[0, point] = np.inf if scores[stop - 1] < np.inf else np.nan
            points[1, point] = points[2, point] = 0.0
        for row in range(stop - 1, start - 1, -1):
            point += scores[row] != previous
            previous, weight = scores[row], weight_at(weights, row)
            positives += weight * positive[row]
            negatives += weight - weight * positive[row]
            points[0, point], points[1, point], points[2, point] = previous, positives, negatives
    return bounds, points


@kernel
def pool_ties(
    offsets: Array, scores: Array, values: Array, weights: Array | None
) -> tuple[Array, Array]:
    """Give each distinct score, lowest first, with its rows' weight and weighted sum of values."""
    bounds = _distinct_offsets(offsets, scores, 0)
    points = np.zeros((3, bounds[-1]))
    for group in range(len(offsets) - 1):
        point, previous = bounds[group] - 1, np.nan
        for row in range(offsets[group], offsets[group + 1]):
            point += scores[row] != previous
            previous, weight = scores[row], weight_at(weights, row)
            points[0, point] = previous
            points[1, point] += weight
            points[2, point] += weight * values[row]
    return bounds, points


@kernel
def mean_precisions(offsets: Array, scores: Array, flags: Array, weights: Array | None) -> Array:
    """Average the share of flags at or above a row's score: over flagged rows, and over all."""
    means = np.empty((2, len(offsets) - 1))
    for group in range(len(offsets) - 1):
        start = offsets[group]
        flagged = rows = earlier_flagged = earlier_rows = over_flagged = over_rows = 0.0
        for row in range(offsets[group + 1] - 1, start - 1, -1):
            weight = weight_at(weights, row)
            flagged += weight * flags[row]
            rows += weight
            if row == start or scores[row - 1] != scores[row]:
                share = flagged / rows
                over_flagged += (flagged - earlier_flagged) * share
                over_rows += (rows - earlier_rows) * share
                earlier_flagged, earlier_rows = flagged, rows
        means[0, group], means[1, group] = over_flagged / flagged, over_rows / rows
    return means
