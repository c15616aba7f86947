"""A row's terms as one fixed-size record, which Polars groups faster than a Struct."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from polars_eval.support import buffers
from polars_eval.support.types import Array
from polars_eval.tallies.plan import Plan
from polars_eval.tallies.store import TallyStore, Terms

# A record is a number wherever one can hold it. With thousands of groups in turn, the streaming
# group-by implodes numbers ten times as fast as an Array. Keys are the bytes that are free to use.
_NUMBERS: dict[int, tuple[pl.DataType, int]] = {
    1: (pl.UInt8(), 1),
    2: (pl.UInt16(), 2),
    4: (pl.UInt32(), 4),
    8: (pl.UInt64(), 8),
    15: (buffers.WIDE_NUMBER, 16),
}


def _layout(fields: Sequence[Array], least: int = 0) -> np.dtype[np.void]:
    tight = np.dtype([("", field.dtype, field.shape[1:]) for field in fields])
    names = tight.names or ()
    formats = [tight[name] for name in names]
    return np.dtype({"names": names, "formats": formats, "itemsize": max(tight.itemsize, least)})


class Records:
    """Each field of a record holds one term, or up to eight flags."""

    def __init__(self, plan: Plan) -> None:
        self.spec = TallyStore([plan])
        blank = {term: plan.rows[term] for tally in plan.tallies for term in tally.terms}
        flags = [term for term, array in blank.items() if array.dtype == bool and array.ndim == 1]
        self.flags = [flags[start : start + 8] for start in range(0, len(flags), 8)]
        self.others = [term for term in blank if term not in flags]
        self.others.sort(key=lambda term: blank[term].ndim)  # A term per class goes last.
        fields = self._fields(blank)
        size = _layout(fields).itemsize
        fitting = (number for room, number in _NUMBERS.items() if size <= room)
        self.dtype, padded = next(fitting, (pl.Array(pl.UInt8, size), size))
        if any(0 in array.shape[1:] for array in blank.values()):
            self.dtype, padded = pl.List(pl.UInt8), 0  # Only rows show a List belief's length.
        self.layout = _layout(fields, padded)

    def _fields(self, terms: Terms) -> list[Array]:
        packed = (buffers.as_bits([terms[term] for term in flags]) for flags in self.flags)
        return [*packed, *(terms[term] for term in self.others)]

    def terms(self, records: Array) -> Terms:
        fields = (records[name].copy() for name in self.layout.names or ())
        terms = {}
        for flags, byte in zip(self.flags, fields, strict=False):
            terms.update({term: byte & (1 << bit) != 0 for bit, term in enumerate(flags)})
        return terms | dict(zip(self.others, fields, strict=True))

    def pack(self, columns: Mapping[str, pl.Series]) -> pl.Series:
        """Read a batch of rows, and give a column of their records."""
        fields = self._fields(self.spec.read(columns))
        layout = _layout(fields) if self.dtype == pl.List else self.layout
        if layout.itemsize > self.layout.itemsize:
            self.layout = layout
        is_wide = self.dtype == buffers.WIDE_NUMBER
        records = (np.zeros if is_wide else np.empty)(len(fields[0]), layout)
        for name, field in zip(layout.names or (), fields, strict=True):
            records[name] = field
        if self.dtype.is_integer():
            return pl.Series(records.view(f"u{layout.itemsize}"))
        flat = records.view(np.uint8)
        if self.dtype == pl.List:
            return buffers.nest(np.arange(len(records) + 1) * layout.itemsize, pl.Series(flat))
        return buffers.wide_numbers(flat) if is_wide else buffers.rows_of(flat, layout.itemsize)

    def unpack(self, lists: pl.Series) -> tuple[Array, Array]:
        """Give the offsets of lists of records, and the records."""
        offsets, items = buffers.lists(lists)
        size = self.layout.itemsize
        if self.dtype == pl.List:
            # A batch with no belief in it may have been packed before the length was known.
            padded = np.zeros((len(items), size), np.uint8)
            filled = np.arange(size) < np.diff(buffers.stored(items.offsets))[:, None]
            padded[filled] = buffers.stored(items.flatten())
            return offsets, padded.ravel().view(self.layout)
        if self.dtype.is_nested():
            items = items.values.slice(items.offset * size, len(items) * size)
        return offsets, buffers.stored(items).view(self.layout)
