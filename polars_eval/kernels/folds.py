"""Deal whole groups into folds."""

import numpy as np

from polars_eval.kernels.compiler import Array, kernel


@kernel
def deal_groups(order: Array, offsets: Array, strata: Array, counts: Array, folds: int) -> Array:
    """Put each group, in `order`, into the fold that has the least share of the group's strata.

    Group `g` has `counts[i]` rows of `strata[i]`, for `i` from `offsets[g]` to `offsets[g + 1]`.
    Ties go to the fold with the fewest rows, so no fold is left empty.
    """
    totals = np.zeros(strata.max() + 1)
    for cell in range(len(strata)):
        totals[strata[cell]] += counts[cell]
    held = np.zeros((folds, len(totals)))
    sizes = np.zeros(folds)
    chosen = np.zeros(len(order), np.int64)
    for group in order:
        best, least = 0, np.inf
        for fold in range(folds):
            load = 0.0
            for cell in range(offsets[group], offsets[group + 1]):
                load += held[fold, strata[cell]] * counts[cell] / totals[strata[cell]] ** 2
            if load < least or (load == least and sizes[fold] < sizes[best]):
                best, least = fold, load
        chosen[group] = best
        for cell in range(offsets[group], offsets[group + 1]):
            held[best, strata[cell]] += counts[cell]
            sizes[best] += counts[cell]
    return chosen
