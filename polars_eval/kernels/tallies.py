"""Add rows to per-group summaries.

Rows come in runs: run `r` is rows `offsets[r]` to `offsets[r + 1]`, and belongs to group
`slots[r]`. Kernels that take no `offsets` gain nothing from runs, and get a slot for each row.
Indices are unsigned where it spares Numba's check for negative ones. Slots come from the
caller's own index, which made room for them. Codes and cells come from rows, so they are checked.
"""

import numpy as np

from polars_eval.kernels.compiler import (
    Array,
    checked_kernel,
    helper,
    kernel,
    summing_helper,
    summing_kernel,
    weight_at,
)

WEIGHT, ORIGIN, MEAN, SQUARES = range(4)


@summing_kernel
def add_totals(totals: Array, offsets: Array, slots: Array, values: Array) -> None:
    for run in range(len(slots)):
        if offsets[run + 1] - offsets[run] == 1:  # As in shuffled rows: skip the vectorised loop.
            totals[np.uint64(slots[run])] += values[np.uint64(offsets[run])]
            continue
        total = values.dtype.type(0) + 0  # Flags are added as integers, which is faster.
        for row in range(np.uint64(offsets[run]), np.uint64(offsets[run + 1])):
            total += values[row]
        totals[np.uint64(slots[run])] += total


@summing_kernel
def add_means(sums: Array, offsets: Array, slots: Array, values: Array, weights: Array) -> None:
    for run in range(len(slots)):
        start, stop = np.uint64(offsets[run]), np.uint64(offsets[run + 1])
        total = weight = 0.0
        if stop - start == 1:
            weight = np.float64(weights[start])
            total = weight * values[start]
        else:
            for row in range(start, stop):
                total += np.float64(weights[row]) * values[row]
                weight += np.float64(weights[row])
        sums[np.uint64(slots[run]), 0] += total
        sums[np.uint64(slots[run]), 1] += weight


@checked_kernel
def add_rows(totals: Array, slots: Array, others: Array) -> None:
    for other in range(len(slots)):
        for cell in range(others.shape[1]):
            totals[np.uint64(slots[other]), cell] += others[other, cell]


@kernel
def add_maxima(maxima: Array, offsets: Array, slots: Array, values: Array) -> None:
    for run in range(len(slots)):
        largest = maxima[slots[run]]
        for row in range(np.uint64(offsets[run]), np.uint64(offsets[run + 1])):
            largest = max(largest, values[row])
        maxima[slots[run]] = largest


@checked_kernel
def add_cells(totals: Array, slots: Array, cells: Array, values: Array) -> None:
    """Add each of a row's values to the cell that it names, in the same column."""
    for column in range(cells.shape[1]):
        for row in range(len(slots)):
            totals[slots[row], column, cells[row, column]] += values[row, column]


@checked_kernel
def add_class_counts(
    counts: Array, slots: Array, truth: Array, said: Array, weights: Array | None
) -> None:
    """Count, for each class, the rows where it was true, was predicted, and both."""
    for row in range(len(slots)):
        slot, actual, predicted, weight = slots[row], truth[row], said[row], weight_at(weights, row)
        counts[slot, actual, 0] += weight
        counts[slot, predicted, 1] += weight
        counts[slot, actual, 2] += weight * (actual == predicted)


@checked_kernel
def add_pairs(
    counts: Array, slots: Array, truth: Array, said: Array, weights: Array | None
) -> None:
    for row in range(len(slots)):
        counts[slots[row], truth[row], said[row]] += weight_at(weights, row)


@helper
def _fold(
    into: Array, slot: int, weight: float, origin: float, mean: float, squares: float
) -> None:
    """Merge centred moments (Chan, Golub and LeVeque).

    The mean is kept as a distance from one of the values. So a target of 1e9 + small loses no
    digits, and a constant has a sum of squares of exactly zero.
    """
    before = into[slot, WEIGHT]
    if before == 0:
        into[slot, ORIGIN] = origin
    gap = (origin - into[slot, ORIGIN]) + (mean - into[slot, MEAN])
    share = weight / (before + weight)
    into[slot, WEIGHT] = before + weight
    into[slot, MEAN] += gap * share
    into[slot, SQUARES] += squares + gap * gap * before * share


@summing_helper
def _spread(distances: Array, weights: Array) -> tuple[float, float, float]:
    weight = total = squares = 0.0
    for row in range(len(distances)):
        weight += weights[row] * 1.0
        total += weights[row] * distances[row]
    mean = total / weight
    for row in range(len(distances)):
        squares += weights[row] * (distances[row] - mean) ** 2
    return weight, mean, squares


@kernel
def add_moments(
    moments: Array, offsets: Array, slots: Array, values: Array, weights: Array
) -> None:
    distances = np.empty(1024)
    for run in range(len(slots)):
        row, stop = offsets[run], offsets[run + 1]
        while row < stop:
            size = min(stop - row, len(distances)) if weights[row] else 1
            if size > 1:
                for step in range(size):
                    distances[step] = values[np.uint64(row + step)] - values[row]
                weight, mean, squares = _spread(distances[:size], weights[row : row + size])
                _fold(moments, slots[run], weight, values[row], mean, squares)
            elif weights[row]:
                _fold(moments, slots[run], weights[row] * 1.0, values[row], 0.0, 0.0)
            row += size


@kernel
def merge_moments(moments: Array, slots: Array, others: Array) -> None:
    for other in range(len(slots)):
        weight, origin, mean, squares = others[other]
        if weight > 0:
            _fold(moments, slots[other], weight, origin, mean, squares)


@kernel
def resample_moments(units: Array, counts: Array) -> Array:
    """Pool `units[group, unit]`, each `counts[resample, unit]` times."""
    pooled = np.zeros((len(counts) * len(units), 4))
    for slot in range(len(pooled)):
        resample, group = divmod(slot, len(units))
        for unit in range(counts.shape[1]):
            times = counts[resample, unit]
            weight, origin, mean, squares = units[group, unit]
            if times * weight > 0:
                _fold(pooled, slot, times * weight, origin, mean, times * squares)
    return pooled


@checked_kernel
def count_draws(draws: Array, units: int) -> Array:
    counts = np.zeros((len(draws), units))
    for resample in range(len(draws)):
        for position in range(draws.shape[1]):
            counts[resample, np.uint64(draws[resample, position])] += 1
    return counts


@kernel
def add_sizes(totals: Array, slots: Array, sizes: Array) -> None:
    for run in range(len(slots)):
        totals[slots[run]] += sizes[run]


@kernel
def count_rows(totals: Array, offsets: Array, slots: Array) -> None:
    for run in range(len(slots)):
        totals[slots[run]] += offsets[run + 1] - offsets[run]


@kernel
def place_runs(cursors: Array, sizes: Array, slots: Array) -> Array:
    """Give each run the next free position of its group, and move that group's cursor on."""
    places = np.empty(len(slots), np.int64)
    for run in range(len(slots)):
        places[run] = cursors[slots[run]]
        cursors[slots[run]] += sizes[run]
    return places


@kernel
def copy_runs(source: Array, sizes: Array, places: Array, target: Array) -> None:
    """Copy consecutive runs of rows, each to its place."""
    row = np.uint64(0)
    for run in range(len(sizes)):
        place, size = np.uint64(places[run]), np.uint64(sizes[run])
        for step in range(size):
            target[place + step] = source[row + step]
        row += size
