"""Turn labels and keys into small integers."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from polars_eval.kernels.compiler import Array, kernel

INLINE_BYTES = 12  # An Arrow string view holds a string this short itself, padded with zeros.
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


@kernel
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
    mask = np.uint64(len(table) - 1)
    for row in range(np.uint64(start), np.uint64(len(words))):
        if not keep[row]:
            codes[row] = 0
            continue
        mixed = np.uint64(0)
        for column in range(len(width)):
            mixed = (mixed ^ (mixed >> HALF) ^ words[row, column]) * ODD_A
        position = ((mixed ^ (mixed >> HALF)) * ODD_B) >> HALF
        while True:
            code = table[position & mask]
            if code == 0:
                if count + 1 == len(known):
                    return int(np.int64(row)), count
                count += 1
                code = table[position & mask] = np.uint32(count)
                firsts[code] = row
                for column in range(len(width)):
                    known[code, column] = words[row, column]
                break
            difference = np.uint64(0)
            for column in range(len(width)):
                difference |= known[code, column] ^ words[row, column]
            if difference == 0:
                break
            position += np.uint64(1)
        codes[row] = code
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
def translate(codes: Array, table: Array) -> Array:
    """Give `table[codes]`, without NumPy's copy of narrow indices to 64 bits."""
    translated = np.empty(len(codes), table.dtype)
    for row in range(len(codes)):
        translated[row] = table[codes[row]]
    return translated
