"""Give each group a slot that stays the same from batch to batch."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_eval import kernels
from polars_eval.support import buffers, codebook
from polars_eval.support.types import Array
from polars_eval.tallies.dense import Runs


class KeyRuns(NamedTuple):
    """A batch cut where its keys change, with the words that stand for each run's keys."""

    offsets: Array
    keys: list[pl.Series]
    words: Array


def key_runs(keys: list[pl.Series], height: int) -> KeyRuns:
    """Find the runs in a batch. Sorted data then needs one look-up per run, not per row."""
    known = [buffers.present(key) for key in keys]
    offsets = _long_runs(map(codebook.identity, keys), known, height)
    if offsets is None:
        words = list(map(codebook.words, keys, known))
        if any(key.dtype == pl.String for key in keys):  # Each row may have its own copy of a text.
            offsets = _long_runs(words, known, height)
        if offsets is None:
            return KeyRuns(np.arange(height + 1), keys, _joined(words, known, height))
    rows = offsets[:-1]
    known = [None if keep is None else keep[rows] for keep in known]
    words = [codebook.words(key, keep, rows) for key, keep in zip(keys, known, strict=True)]
    return KeyRuns(offsets, keys, _joined(words, known, len(rows)))


def _long_runs(words: Iterable[Array], known: list[Array | None], height: int) -> Array | None:
    """Give the offsets of the runs, unless most rows start one."""
    starts = np.zeros(height + 1, bool)
    starts[[0, height]] = True
    for its_words, keep in zip(words, known, strict=True):
        kernels.codes.mark_changes(its_words, starts)
        if keep is not None:
            starts[1:-1] |= keep[1:] != keep[:-1]
    return None if np.count_nonzero(starts) > height // 2 else np.flatnonzero(starts)


def _joined(words: list[Array], known: list[Array | None], height: int) -> Array:
    """Put the keys' words side by side, after one whose bits say which keys are null."""
    nulls = np.zeros(height, np.uint64)
    parts = [nulls]
    for position, (its_words, keep) in enumerate(zip(words, known, strict=True)):
        if keep is not None:
            nulls[~keep] |= np.uint64(1 << position)
        parts.extend(its_words.T if keep is None else its_words.T * keep)
    return np.column_stack(parts)  # Word by word: twice as fast as joining narrow matrices.


class KeyIndex:
    """The groups seen so far. With no keys there is always just one."""

    def __init__(self, schema: pl.Schema) -> None:
        self._keys = {name: [pl.Series(name, dtype=dtype)] for name, dtype in schema.items()}
        self._codebook: codebook.Codebook | None = None
        self.groups = 0 if schema else 1

    def runs(self, batch: KeyRuns) -> Runs:
        if not batch.keys:
            return Runs(batch.offsets, np.zeros(len(batch.offsets) - 1, np.uint32))
        self._codebook = self._codebook or codebook.Codebook(batch.words.shape[1])
        codes, firsts = self._codebook.encode(batch.words)
        if len(firsts):
            rows = pl.Series(batch.offsets[firsts].astype(np.uint32))
            for known, key in zip(self._keys.values(), batch.keys, strict=True):
                known.append(_detached(key[rows]))
        self.groups = self._codebook.count
        return Runs(batch.offsets, codes - np.uint32(1))

    def sorted(self) -> tuple[pl.DataFrame, Array]:
        """Give the keys in order, and the slot of each."""
        if not self._keys:
            return pl.DataFrame(), np.zeros(1, np.int64)
        keys = {name: pl.concat(pieces, rechunk=True) for name, pieces in self._keys.items()}
        order = _order_of(list(keys.values()))
        return pl.DataFrame({name: key[order] for name, key in keys.items()}), order.to_numpy()


def _order_of(keys: list[pl.Series]) -> pl.Series:
    """Sort by position, since Polars takes a name such as `*` for a pattern."""
    if len(keys) == 1:
        return keys[0].alias("key").arg_sort()
    plain = pl.DataFrame({str(at): key for at, key in enumerate(keys)})
    return plain.select(pl.arg_sort_by(plain.columns)).to_series()


def _detached(key: pl.Series) -> pl.Series:
    """Copy long text, since a gathered string keeps its whole batch's buffers alive."""
    return key + "" if key.dtype == pl.String and buffers.string_views(key)[1] else key
