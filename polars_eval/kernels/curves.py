"""Lower a threshold through groups that are sorted by ascending score. Ties move together."""

import numpy as np

from polars_eval.kernels.compiler import Array, checked_kernel, helper, kernel, weight_at


@helper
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


@helper
def _side_totals(
    positive: Array, weights: Array | None, start: int, stop: int
) -> tuple[float, float]:
    positives = negatives = 0.0
    for row in range(np.uint64(start), np.uint64(stop)):
        weight = weight_at(weights, row)
        positives += weight * positive[row]
        negatives += weight - weight * positive[row]
    return positives, negatives


@kernel
def largest_gaps(offsets: Array, scores: Array, positive: Array, weights: Array | None) -> Array:
    """Give the largest gap between the shares of positives and of negatives up to a score."""
    gaps = np.full(len(offsets) - 1, np.nan)
    for group in range(len(gaps)):
        start, stop = offsets[group], offsets[group + 1]
        positives, negatives = _side_totals(positive, weights, start, stop)
        if positives > 0 and negatives > 0:
            steps = np.array([-1 / negatives, 1 / positives])
            gap = largest = 0.0
            for row in range(start, stop - 1):
                gap += weight_at(weights, row) * steps[np.uint8(positive[row])]
                if scores[row + 1] != scores[row]:
                    largest = max(largest, abs(gap))
            gaps[group] = min(largest, 1.0)
    return gaps


@kernel
def captured(
    offsets: Array, scores: Array, positive: Array, weights: Array | None, share: float
) -> Array:
    """Give the share of positives in the top `share` of the weight. Ties share the cut."""
    rates = np.empty(len(offsets) - 1)
    for group in range(len(rates)):
        first, stop = offsets[group], offsets[group + 1]
        positives, negatives = _side_totals(positive, weights, first, stop)
        room, found = share * (positives + negatives), 0.0
        while stop > first and room > 0:
            start = stop - 1
            while start > first and scores[start - 1] == scores[start]:
                start -= 1
            hits, others = _side_totals(positive, weights, start, stop)
            found += hits * min(room / (hits + others), 1.0)
            room, stop = room - (hits + others), start
        rates[group] = found / positives
    return rates


@checked_kernel
def wins_over_classes(
    offsets: Array, scores: Array, truth: Array, weights: Array | None, code: int, classes: int
) -> Array:
    """Give `wins[group, b]`: the pairs that rows of class `code` win over rows of class `b + 1`."""
    wins = np.zeros((len(offsets) - 1, classes))
    for group in range(len(wins)):
        first, stop, above = offsets[group], offsets[group + 1], 0.0
        while stop > first:
            start, tied = stop, 0.0
            while start > first and scores[start - 1] == scores[stop - 1]:
                start -= 1
                tied += weight_at(weights, start) * (truth[start] == code)
            for row in range(start, stop):
                wins[group, np.int64(truth[row]) - 1] += weight_at(weights, row) * (
                    above + tied / 2
                )
            above, stop = above + tied, start
    return wins
