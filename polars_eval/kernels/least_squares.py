"""Least squares in each of many groups, through an orthonormal basis of the weighted features.

The normal equations square the design's condition number, which loses every digit of a
high-degree polynomial. Gram-Schmidt, applied twice, is as accurate as Householder's method.
"""

import numpy as np

from polars_eval.kernels.compiler import Array, helper, kernel, summing_helper, weight_at

ROUNDING = 1e-14
"""What is left of a redundant feature, as a share of the features that it is a sum of."""


@summing_helper
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for row in range(len(first)):
        total += first[row] * second[row]
    return total


@helper
def _remove_span(basis: Array, vector: Array) -> Array:
    """Take from `vector` its part along each row of `basis`, and give the sizes of those parts."""
    parts = np.zeros(len(basis))
    for _ in range(2):
        for axis in range(len(basis)):
            part = _dot(basis[axis], vector)
            parts[axis] += part
            for row in range(len(vector)):
                vector[row] -= part * basis[axis, row]
    return parts


@helper
def _normalise(vector: Array) -> float:
    """Scale a vector to length 1, unless it is zero, and give the length that it had."""
    largest = 0.0
    for row in range(len(vector)):
        largest = max(largest, abs(vector[row]))
    if largest == 0:
        return 0.0
    for row in range(len(vector)):
        vector[row] /= largest  # So that the squares neither overflow nor vanish.
    length: float = np.sqrt(_dot(vector, vector))
    for row in range(len(vector)):
        vector[row] /= length
    return largest * length


@helper
def _basis(features: Array, weights: Array | None, start: int, stop: int) -> Array:
    """Give orthonormal rows that span a group's weighted features, less the redundant ones."""
    width = features.shape[1]
    basis = np.empty((width, stop - start))
    recipes = np.zeros((width, width))  # Each axis as a sum of features of length 1.
    rank = 0
    for feature in range(width):
        vector = basis[rank]
        for row in range(start, stop):
            vector[row - start] = features[row, feature] * np.sqrt(weight_at(weights, row))
        _normalise(vector)
        parts = _remove_span(basis[:rank], vector)
        length, cancelled = _normalise(vector), 0.0
        for source in range(feature + 1):
            amount = 1.0 if source == feature else 0.0
            for axis in range(rank):
                amount -= parts[axis] * recipes[axis, source]
            recipes[rank, source] = amount / length
            cancelled += abs(amount)
        if length > ROUNDING * cancelled:
            rank += 1
    return basis[:rank]


@kernel
def leverages(offsets: Array, features: Array, weights: Array | None) -> Array:
    """Give the diagonal of each group's hat matrix."""
    diagonal = np.zeros(len(features))
    for group in range(len(offsets) - 1):
        start = offsets[group]
        basis = _basis(features, weights, start, offsets[group + 1])
        for axis in range(len(basis)):
            for row in range(basis.shape[1]):
                diagonal[start + row] += basis[axis, row] ** 2
    return diagonal


@helper
def _held_out_squares(basis: Array, residuals: Array, rows: Array, least: float) -> float:
    """Sum the squared residuals that `rows` have under a fit to the other rows.

    For their part Q of the basis and e of the residuals, those are e + Q (I - Q'Q)^-1 Q'e. So no
    fold is refitted. A pivot below `least` means that the other rows do not determine the fit.
    """
    rank = len(basis)
    part = np.empty((rank + 1, len(rows)))
    for axis in range(rank + 1):
        source = basis[axis] if axis < rank else residuals
        for row in range(len(rows)):
            part[axis, row] = source[rows[row]]
    system = np.empty((rank, rank + 1))
    for axis in range(rank):
        for other in range(rank + 1):
            system[axis, other] = (axis == other) - _dot(part[axis], part[other])
    if not _solve(system, least):
        return np.nan
    for axis in range(rank):
        for row in range(len(rows)):
            part[rank, row] -= system[axis, rank] * part[axis, row]
    return _dot(part[rank], part[rank])


@helper
def _solve(system: Array, least: float) -> bool:
    """Solve positive definite equations in place. The last column is their right-hand side."""
    size = len(system)
    for pivot in range(size):
        if system[pivot, pivot] < least:
            return False
        for row in range(size):
            if row != pivot:
                factor = system[row, pivot] / system[pivot, pivot]
                for column in range(pivot, size + 1):
                    system[row, column] -= factor * system[pivot, column]
    for row in range(size):
        system[row, size] /= system[row, row]
    return True


@helper
def _deal(uniforms: Array) -> Array:
    """Shuffle as many row numbers as there are uniform draws (Fisher and Yates, inside out)."""
    order = np.zeros(len(uniforms), np.int64)
    for row in range(len(order)):
        place = int(uniforms[row] * (row + 1))
        order[row] = order[place]
        order[place] = row
    return order


@kernel
def cross_validated_squares(
    offsets: Array,
    truth: Array,
    features: Array,
    weights: Array | None,
    uniforms: Array,
    folds: int,
    least: float,
) -> Array:
    """Sum each group's weighted squared errors out of fold. All shuffle by the same `uniforms`."""
    totals = np.full(len(offsets) - 1, np.nan)
    for group in range(len(totals)):
        start, stop = offsets[group], offsets[group + 1]
        size = stop - start
        if size < folds:
            continue
        basis = _basis(features, weights, start, stop)
        residuals = np.empty(size)
        for row in range(start, stop):
            residuals[row - start] = truth[row] * np.sqrt(weight_at(weights, row))
        _remove_span(basis, residuals)
        order = _deal(uniforms[:size])
        totals[group] = 0
        for fold in range(folds):
            rows = order[fold * size // folds : (fold + 1) * size // folds]
            totals[group] += _held_out_squares(basis, residuals, rows, least)
    return totals
