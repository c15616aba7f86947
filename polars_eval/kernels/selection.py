"""Find each group's median without sorting it."""

import numpy as np

from polars_eval.kernels.compiler import Array, helper, kernel


@helper
def _partition(values: Array, start: int, stop: int, bound: float) -> int:
    """Move the values below `bound` to the front, and give where they end. It has no branch."""
    end = np.uint64(start)
    for row in range(np.uint64(start), np.uint64(stop)):
        value = values[row]
        values[row] = values[end]
        values[end] = value
        end += np.uint64(value < bound)
    return int(np.int64(end))


@helper
def _select(values: Array, rank: int) -> None:
    """Put the value of a rank in its place, with none greater before it (Hoare's quickselect)."""
    start, stop, turn = 0, len(values), 0.5
    while stop - start > 1:
        turn = (turn + 0.6180339887498949) % 1  # Irregular pivots, so no usual order is slow.
        pivot = values[start + int(turn * (stop - start))]
        end = _partition(values, start, stop, pivot)
        if end == start:  # The pivot is the least, so set aside all that equal it.
            end = _partition(values, start, stop, np.nextafter(pivot, np.inf))
            if rank < end or end == start:
                return
        start, stop = (start, end) if rank < end else (end, stop)


@kernel
def medians(offsets: Array, values: Array) -> Array:
    results = np.full(len(offsets) - 1, np.nan)
    values = values.copy()
    for group in range(len(results)):
        part = values[offsets[group] : offsets[group + 1]]
        if len(part):
            middle = len(part) // 2
            _select(part, middle)
            lower = part[middle] if len(part) % 2 else part[:middle].max()
            results[group] = lower / 2 + part[middle] / 2
    return results
