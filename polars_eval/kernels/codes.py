"""Turn labels and keys into small integers."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from polars_eval.kernels.compiler import Array, helper, kernel

INLINE_BYTES = 12  # An Arrow string view holds a string this short itself, padded with zeros.
BLOCK_ROWS = 512
LOW_HALF = np.uint64(0xFFFFFFFF)
HALF = np.uint64(32)
ODD_A = np.uint64(0x9E3779B97F4A7C15)
ODD_B = np.uint64(0xD6E8FEB86659FD93)


@intrinsic  # type: ignore[untyped-decorator]
def _load_word(_typing_context: Any, _address: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        word = context.get_value_type(types.uint64)
        return builder.load(builder.inttoptr(arguments[0], word.as_pointer()), align=1)

    return types.uint64(types.uint64), generate


@helper
def _mix(word: np.uint64, odd: np.uint64) -> np.uint64:
    word *= odd
    word ^= word >> HALF
    word *= odd
    return word ^ (word >> HALF)


@kernel
def string_words(views: Array, buffers: Array, keep: Array | None) -> Array:
    """Give two words per string: a short one itself, a long one's 128-bit fingerprint.

    `buffers` holds the address of each data buffer that the views point into.
    """
    words = views.copy()
    for row in range(len(views)):
        length = views[row, 0] & LOW_HALF
        if length <= INLINE_BYTES or (keep is not None and not keep[row]):
            continue
        start = buffers[views[row, 1] & LOW_HALF] + (views[row, 1] >> HALF)
        last = start + length - np.uint64(8)
        first, second = views[row, 0], length
        while start < last:
            word = _load_word(start)
            first, second = _mix(first ^ word, ODD_A), _mix(second + word, ODD_B)
            start += np.uint64(8)
        word = _load_word(last)
        # The set bit makes the length field one that no short string has.
        words[row, 0] = _mix(first ^ word, ODD_A) | np.uint64(16)
        words[row, 1] = _mix(second + word, ODD_B)
    return words


@kernel
def intern(
    words: Array,
    keep: Array,
    start: int,
    table: Array,
    known: Array,
    firsts: Array,
    count: int,
    codes: Array,
    width: tuple[int, ...],
) -> tuple[int, int]:
    """Number the distinct rows of `words` from 1, in an open-addressed hash table.

    Stops early when `known` is full. Gives the next row to read and the number of codes.
    The length of `width` is the number of words: as part of the type, it unrolls the loops.
    """
    mask, missed = np.uint64(len(table) - 1), np.empty(BLOCK_ROWS, np.uint64)
    size, flat, flat_known = np.uint64(len(width)), words.reshape(-1), known.reshape(-1)

    def first_place(row: Any) -> np.uint64:
        mixed = np.uint64(0)
        for column in range(size):
            mixed = (mixed ^ (mixed >> HALF) ^ flat[row * size + column]) * ODD_A
        return ((mixed ^ (mixed >> HALF)) * ODD_B) >> HALF

    def differs(row: Any, code: np.uint64) -> Any:
        difference = np.uint64(0)
        for column in range(size):
            difference |= flat_known[code * size + column] ^ flat[row * size + column]
        return difference != 0

    for first in range(start, len(words), BLOCK_ROWS):
        # Most rows are found at their first place. With no branch, their reads of memory overlap.
        low, high = np.uint64(first), np.uint64(min(first + BLOCK_ROWS, len(words)))
        for row in range(low, high):
            codes[row] = table[first_place(row) & mask] * keep[row]
        misses = np.uint64(0)
        for row in range(low, high):
            missed[misses] = row
            is_missed = (codes[row] == 0) | differs(row, np.uint64(codes[row]))
            misses += np.uint64(is_missed & keep[row])
        for miss in range(misses):
            row = missed[miss]
            place = first_place(row)
            while table[place & mask] != 0 and differs(row, np.uint64(table[place & mask])):
                place += np.uint64(1)
            if table[place & mask] == 0:
                if count + 1 == len(known):
                    return int(np.int64(row)), count
                count += 1
                table[place & mask], firsts[count] = count, row
                for column in range(size):
                    known[count, column] = words[row, column]
            codes[row] = table[place & mask]
    return len(words), count


@kernel
def mark_changes(words: Array, changed: Array) -> None:
    """Flag each row of one or two words that differs from the row before."""
    flat, later = words.reshape(-1), changed[1:]
    if words.shape[1] == 1:
        for row in range(len(words) - 1):
            later[row] |= flat[row + 1] != flat[row]
    else:
        for row in range(len(words) - 1):
            first, second = flat[2 * row + 2] ^ flat[2 * row], flat[2 * row + 3] ^ flat[2 * row + 1]
            later[row] |= (first | second) != 0


@kernel
def mix_in(words: Array, known: Array | None, fingerprints: Array) -> None:
    """Mix one or two words a row into each row's 128-bit fingerprint. A null is like no value."""
    flat, pairs, is_wide = words.reshape(-1), fingerprints.reshape(-1), words.shape[1] > 1
    for row in range(len(words)):
        first, second = pairs[2 * row], pairs[2 * row + 1]
        word = flat[2 * row] if is_wide else flat[row]
        mixed_first, mixed_second = _mix(first ^ word, ODD_A), _mix(second + word, ODD_B)
        if is_wide:
            word = flat[2 * row + 1]
            mixed_first, mixed_second = (
                _mix(mixed_first ^ word, ODD_A),
                _mix(mixed_second + word, ODD_B),
            )
        if known is not None and not known[row]:
            mixed_first, mixed_second = _mix(first ^ ODD_B, ODD_A), _mix(second + ODD_A, ODD_B)
        pairs[2 * row], pairs[2 * row + 1] = mixed_first, mixed_second


@kernel
def translate(codes: Array, table: Array) -> Array:
    """Give `table[codes]`, without NumPy's copy of narrow indices to 64 bits."""
    translated = np.empty(len(codes), table.dtype)
    for row in range(len(codes)):
        translated[row] = table[codes[row]]
    return translated
