"""Give each group a slot that stays the same from batch to batch."""

from typing import NamedTuple

import numpy as np
import polars as pl

from polars_eval import kernels
from polars_eval.core import buffers, codebook
from polars_eval.core.tallies import Runs
from polars_eval.core.types import Array


class KeyRuns(NamedTuple):
    """A batch cut where its keys change, with the words that stand for each run's keys."""

    offsets: Array
    keys: list[pl.Series]
    words: Array


def key_runs(keys: list[pl.Series], height: int) -> KeyRuns:
    """Find the runs in a batch. Sorted data then needs one look-up per run, not per row."""
    starts = np.zeros(height + 1, bool)
    starts[[0, height]] = True
    for key in keys:
        kernels.codes.mark_changes(codebook.identity(key), starts)
        if (present := buffers.present(key)) is not None:
            starts[1:-1] |= present[1:] != present[:-1]
    if np.count_nonzero(starts) > height // 2:
        return KeyRuns(np.arange(height + 1), keys, _words(keys, slice(None), height))
    offsets = np.flatnonzero(starts)
    return KeyRuns(offsets, keys, _words(keys, offsets[:-1], len(offsets) - 1))


def _words(keys: list[pl.Series], rows: Array | slice, height: int) -> Array:
    nulls = np.zeros((height, 1), np.uint64)
    parts = [nulls]
    for position, key in enumerate(keys):
        keep = buffers.present(key)
        keep = None if keep is None else keep[rows]
        words = codebook.words(key, keep, rows)
        if keep is not None:
            nulls[~keep] |= np.uint64(1 << position)
            words = words * keep[:, None]
        parts.append(words)
    return np.hstack(parts)


class KeyIndex:
    """The groups seen so far. With no keys there is always just one."""

    def __init__(self, schema: pl.Schema) -> None:
        self._keys = [pl.DataFrame(schema=schema)]
        self._codebook: codebook.Codebook | None = None
        self.groups = 0 if schema else 1

    def runs(self, batch: KeyRuns) -> Runs:
        if not batch.keys:
            return Runs(batch.offsets, np.zeros(len(batch.offsets) - 1, np.uint32))
        self._codebook = self._codebook or codebook.Codebook(batch.words.shape[1])
        codes, firsts = self._codebook.encode(batch.words)
        if len(firsts):
            rows = pl.Series(batch.offsets[firsts].astype(np.uint32))
            new = pl.DataFrame(dict(zip(self._keys[0].columns, batch.keys, strict=True)))[rows]
            self._keys.append(_detached(new))
        self.groups = self._codebook.count
        return Runs(batch.offsets, codes - np.uint32(1))

    def sorted(self) -> tuple[pl.DataFrame, Array]:
        """Give the keys in order, and the slot of each."""
        keys = pl.concat(self._keys, rechunk=True)
        if not keys.width:
            return keys, np.zeros(1, np.int64)
        order = _order_of(keys)
        return keys[order], order.to_numpy()


def _order_of(keys: pl.DataFrame) -> pl.Series:
    """Sort by position, since Polars takes a name such as `*` for a pattern."""
    plain = pl.DataFrame({str(at): key for at, key in enumerate(keys)})
    return plain.select(pl.arg_sort_by(plain.columns)).to_series()


def _detached(keys: pl.DataFrame) -> pl.DataFrame:
    """Copy long text, since a gathered string keeps its whole batch's buffers alive."""
    for position, key in enumerate(keys):
        if key.dtype == pl.String and buffers.string_views(key)[1]:
            keys.replace_column(position, key + "")
    return keys
