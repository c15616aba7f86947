"""Read a matrix of class probabilities, one row at a time."""

import numpy as np

from polars_eval.kernels.compiler import Array, kernel

# A sum this near 1 is left alone: dividing by it could push 0.7 over the edge of its bin.
ROUNDING = 1e-12


@kernel
def read(
    beliefs: Array, truth: Array, keep: Array | None, lowest: float, slack: float
) -> tuple[int, Array, Array]:
    """Check and summarise each kept row in one pass. Class codes count from 1.

    Gives the first bad row or -1; the most likely class; and four rows of numbers: the truth's
    probability, the confidence, the squared distance to the truth, and the sum to divide by.
    """
    rows, classes = beliefs.shape
    likeliest = np.empty(rows, truth.dtype)
    numbers = np.empty((4, rows))
    for row in range(rows):
        if keep is not None and not keep[row]:
            likeliest[row] = 0
            numbers[0, row] = numbers[1, row] = numbers[3, row] = 1.0
            numbers[2, row] = 0.0
            continue
        total = squares = smallest = largest = 0.0
        best = 0
        for column in range(classes):
            value = np.float64(beliefs[row, column])
            total += value
            squares += value * value
            smallest = value if value < smallest else smallest
            best = column if value > largest else best
            largest = value if value > largest else largest
        if not (abs(total - 1) <= slack and smallest >= lowest):  # NaN fails here too.
            return row, likeliest, numbers
        divisor = 1.0 if abs(total - 1) < ROUNDING else total
        own = np.float64(beliefs[row, np.uint64(truth[row] - 1)])
        others = max(squares - own * own, 0.0)
        if divisor != 1:
            own, largest, others = own / divisor, largest / divisor, others / divisor**2
        likeliest[row] = best + 1
        numbers[0, row] = min(max(own, 0.0), 1.0)
        numbers[1, row] = min(largest, 1.0)
        numbers[2, row] = others + (1 - own) ** 2
        numbers[3, row] = divisor
    return -1, likeliest, numbers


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
