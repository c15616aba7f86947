"""Sort the rows of many groups, or of one large one, on every core.

Each row becomes one integer word: its group, the leading bits of its key, then its row number.
NumPy sorts integers several times faster than it can `argsort` floats. Many words are first dealt
into buckets by their leading bits, so that each bucket can be sorted by itself.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from polars_eval import kernels
from polars_eval.support.batches import group_blocks, is_one_batch, row_slices
from polars_eval.support.buffers import offsets_of
from polars_eval.support.threads import parallel_map, run_all
from polars_eval.support.types import Array

_SAMPLE_STEP = 257


def sorted_in_groups(offsets: Array, arrays: Sequence[Array]) -> tuple[Array, ...]:
    """Put each group's rows in the order of the first array, which is Float64."""
    keys = np.ascontiguousarray(arrays[0])
    if len(keys) < 2:
        return tuple(arrays)
    row_bits = (len(keys) - 1).bit_length()
    batches = [slice(0, len(keys))] if is_one_batch(len(keys)) else row_slices(0, len(keys))
    words, buckets = _in_buckets(_words(offsets, keys, row_bits, batches), batches)
    results = tuple(np.empty(array.shape, array.dtype) for array in arrays)

    def sort(bucket: slice) -> None:
        its_words, its_keys = words[bucket], results[0][bucket]
        its_words.sort()
        kernels.sorting.gather(its_words, row_bits, keys, its_keys)
        for start, stop in kernels.sorting.repair(its_words, row_bits, its_keys).tolist():
            order = start + np.argsort(its_keys[start:stop])
            its_keys[start:stop], its_words[start:stop] = its_keys[order], its_words[order]
        for array, result in zip(arrays[1:], results[1:], strict=True):
            kernels.sorting.gather(its_words, row_bits, array, result[bucket])

    run_all(sort, buckets)
    return results


def _words(offsets: Array, keys: Array, row_bits: int, batches: Sequence[slice]) -> Array:
    bits, words = keys.view(np.int64), np.empty(len(keys), np.uint64)
    ends = np.array(list(parallel_map(lambda rows: kernels.sorting.ends(bits[rows]), batches)))
    key_bits = 64 - (len(offsets) - 2).bit_length() - row_bits
    low, high = ends.min(), ends.max()
    dropped = max(int(high - low).bit_length() - key_bits, 0)

    def pack(rows: slice) -> None:
        layout = low, dropped, key_bits, row_bits
        kernels.sorting.pack(bits, offsets, rows.start, rows.stop, *layout, words)

    run_all(pack, batches)
    return words


def _in_buckets(words: Array, batches: Sequence[slice]) -> tuple[Array, Sequence[slice]]:
    """Reorder words into ranges of about a batch each, every one of which is below the next."""
    if len(batches) == 1:
        return words, batches
    prefixes = 1 << kernels.sorting.PREFIX_BITS
    sample = np.zeros(prefixes, np.int64)
    kernels.sorting.count(
        words[::_SAMPLE_STEP].copy(), np.arange(prefixes, dtype=np.uint16), sample
    )
    ranges = [block.stop - block.start for block in group_blocks(sample * _SAMPLE_STEP)]
    bucket_of = np.repeat(np.arange(len(ranges), dtype=np.uint16), ranges)

    counts = np.zeros((len(batches), len(ranges)), np.int64)
    each = range(len(batches))
    run_all(lambda at: kernels.sorting.count(words[batches[at]], bucket_of, counts[at]), each)
    starts = offsets_of(counts.T.ravel())[:-1].reshape(counts.T.shape).T.copy()
    dealt = np.empty_like(words)
    run_all(lambda at: kernels.sorting.deal(words[batches[at]], bucket_of, starts[at], dealt), each)
    return dealt, [slice(*ends) for ends in pairwise(offsets_of(counts.sum(axis=0)).tolist())]
