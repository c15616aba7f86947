"""Give each group a slot that stays the same from batch to batch."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from polars_eval import kernels
from polars_eval.support import buffers, codebook
from polars_eval.support.types import Array
from polars_eval.tallies.tally import Runs

_SAMPLE_ROWS = 512


class KeyIndex:
    """The groups seen so far. With no keys there is always just one."""

    def __init__(self, schema: pl.Schema) -> None:
        self.names = schema.names()
        self._keys = [[pl.Series(name, dtype=dtype)] for name, dtype in schema.items()]
        self._codebook: codebook.Codebook | None = None
        self.groups = 0 if schema else 1

    def runs(self, keys: list[pl.Series], height: int) -> Runs:
        """Find the slots of a batch's rows. Sorted rows need one look-up per run, not per row."""
        if not keys:
            return Runs(np.array([0, height]), np.zeros(1, np.uint32))
        offsets, words = _runs_and_words(keys, height)
        self._codebook = self._codebook or codebook.Codebook(words.shape[1])
        slots, firsts = self._codebook.encode(words)
        slots -= np.uint32(1)
        if len(firsts):
            rows = pl.Series((firsts if offsets is None else offsets[firsts]).astype(np.uint32))
            for known, key in zip(self._keys, keys, strict=True):
                known.append(_detached(key[rows]))
        self.groups = self._codebook.count
        return Runs.one_per_row(slots) if offsets is None else Runs(offsets, slots)

    def keys(self) -> pl.DataFrame:
        """Give the keys of each slot."""
        columns = (pl.concat(pieces, rechunk=True) for pieces in self._keys)
        return pl.DataFrame(dict(zip(self.names, columns, strict=True)))

    def sorted(self) -> tuple[pl.DataFrame, Array]:
        """Give the keys in order, and the slot of each."""
        keys = self.keys()
        if not self.names:
            return keys, np.zeros(1, np.int64)
        # By position, since Polars takes a name such as `*` for a pattern.
        plain = pl.DataFrame({str(position): key for position, key in enumerate(keys)})
        order = plain.select(pl.arg_sort_by(plain.columns)).to_series()
        return pl.DataFrame({key.name: key[order] for key in keys}), order.to_numpy()


def _runs_and_words(keys: list[pl.Series], height: int) -> tuple[Array | None, Array]:
    """Give the offsets of a batch's runs, or None if they are too short, and each one's words."""
    known = [buffers.present(key) for key in keys]
    identities = list(map(codebook.identity, keys))
    offsets = _long_runs(identities, known, height)
    if offsets is None:
        words = list(map(codebook.words, keys, known))
        if any(key.dtype == pl.String for key in keys):  # Each row may have its own copy of a text.
            offsets = _long_runs(words, known, height)
        if offsets is None:
            return None, _joined(words, known)
    rows = offsets[:-1]
    known = [None if keep is None else keep[rows] for keep in known]
    words = [codebook.words(key, keep, rows) for key, keep in zip(keys, known, strict=True)]
    return offsets, _joined(words, known)


def _long_runs(words: list[Array], known: list[Array | None], height: int) -> Array | None:
    """Give the offsets of the runs, unless most rows start one. The first rows show that."""
    for rows in dict.fromkeys([min(_SAMPLE_ROWS, height), height]):
        starts = np.zeros(rows + 1, bool)
        starts[[0, rows]] = True
        for its_words, keep in zip(words, known, strict=True):
            kernels.codes.mark_changes(its_words[:rows], starts)
            if keep is not None:
                starts[1:-1] |= keep[1:rows] != keep[: rows - 1]
        if np.count_nonzero(starts) > rows // 2:
            return None
    return np.flatnonzero(starts)


def _joined(words: list[Array], known: Iterable[Array | None]) -> Array:
    """Give each row a 128-bit fingerprint of all its keys."""
    fingerprints = np.zeros((len(words[0]), 2), np.uint64)
    for its_words, keep in zip(words, known, strict=True):
        kernels.codes.mix_in(np.ascontiguousarray(its_words), keep, fingerprints)
    return fingerprints


def _detached(key: pl.Series) -> pl.Series:
    """Copy long text, since a gathered string keeps its whole batch's buffers alive."""
    return key + "" if key.dtype == pl.String and buffers.string_views(key)[1] else key
