"""The loops of `tallies/sorting.py`, which explains the words that they work on."""

import numpy as np

from polars_eval.kernels.compiler import Array, helper, kernel

SIGN = np.uint64(1 << 63)
SHORT_RUN = 32
PREFIX_BITS = 16
_AFTER_PREFIX = np.uint64(64 - PREFIX_BITS)


@helper
def _ordered(bits: np.int64) -> np.uint64:
    """Map a float's bits to an integer with the same order."""
    return np.uint64(bits) ^ (np.uint64(bits >> 63) | SIGN)


@kernel
def ends(bits: Array) -> Array:
    """Give the least and the greatest of some floats, as ordered integers."""
    low, high = ~np.uint64(0), np.uint64(0)
    for row in range(len(bits)):
        low, high = min(low, _ordered(bits[row])), max(high, _ordered(bits[row]))
    return np.array([low, high])


@kernel
def pack(
    bits: Array,
    offsets: Array,
    start: int,
    stop: int,
    low: np.uint64,
    dropped: int,
    key_bits: int,
    row_bits: int,
    words: Array,
) -> None:
    """Write the words of rows `start` to `stop`. Keys count from `low`, less `dropped` bits."""
    group = np.searchsorted(offsets, start, side="right") - 1
    while start < stop:
        prefix, end = np.uint64(group) << np.uint64(key_bits), min(offsets[group + 1], stop)
        for row in range(np.uint64(start), np.uint64(end)):
            key = (_ordered(bits[row]) - low) >> np.uint64(dropped)
            words[row] = (prefix | key) << np.uint64(row_bits) | row
        group, start = group + 1, end


@kernel
def count(words: Array, bucket_of: Array, counts: Array) -> None:
    """Count the words in each bucket. `bucket_of` has an entry for every possible prefix."""
    for row in range(len(words)):
        counts[bucket_of[words[row] >> _AFTER_PREFIX]] += 1


@kernel
def deal(words: Array, bucket_of: Array, cursors: Array, dealt: Array) -> None:
    """Write each word at its bucket's cursor, and move that cursor on."""
    for row in range(len(words)):
        bucket = bucket_of[words[row] >> _AFTER_PREFIX]
        dealt[np.uint64(cursors[bucket])] = words[row]
        cursors[bucket] += 1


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
