"""Number the distinct values of columns, batch after batch."""

import numpy as np
import polars as pl

from polars_eval import kernels
from polars_eval.support import buffers
from polars_eval.support.types import Array


def identity(series: pl.Series) -> Array:
    """Give integers that are equal on two rows only if their values are; nulls hold anything.

    Equal strings may still differ here, since each can point at its own copy of the text.
    """
    if series.dtype == pl.String:
        return buffers.string_views(series)[0]
    if series.dtype.is_temporal():
        return buffers.stored(series.to_arrow()).reshape(-1, 1)
    physical = series if buffers.is_plain(series.dtype) else series.to_physical()
    if buffers.is_plain(physical.dtype) and not physical.dtype.is_float():
        return buffers.values(physical).reshape(-1, 1)
    return np.column_stack([buffers.values(series.hash(seed)) for seed in (1, 2)])


def words(series: pl.Series, keep: Array | None, rows: Array | slice = slice(None)) -> Array:
    """Give one or two 64-bit words per kept row, equal just where the values are.

    Integers, times, categories and short strings stand for themselves. Other values get a
    128-bit fingerprint. `keep` flags the chosen `rows`.
    """
    if series.dtype != pl.String:
        integers = identity(series)[rows]
        return integers.view(np.uint64) if integers.itemsize == 8 else integers.astype(np.uint64)
    views, data = buffers.string_views(series)
    if not data:
        return views[rows]
    addresses = np.array([buffer.address if buffer else 0 for buffer in data], np.uint64)
    return kernels.codes.string_words(views[rows], addresses, keep)


def digests(series: pl.Series, keep: Array | None) -> Array:
    """Give a 64-bit hash of each kept row's value, which depends on no library's own hash.

    A number has one hash whatever its type, and so has a text.
    """
    if series.dtype.is_nested():  # Such as a second belief, which no label metric has.
        return np.zeros(len(series), np.uint64)
    if series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Null):
        rows = (buffers.floats(series) + 0.0).view(np.uint64)[:, None]  # Adding 0 turns -0 into 0.
    else:
        rows = np.ascontiguousarray(words(series.cast(pl.String), keep))
    fingerprints = np.ones((len(series), 2), np.uint64)
    kernels.codes.mix_in(rows, None, fingerprints)
    return fingerprints[:, 0]


def distinct(series: pl.Series, keep: Array | None) -> tuple[Array, Array]:
    """Give each kept row a code, and a row that has each code. A value may have several codes."""
    if series.dtype == pl.String:
        # Labels read from a file share a few copies of their text, which then need not be read.
        book = Codebook(2)
        codes = np.empty(len(series), np.uint32)
        if book.fill(identity(series), keep, 0, codes) == len(series):
            return codes, book.firsts(0)
    rows = words(series, keep)
    return Codebook(rows.shape[1]).encode(rows, keep)


class Codebook:
    """A growing hash table that gives each distinct row of words a code, counting from 1."""

    def __init__(self, width: int) -> None:
        self.count = 0
        self._known = np.empty((256, width), np.uint64)
        self._firsts = np.empty(256, np.int64)
        self._table = np.zeros(4 * 256, np.uint32)

    def encode(self, rows: Array, keep: Array | None = None) -> tuple[Array, Array]:
        """Give each row's code, 0 if it is not kept, and the row where each new code first came."""
        before = self.count
        codes = np.empty(len(rows), np.uint32)
        done = self.fill(rows, keep, 0, codes)
        while done < len(rows):
            self._grow()
            done = self.fill(rows, keep, done, codes)
        return codes, self.firsts(before)

    def firsts(self, after: int) -> Array:
        return self._firsts[after + 1 : self.count + 1]

    def fill(self, rows: Array, keep: Array | None, start: int, codes: Array) -> int:
        """Write the codes of rows from `start` until the table is full. Gives the next row."""
        rows = np.ascontiguousarray(rows).view()
        rows.flags.writeable = False  # One compiled form then serves every source.
        keep = np.ones(len(rows), bool) if keep is None else keep
        state = self._table, self._known, self._firsts, self.count
        done, self.count = kernels.codes.intern(
            rows, keep, start, *state, codes, (0,) * rows.shape[1]
        )
        return done

    def _grow(self) -> None:
        known, firsts = self._known, self._firsts
        self._known = np.empty((4 * len(known), known.shape[1]), np.uint64)
        self._firsts = np.empty(len(self._known), np.int64)
        # While the table fits in a cache, an emptier one is faster: fewer look-ups miss at first.
        self._table = np.zeros(len(self._known) * (8 if len(known) < 16_384 else 2), np.uint32)
        self.count = 0
        self.fill(known[1:], None, 0, np.empty(len(known), np.uint32))
        self._firsts[: len(firsts)] = firsts
