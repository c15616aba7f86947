"""Cut rows, and groups, into pieces of work."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import polars as pl

from polars_eval.support.buffers import offsets_of
from polars_eval.support.types import Array

BATCH_ROWS = 1 << 18
"""Large enough to hide Python's overhead, small enough for the processor's caches."""


def is_one_batch(rows: int) -> bool:
    """Say whether rows are too few to be worth cutting up."""
    return rows <= 2 * BATCH_ROWS


def row_slices(start: int, stop: int) -> list[slice]:
    """Cut a range of rows into even batches. No rows give one empty batch."""
    count = max(-((start - stop) // BATCH_ROWS), 1)
    cuts = (start + (stop - start) * each // count for each in range(count + 1))
    return [slice(*ends) for ends in pairwise(cuts)]


def frame_batches(pieces: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Join small pieces of a frame, and cut up large ones."""
    waiting: list[pl.DataFrame] = []
    rows = 0
    for piece in pieces:
        waiting.append(piece)
        rows += piece.height
        if rows >= BATCH_ROWS // 4:
            yield from _cut_at_chunks(pl.concat(waiting))
            waiting, rows = [], 0
    if rows:
        yield pl.concat(waiting)


def _cut_at_chunks(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Cut at the ends of long chunks too, since a batch that crosses one has to be copied."""
    start = 0
    for end in np.cumsum(frame.to_series(-1).chunk_lengths()).tolist():
        if end - start >= BATCH_ROWS // 4 or end == frame.height > start:
            yield from (frame.slice(s.start, s.stop - s.start) for s in row_slices(start, end))
            start = end


def group_blocks(sizes: Array, most: int | None = None) -> list[slice]:
    """Cut groups into consecutive blocks whose sizes sum to about `most`, or to a batch."""
    most = most or BATCH_ROWS
    if sizes.sum() <= most:
        return [slice(0, len(sizes))]
    filled = offsets_of(sizes)[:-1] // most
    cuts = np.flatnonzero(filled[1:] != filled[:-1]) + 1
    return [slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(sizes)])]
