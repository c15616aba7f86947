"""A metric as one list of packed row terms per group, tallied and finished in one call."""

from collections.abc import Mapping, Sequence
from math import prod

import numpy as np
import polars as pl

from polars_eval.core import buffers
from polars_eval.core.ledger import Ledger, Terms, blocks
from polars_eval.core.plan import Plan
from polars_eval.core.row_functions import KEEP_IN_PLACE, map_groups, map_rows
from polars_eval.core.tallies import Dense, Runs
from polars_eval.core.threads import parallel_map
from polars_eval.core.types import Array

_WORDS = {1: pl.UInt8(), 2: pl.UInt16(), 4: pl.UInt32(), 8: pl.UInt64()}


def imploded(plan: Plan, inputs: Mapping[str, pl.Expr]) -> pl.Expr:
    records = _Records(plan)
    rows = map_rows(inputs, records.pack, records.dtype, KEEP_IN_PLACE)
    # Only an unordered implode runs in the streaming group-by, which frees the inputs as it goes.
    return map_groups([rows.implode(maintain_order=False)], records.finish, plan.dtype)


def _layout(fields: Sequence[Array]) -> np.dtype[np.void]:
    return np.dtype([("", field.dtype, field.shape[1:]) for field in fields])


class _Records:
    """A row's terms as one fixed-size record: Polars groups that faster than a Struct.

    Each field holds one term, or up to eight flags.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.reading = Ledger([plan])
        blank = {term: plan.rows[term] for tally in plan.tallies for term in tally.terms}
        flags = [term for term, array in blank.items() if array.dtype == bool and array.ndim == 1]
        self.flags = [flags[start : start + 8] for start in range(0, len(flags), 8)]
        self.others = [term for term in blank if term not in flags]
        self.others.sort(key=lambda term: blank[term].ndim)  # A term per class goes last.
        self.layout = _layout(self._fields(blank))
        size = self.layout.itemsize
        self.dtype: pl.DataType = _WORDS.get(size, pl.Array(pl.UInt8, size))
        if any(0 in array.shape[1:] for array in blank.values()):
            self.dtype = pl.List(pl.UInt8)  # Only the rows can tell a List belief's length.

    def _fields(self, terms: Terms) -> list[Array]:
        packed = (buffers.as_bits([terms[term] for term in flags]) for flags in self.flags)
        return [*packed, *(terms[term] for term in self.others)]

    def _terms(self, records: Array) -> Terms:
        fields = (records[name].copy() for name in self.layout.names or ())
        terms = {}
        for flags, byte in zip(self.flags, fields, strict=False):
            terms.update({term: byte & (1 << bit) != 0 for bit, term in enumerate(flags)})
        return terms | dict(zip(self.others, fields, strict=True))

    def pack(self, columns: Mapping[str, pl.Series]) -> pl.Series:
        fields = self._fields(self.reading.read(columns))
        layout = _layout(fields)
        if layout.itemsize > self.layout.itemsize:
            self.layout = layout
        records = np.empty(len(fields[0]), layout)
        for name, field in zip(layout.names or (), fields, strict=True):
            records[name] = field
        if not self.dtype.is_nested():
            return pl.Series(records.view(f"u{layout.itemsize}"))
        flat = records.view(np.uint8)
        if self.dtype == pl.List:
            return buffers.nest(np.arange(len(records) + 1) * layout.itemsize, pl.Series(flat))
        return buffers.rows_of(flat, layout.itemsize)

    def _unpack(self, lists: pl.Series) -> tuple[Array, Array]:
        offsets, items = buffers.lists(lists)
        items = items.slice(offsets[0], offsets[-1] - offsets[0])
        size = self.layout.itemsize
        if self.dtype == pl.List:
            # A batch with no belief in it may have been packed before the length was known.
            padded = np.zeros((len(items), size), np.uint8)
            filled = np.arange(size) < np.diff(buffers.stored(items.offsets))[:, None]
            padded[filled] = buffers.stored(items.flatten())
            return offsets - offsets[0], padded.ravel().view(self.layout)
        if self.dtype.is_nested():
            items = items.values.slice(items.offset * size, len(items) * size)
        return offsets - offsets[0], buffers.stored(items).view(self.layout)

    def finish(self, columns: Sequence[pl.Series]) -> pl.Series:
        offsets, records = self._unpack(columns[0])
        vocabulary = self.reading.vocabulary
        dense = (tally for tally in self.plan.tallies if isinstance(tally, Dense))
        cells = sum(prod(tally.shape(len(vocabulary))) for tally in dense)

        def finish_block(block: slice) -> pl.Series:
            bounds = offsets[block.start : block.stop + 1]
            terms = self._terms(records[bounds[0] : bounds[-1]])
            runs = Runs.one_per_group(bounds - bounds[0])
            ledger = Ledger([self.plan], vocabulary)
            ledger.add(terms, runs, len(runs.slots))
            ledger.settle(runs.slots)
            return ledger.finish_block([self.plan], slice(0, len(runs.slots)))[0]

        return pl.concat(list(parallel_map(finish_block, blocks(np.diff(offsets) + cells // 4))))
