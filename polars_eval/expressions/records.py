"""A row's terms as one fixed-size record, which Polars groups faster than a Struct."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from polars_eval.expressions.polars_behaviour import Batch
from polars_eval.support import buffers
from polars_eval.support.threads import run_all
from polars_eval.support.types import Array
from polars_eval.tallies.plan import Plan
from polars_eval.tallies.store import Terms, read_terms

# A record is a number wherever one can hold it. With thousands of groups in turn, the streaming
# group-by implodes numbers ten times as fast as an Array. Keys are the bytes that are free to use.
_NUMBERS: dict[int, tuple[pl.DataType, int]] = {
    1: (pl.UInt8(), 1),
    2: (pl.UInt16(), 2),
    4: (pl.UInt32(), 4),
    8: (pl.UInt64(), 8),
    15: (buffers.WIDE_NUMBER, 16),
}


class Records:
    """The layout of a plan's records. Each field holds one term, or up to eight flags."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        blank = {term: plan.rows[term] for tally in plan.tallies for term in tally.terms}
        flags = [term for term, array in blank.items() if array.dtype == bool and array.ndim == 1]
        self._flags = [flags[start : start + 8] for start in range(0, len(flags), 8)]
        self._others = [term for term in blank if term not in flags]
        tight = np.dtype([("", field.dtype, field.shape[1:]) for field in self._fields(blank)])
        fitting = (number for room, number in _NUMBERS.items() if tight.itemsize <= room)
        self.dtype, size = next(fitting, (pl.Array(pl.UInt8, tight.itemsize), tight.itemsize))
        self._names = tight.names or ()
        formats = [tight[name] for name in self._names]
        self._layout = np.dtype({"names": self._names, "formats": formats, "itemsize": size})

    def __reduce__(self) -> tuple[Any, ...]:
        return Records, (self.plan,)

    def _fields(self, terms: Terms) -> list[Array]:
        packed = (buffers.as_bits([terms[term] for term in flags]) for flags in self._flags)
        return [*packed, *(terms[term] for term in self._others)]

    def pack(self, batches: Sequence[Batch]) -> pl.Series:
        """Read batches of rows, and give one column of their records."""
        offsets = buffers.offsets_of(np.array([max(map(len, each.values())) for each in batches]))
        is_wide = self.dtype == buffers.WIDE_NUMBER
        records = (np.zeros if is_wide else np.empty)(offsets[-1], self._layout)

        def fill(at: int) -> None:
            fields = self._fields(read_terms([self.plan], batches[at]))
            for name, field in zip(self._names, fields, strict=True):
                records[name][offsets[at] : offsets[at + 1]] = field

        run_all(fill, range(len(batches)))
        if self.dtype.is_integer():
            return pl.Series(records.view(f"u{records.itemsize}"))
        flat = records.view(np.uint8)
        return buffers.wide_numbers(flat) if is_wide else buffers.rows_of(flat, records.itemsize)

    def unpack(self, lists: pl.Series) -> tuple[Array, Array]:
        """Give the offsets of lists of records, and the records."""
        offsets, items = buffers.lists(lists)
        size = self._layout.itemsize
        if self.dtype.is_nested():
            items = items.values.slice(items.offset * size, len(items) * size)
        return offsets, buffers.stored(items).view(self._layout)

    def terms(self, records: Array) -> Terms:
        fields = (records[name].copy() for name in self._names)
        terms = {}
        for flags, byte in zip(self._flags, fields, strict=False):
            terms.update({term: byte & (1 << bit) != 0 for bit, term in enumerate(flags)})
        return terms | dict(zip(self._others, fields, strict=True))
