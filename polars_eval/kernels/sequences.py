"""Put sequences of rows in time order, and walk along them."""

import numpy as np

from polars_eval.kernels.codes import HALF, ODD_A, ODD_B
from polars_eval.kernels.compiler import Array, helper, kernel


@helper
def _stir(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> HALF)) * ODD_A
    word = (word ^ (word >> HALF)) * ODD_B
    return word ^ (word >> HALF)


@kernel
def absorb(keys: Array, words: Array, present: Array | None) -> None:
    """Mix one column's words into each row's key. Every step is one to one."""
    for row in range(len(keys)):
        key = keys[row]
        if present is not None and not present[row]:
            key = _stir(_stir(key + ODD_B) + ODD_B)
        else:
            for column in range(words.shape[1]):
                key = _stir((key + ODD_A) ^ words[row, column])
        keys[row] = key


@kernel
def first_stall(offsets: Array, times: Array) -> int:
    """Find a row whose time is not past that of the row before it in its sequence, or give -1."""
    for sequence in range(len(offsets) - 1):
        for row in range(offsets[sequence] + 1, offsets[sequence + 1]):
            if times[np.uint64(row)] <= times[np.uint64(row - 1)]:
                return row
    return -1


@kernel
def sort_by_time(offsets: Array, times: Array, rows: Array) -> None:
    """Sort each sequence in place, stably, by merging the stretches that are already in order."""
    longest = np.diff(offsets).max()
    spare = np.empty(longest, times.dtype), np.empty(longest, rows.dtype)
    bounds = np.zeros(longest + 1, np.int64)
    for sequence in range(len(offsets) - 1):
        start, stop = offsets[sequence], offsets[sequence + 1]
        source, target = (times[start:stop], rows[start:stop]), spare
        stretches = 1
        for row in range(start + 1, stop):
            bounds[stretches] = row - start
            stretches += times[row] < times[row - 1]
        bounds[stretches] = stop - start
        in_spare = False
        while stretches > 1:
            for left in range(0, stretches, 2):
                end = bounds[min(left + 2, stretches)]
                _merge(source, target, bounds[left], bounds[left + 1], end)
                bounds[left // 2 + 1] = end
            stretches = (stretches + 1) // 2
            source, target, in_spare = target, source, not in_spare
        if in_spare:
            _merge(source, target, 0, stop - start, stop - start)


@helper
def _merge(
    source: tuple[Array, Array], target: tuple[Array, Array], start: int, middle: int, stop: int
) -> None:
    (times, rows), (merged_times, merged_rows) = source, target
    left, right = start, middle
    for place in range(start, stop):
        if left < middle and right < stop:
            from_right = times[np.uint64(right)] < times[np.uint64(left)]
        else:
            from_right = right < stop
        # Arithmetic in place of a branch, which shuffled rows would mispredict.
        taken = np.uint64(left + from_right * (right - left))
        merged_times[np.uint64(place)], merged_rows[np.uint64(place)] = times[taken], rows[taken]
        left, right = left + 1 - from_right, right + from_right


@kernel
def transitions(offsets: Array, codes: Array) -> Array:
    """Flag the rows whose code differs from the last one. Code 0 holds the last one."""
    flags = np.empty(len(codes), np.bool_)
    for sequence in range(len(offsets) - 1):
        last = 0
        for row in range(np.uint64(offsets[sequence]), np.uint64(offsets[sequence + 1])):
            code = codes[row] if codes[row] else last
            flags[row] = (code != last) & (last != 0)
            last = code
    return flags
