"""Sweep groups whose rows are sorted by an ascending key. Equal keys always move together."""

import numpy as np

from polars_eval.kernels.compiler import Array, checked_kernel, helper, kernel, weight_at


@helper
def _safe_scale(weights: Array | None, start: int, stop: int) -> float:
    """Give a factor for weights whose products would overflow or vanish, and 1 for any others."""
    if weights is None:
        return 1.0
    total = 0.0
    for row in range(np.uint64(start), np.uint64(stop)):
        total += weights[row]
    return 1.0 if 1e-50 < total < 1e50 else 1 / max(total, 1e-300)


@kernel
def pair_wins(offsets: Array, scores: Array, positive: Array, weights: Array | None) -> Array:
    """Give each group's pairs that a positive wins (ties count half), positives and negatives.

    Extreme weights are scaled, so only `wins / (positives * negatives)` has a meaning.
    """
    results = np.empty((len(offsets) - 1, 3))
    for group in range(len(results)):
        wins = positives = negatives = lower_positives = lower_negatives = 0.0
        scale = _safe_scale(weights, offsets[group], offsets[group + 1])
        previous = np.nan
        for row in range(np.uint64(offsets[group]), np.uint64(offsets[group + 1])):
            if scores[row] != previous:
                wins += (positives - lower_positives) * (negatives + lower_negatives)
                lower_positives, lower_negatives, previous = positives, negatives, scores[row]
            weight = 1.0 if weights is None else weights[row] * scale
            share = weight * positive[row]
            positives += share
            negatives += weight - share
        wins += (positives - lower_positives) * (negatives + lower_negatives)
        results[group, 0], results[group, 1], results[group, 2] = wins / 2, positives, negatives
    return results


@kernel
def win_matrix(
    offsets: Array, scores: Array, positive: Array, weights: Array | None, owner: Array, size: int
) -> Array:
    """Give `wins[group, a, b]`: the pairs that owner a's positives win over b's negatives."""
    wins = np.zeros((len(offsets) - 1, size, size))
    for group in range(len(wins)):
        beaten = np.zeros(size)
        start, end = offsets[group], offsets[group + 1]
        while start < end:
            stop = start + 1
            while stop < end and scores[stop] == scores[start]:
                stop += 1
            # Half of each tied negative is added before the positives, and half after.
            for half in range(2):
                for row in range(start, stop):
                    if not positive[row]:
                        beaten[owner[row]] += weight_at(weights, row) / 2
                for row in range(start, stop if half == 0 else start):
                    if positive[row]:
                        weight, winner = weight_at(weights, row), np.uint64(owner[row])
                        for loser in range(size):
                            wins[group, winner, loser] += weight * beaten[loser]
            start = stop
    return wins


@kernel
def quantiles(offsets: Array, values: Array, weights: Array | None, shares: Array) -> Array:
    """Give the value at each ascending share of a group's weight.

    A share that falls between two rows gives their mean, as the median of an even count does.
    """
    results = np.full((len(offsets) - 1, len(shares)), np.nan)
    for group in range(len(results)):
        row, last = offsets[group], offsets[group + 1] - 1
        if last < row:
            continue
        total = 0.0
        for each in range(row, last + 1):
            total += weight_at(weights, each)
        rounding = total * 1e-12
        reached = weight_at(weights, row)
        for index in range(len(shares)):
            target = shares[index] * total
            while row < last and reached < target - rounding:
                row += 1
                reached += weight_at(weights, row)
            between = row < last and reached <= target + rounding
            results[group, index] = values[row] / 2 + values[row + between] / 2
    return results


@kernel
def quantile_edges(offsets: Array, values: Array, weights: Array | None, bins: int) -> Array:
    """Interpolate between rows as if each were repeated by its weight.

    Where a weight is below 1, the lightest row counts as one repeat.
    """
    edges = np.full((len(offsets) - 1, bins + 1), np.nan)
    for group in range(len(edges)):
        row, last = offsets[group], offsets[group + 1] - 1
        if last < row:
            continue
        total, one = 0.0, 1.0
        for each in range(row, last + 1):
            total, one = total + weight_at(weights, each), min(one, weight_at(weights, each))
        rounding = total * 1e-12
        reached = weight_at(weights, row)
        for edge in range(bins + 1):
            position = (total - one) * edge / bins
            while row < last and reached <= position + rounding:
                row += 1
                reached += weight_at(weights, row)
            beyond = (position - reached + one) / one if row < last else 0.0
            edges[group, edge] = values[row]
            if beyond * one > rounding:
                edges[group, edge] += beyond * (values[row + 1] - values[row])
    return edges


@kernel
def bin_by_edges(offsets: Array, values: Array, edges: Array) -> Array:
    """Give each row the number of its group's `edges` that lie below it."""
    bins = np.empty(len(values), np.uint16)
    for group in range(len(offsets) - 1):
        passed = 0
        for row in range(offsets[group], offsets[group + 1]):
            while passed < edges.shape[1] and edges[group, passed] < values[row]:
                passed += 1
            bins[row] = passed
    return bins


@kernel
def drawn_rows(offsets: Array, owner: Array, counts: Array) -> tuple[Array, Array, Array]:
    """List, for each resample of each group, the rows whose owner it drew, and how many times."""
    groups = len(offsets) - 1
    bounds = np.zeros(len(counts) * groups + 1, np.int64)
    rows = np.empty(len(counts) * len(owner), np.int64)
    times = np.empty(len(rows))
    filled = 0
    for resample in range(len(counts)):
        for group in range(groups):
            for row in range(offsets[group], offsets[group + 1]):
                rows[filled], times[filled] = row, counts[resample, owner[row]]
                filled += times[filled] > 0
            bounds[resample * groups + group + 1] = filled
    return bounds, rows[:filled], times[:filled]


@checked_kernel
def stretches(kinds: Array, totals: Array) -> tuple[Array, Array, Array]:
    """Cut sorted rows into a few hundred stretches, and number the kinds of rows within each.

    Gives each row's number; and for each number a row that has it, and its stretch's middle row.
    A stretch holds little of any kind near either end, where precision changes fast, or near the
    median.
    """
    numbers, examples, middles = np.empty((3, len(kinds)), np.int64)
    seen, number, allowed = np.zeros((3, len(totals)), np.int64)
    number[:] = -1
    count = first_number = first_row = 0
    for row in range(len(kinds)):
        kind = kinds[row]
        rank, total = seen[kind], totals[kind]
        if number[kind] >= first_number and rank == allowed[kind]:
            middles[first_number:count] = (first_row + row) // 2
            first_number, first_row = count, row
        if number[kind] < first_number:
            from_median = abs(rank - total / 2) + np.sqrt(total) / 2
            allowed[kind] = rank + max(int(min(total / 16, rank, total - rank, from_median) / 6), 1)
            number[kind], examples[count] = count, row
            count += 1
        numbers[row] = number[kind]
        seen[kind] += 1
    middles[first_number:count] = (first_row + len(kinds)) // 2
    return numbers, examples[:count].copy(), middles[:count].copy()
