"""Rows that form sequences in time: reading them, and putting them in order."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from polars_eval import kernels
from polars_eval.inputs.rows import Inputs, Rows, Term, row_weights
from polars_eval.metrics.time.axis import Axis
from polars_eval.metrics.time.matching import Events
from polars_eval.support import buffers, codebook
from polars_eval.support.errors import InputError
from polars_eval.support.types import Array, Column, Columns
from polars_eval.tallies.table import Table


def fingerprints(columns: Iterable[pl.Series], height: int) -> Array:
    """Give each row 64 bits that stand for its values. Null is a value like any other."""
    keys = np.zeros(height, np.uint64)
    for column in columns if height else ():
        present = buffers.present(column)
        known = column.cast(pl.Boolean) if column.dtype == pl.Null else column
        kernels.sequences.absorb(keys, codebook.words(known, present), present)
    return keys


class Sequences(NamedTuple):
    """Sequence `s` is rows `offsets[s]` to `offsets[s + 1]`, and is part of group `groups[s]`."""

    offsets: Array
    groups: Array
    times: Array
    rows: Array | None
    """Where each row was before, or None if none has moved."""

    def arranged(self, column: Array) -> Array:
        """Put another column in the order of `times`."""
        return column if self.rows is None else column[self.rows]

    def events(self, flags: Array) -> tuple[Events, Array]:
        """Give the flagged rows as events keyed by sequence, and their positions."""
        rows = np.flatnonzero(flags)
        counts = np.diff(np.searchsorted(rows, self.offsets))
        return Events(np.repeat(np.arange(len(counts)), counts), self.times[rows]), rows

    def group_offsets(self, sequences: Array, groups: int) -> Array:
        """Cut rows into groups, given the ascending sequence of each."""
        return np.searchsorted(self.groups[sequences], np.arange(groups + 1))


def arrange(offsets: Array, keys: Array | None, times: Array) -> Sequences:
    """Split each group into a sequence per key, and sort each by time. Ties keep their order."""
    groups, rows = np.arange(len(offsets) - 1), None
    if keys is not None:
        offsets, groups, rows = _split(offsets, keys)
        times = times if rows is None else times[rows]
    if kernels.sequences.first_stall(offsets, times) >= 0:
        times, rows = (times.copy(), np.arange(len(times))) if rows is None else (times, rows)
        kernels.sequences.sort_by_time(offsets, times, rows)
    return Sequences(offsets, groups, times, rows)


def stretches(offsets: Array, keys: Array) -> Array:
    """Give the offsets of the stretches of consecutive rows that share a group and a key."""
    is_bound = np.ones(len(keys) + 1, bool)
    np.not_equal(keys[1:], keys[:-1], out=is_bound[1:-1])
    is_bound[offsets] = True
    return np.flatnonzero(is_bound)


def _split(offsets: Array, keys: Array) -> tuple[Array, Array, Array | None]:
    """Bring together the stretches of rows that have the same group and key."""
    bounds = stretches(offsets, keys)
    groups = np.repeat(np.arange(len(offsets) - 1), np.diff(np.searchsorted(bounds, offsets)))
    pairs = np.column_stack([groups.view(np.uint64), keys[bounds[:-1]]])
    codes, firsts = codebook.Codebook(2).encode(pairs)
    if len(firsts) == len(codes):
        return bounds, groups, None
    slots, sizes = codes - 1, np.diff(bounds)
    offsets = buffers.offsets_of(np.bincount(slots, sizes).astype(np.int64))
    rows = np.empty(len(keys), np.int64)
    places = kernels.tallies.place_runs(offsets[:-1].copy(), sizes, slots)
    kernels.tallies.copy_runs(np.arange(len(keys)), sizes, places, rows)
    return offsets, groups[firsts], rows


@dataclass(frozen=True, kw_only=True)
class Timed(Inputs):
    """Inputs whose rows are steps in time."""

    at: Column
    within: Columns | None

    def prepare(self, column: str, expr: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        if column != self.within or not isinstance(dtype, pl.Struct):
            return super().prepare(column, expr, dtype)
        # A Categorical's codes differ from one process to another.
        fields = {f.name: pl.String if f.dtype == pl.Categorical else f.dtype for f in dtype.fields}
        return expr if fields == dtype.to_schema() else expr.cast(pl.Struct(fields))


def axis_of(rows: Rows[Any]) -> Axis:
    return Axis(rows.name(rows.inputs.at), rows.column(rows.inputs.at).dtype)


def _ticks(rows: Rows[Any]) -> Array:
    return axis_of(rows).ticks(rows.column(rows.inputs.at), rows.keep("labelled"))


def _keys(rows: Rows[Any]) -> Array:
    return fingerprints(rows.column(rows.inputs.within).struct.unnest(), rows.height)


def timed_terms(rows: Rows[Any], *terms: Term) -> tuple[Term, ...]:
    """List what to hold for `in_time_order`: the given terms, any key, and the time."""
    keys = () if rows.inputs.within is None else (Term(_keys),)
    return (*terms, *keys, Term(_ticks), Term(row_weights, ("labelled",)))


def in_time_order(table: Table, width: int, axis: Axis) -> tuple[Sequences, list[Array]]:
    """Give the sequences of kept `timed_terms`, and the first `width` columns in their order."""
    *keys, times = table.columns[width:]
    sequences = arrange(table.offsets, keys[0] if keys else None, times)
    repeated = kernels.sequences.first_stall(sequences.offsets, sequences.times)
    if repeated >= 0:
        raise InputError(
            f"column {axis.name!r} holds {axis.show(sequences.times[repeated])} twice in one "
            "sequence. If the group holds several sequences, pass the columns that tell them "
            "apart as `within=`; otherwise keep one row for each time."
        )
    return sequences, [sequences.arranged(column) for column in table.columns[:width]]
