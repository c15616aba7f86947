"""Read a matrix of class probabilities, one row at a time."""

import numpy as np

from polars_eval.kernels.compiler import Array, checked_kernel, kernel


@kernel
def read(
    beliefs: Array,
    truth: Array,
    keep: Array,
    lowest: float,
    slack: float,
    rounding: float,
    unrolled: tuple[int, ...],
) -> tuple[Array, ...]:
    """Check and summarise each kept row. Class codes count from 1.

    Gives a flag for bad rows, the most likely class, the truth's probability, the confidence,
    the squared distance to the truth, and the sum to divide by.
    A sum within `rounding` of 1 is left alone: dividing could push 0.7 over the edge of its bin.
    `unrolled` may have an item per class: as part of the type, its length unrolls the loop.
    The passes are separate, and free of branches, so that they are vectorised.
    """
    rows, classes = len(beliefs), len(unrolled) if len(unrolled) else beliefs.shape[1]
    bad, likeliest = np.empty(rows, np.bool_), np.empty(rows, truth.dtype)
    owns, largests = np.empty(rows), np.empty(rows)
    distances, totals = np.empty(rows), np.empty(rows)
    flat = beliefs.reshape(-1)
    for row in range(rows):
        total = squares = smallest = largest = 0.0
        best = 0
        for column in range(classes):
            value = np.float64(flat[np.uint64(row * classes + column)])
            total += value
            squares += value * value
            smallest = value if value < smallest else smallest
            best = column if value > largest else best
            largest = value if value > largest else largest
        likeliest[row], largests[row], distances[row], totals[row] = best, largest, squares, total
        bad[row] = smallest < lowest
    for row in range(rows if classes else 0):
        owns[row] = flat[np.uint64(row * classes + min(max(truth[row], 1), classes) - 1)]
    for row in range(rows):
        kept, gap = keep[row], abs(totals[row] - 1)
        bad[row] = kept & (bad[row] | (not gap <= slack))  # NaN is not within the slack.
        divisor = 1.0 if gap < rounding else totals[row]
        others = max(distances[row] - owns[row] ** 2, 0.0) / divisor**2
        own = owns[row] / divisor
        likeliest[row] = (likeliest[row] + 1) * kept
        owns[row] = min(max(own, 0.0), 1.0) if kept else 1.0
        largests[row] = min(largests[row] / divisor, 1.0) if kept else 1.0
        distances[row] = others + (1 - own) ** 2 if kept else 0.0
        totals[row] = divisor if kept else 1.0
    return bad, likeliest, owns, largests, distances, totals


@kernel
def pad(values: Array, offsets: Array, width: int) -> Array:
    """Lay lists out as a matrix, with NaN in place of those of another length."""
    matrix = np.empty((len(offsets) - 1, width), values.dtype)
    for row in range(len(matrix)):
        fits = offsets[row + 1] - offsets[row] == width
        for column in range(width):
            matrix[row, column] = values[offsets[row] + column] if fits else np.nan
    return matrix


@kernel
def assign_bins(probabilities: Array, edges: Array, bins: Array) -> None:
    """Find each value's bin `(edges[i], edges[i + 1]]` among equal ones on [0, 1]."""
    count = len(edges) - 1
    for row in range(len(probabilities)):
        value = probabilities[row]
        # The product can round across an edge, so the nearest edge itself decides.
        nearest = np.uint32(value * count + 0.5)
        bins[row] = max(np.int64(nearest) - (value <= edges[nearest]), 0)


@checked_kernel
def places(beliefs: Array, truth: Array) -> Array:
    """Count the classes that each belief puts before its truth. The first wins a tie."""
    before = np.empty(len(beliefs), np.int64)
    for row in range(len(beliefs)):
        position = max(int(np.int64(truth[row])) - 1, 0)
        own, count = beliefs[row, position], 0
        for column in range(beliefs.shape[1]):
            other = beliefs[row, column]
            count += (other > own) | ((other == own) & (column < position))
        before[row] = count
    return before
