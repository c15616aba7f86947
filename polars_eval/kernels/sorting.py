"""Sort within many groups by one call to NumPy's vectorised sort of integers.

Each row becomes one word: its group, the leading bits of its key, then its row number. After the
sort, only rows that tie on those leading bits can still be out of order.
"""

import numpy as np

from polars_eval.kernels.compiler import Array, kernel

SIGN = np.uint64(1 << 63)
SHORT_RUN = 32


@kernel
def _ordered(bits: np.int64) -> np.uint64:
    """Map a float's bits to an integer with the same order."""
    return np.uint64(bits) ^ (np.uint64(bits >> 63) | SIGN)


@kernel
def pack(bits: Array, offsets: Array, group_bits: int, row_bits: int) -> Array:
    low, high = ~np.uint64(0), np.uint64(0)
    for row in range(len(bits)):
        low, high = min(low, _ordered(bits[row])), max(high, _ordered(bits[row]))
    key_bits = np.uint64(64 - group_bits - row_bits)
    dropped = np.uint64(0)
    while (high - low) >> dropped >> key_bits:
        dropped += np.uint64(1)
    words = np.empty(len(bits), np.uint64)
    for group in range(len(offsets) - 1):
        prefix = np.uint64(group) << key_bits
        for row in range(np.uint64(offsets[group]), np.uint64(offsets[group + 1])):
            key = (_ordered(bits[row]) - low) >> dropped
            words[row] = (prefix | key) << np.uint64(row_bits) | row
    return words


@kernel
def gather(words: Array, row_bits: int, values: Array, gathered: Array) -> None:
    mask = (np.uint64(1) << np.uint64(row_bits)) - np.uint64(1)
    for row in range(len(words)):
        gathered[row] = values[words[row] & mask]


@kernel
def repair(words: Array, row_bits: int, keys: Array) -> Array:
    """Order short runs of tied words by their full keys; give the bounds of the long ones."""
    shift = np.uint64(row_bits)
    long_runs = np.empty((len(words) // SHORT_RUN + 1, 2), np.int64)
    found = 0
    row = 1
    while row < len(words):
        prefix = words[row] >> shift
        if prefix != words[row - 1] >> shift or keys[row - 1] <= keys[row]:
            row += 1
            continue
        start = stop = row
        while start > 0 and words[start - 1] >> shift == prefix:
            start -= 1
        while stop < len(words) and words[stop] >> shift == prefix:
            stop += 1
        if stop - start > SHORT_RUN:
            long_runs[found, 0], long_runs[found, 1] = start, stop
            found += 1
        else:
            for moving in range(row, stop):
                at = moving
                while at > start and keys[at - 1] > keys[at]:
                    keys[at - 1], keys[at] = keys[at], keys[at - 1]
                    words[at - 1], words[at] = words[at], words[at - 1]
                    at -= 1
        row = stop + 1
    return long_runs[:found]
