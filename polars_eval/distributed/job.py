"""What workers do: tally a piece, merge, split by group, and finish."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import Any, Protocol

import numpy as np
import polars as pl

from polars_eval.distributed.pieces import Piece, naming
from polars_eval.scoring.inspection import columns_read
from polars_eval.scoring.requests import TallySpec, is_rowwise
from polars_eval.scoring.tallies import Tallies
from polars_eval.support.types import Array
from polars_eval.tallies.plan import Plan


class Work(Protocol):
    """A frame method, as what it reads and how it gets from a survey to its result."""

    spec: TallySpec
    schema: pl.Schema

    def finish(self, tallies: Tallies, frame: pl.LazyFrame) -> pl.DataFrame: ...


class Parcel:
    """What travels between workers: a survey, and the columns that it cannot stand in for.

    Tallies are listed by position, since a user's function is a new object in each process.
    """

    def __init__(self, tallies: Tallies, frame: pl.DataFrame) -> None:
        self.keys, self.rows, self.frame = tallies.keys, tallies.rows, frame
        self.vocabularies = [store.vocabulary for store in tallies.stores.values()]
        self.states = [list(store.states.values()) for store in tallies.stores.values()]

    def tallies(self, spec: TallySpec) -> Tallies:
        stores = Tallies.merged([], spec.key_schema, spec.plans).stores
        for at, store in enumerate(stores.values()):
            store.states = dict(zip(store.states, self.states[at], strict=True))
            store.vocabulary, store.groups = self.vocabularies[at], len(self.rows)
        return Tallies(self.keys, self.rows, stores)

    def __sizeof__(self) -> int:
        """Let Dask know what it costs to move or to keep."""
        from dask.sizeof import sizeof

        arrays = [self.rows, *(state for states in self.states for state in states)]
        frames = self.keys.estimated_size() + self.frame.estimated_size()
        return int(frames + sum(map(sizeof, arrays)))


class Job:
    """One call's work, divided into what each piece can tally and what needs a group's rows."""

    def __init__(
        self,
        work: Work,
        scan: Callable[[Piece], pl.LazyFrame],
        schema: pl.Schema,
        aggregations: Sequence[pl.Expr],
        by: Sequence[str],
        arm: Sequence[str] = (),
    ) -> None:
        self.work, self.scan, self.by, self.arm = work, scan, list(by), list(arm)
        spec = work.spec
        self.keyed_by_piece = all(is_rowwise(spec.columns[key]) for key in spec.keys)
        waiting = [p for p in spec.plans if p.inputs.per_sequence() or not self.keyed_by_piece]
        self.early = _part(spec, [plan for plan in spec.plans if plan not in waiting])
        self.late = _part(spec, waiting)
        self.columns: list[str] = []
        if aggregations or waiting or not self.keyed_by_piece:
            read = columns_read([*aggregations, *self.late.columns.values()])
            self.columns = schema.names() if read is None else read or schema.names()[:1]

    @property
    def divides(self) -> bool:
        """Whether `by` groups can be finished apart from each other."""
        return bool(self.by) and self.keyed_by_piece

    def read(self, piece: Piece) -> Parcel:
        with naming(piece.path):
            frame = self.scan(piece)
            rows = frame.select(self.columns).collect() if self.columns else pl.DataFrame()
            return Parcel(
                Tallies.of(frame if self.keyed_by_piece else frame.clear(), self.early), rows
            )

    def merge(self, parcels: Sequence[Parcel]) -> Parcel:
        """Pool parcels, which come in the order of their rows."""
        if len(parcels) == 1:
            return parcels[0]
        parts = (parcel.tallies(self.early) for parcel in parcels)
        tallies = Tallies.merged(parts, self.early.key_schema, self.early.plans)
        return Parcel(tallies, pl.concat(parcel.frame for parcel in parcels))

    def arms(self, parcel: Parcel) -> pl.DataFrame:
        return parcel.keys.select(*self.by, *self.arm).unique()

    def buckets(self, arms: Sequence[pl.DataFrame], wanted: int) -> int:
        """Keep groups together if one lacks an arm: its rows of the result need the others'."""
        pairs = pl.concat(arms).unique()
        complete = pairs.n_unique(self.by) * pairs.n_unique(self.arm) == pairs.height
        return wanted if complete else 1

    def split(self, parcel: Parcel, position: int, buckets: int) -> list[tuple[int, int, Parcel]]:
        """Cut a parcel by `by` group, as `(bucket, position, part)`."""
        tallies, frame = parcel.tallies(self.early), parcel.frame
        of_group = _bucket_of(parcel.keys.select(self.by), buckets)
        of_row = np.zeros(0, np.int64)
        if self.columns:
            keys = (self.early.columns[key] for key in self.early.keys[: len(self.by)])
            named = dict(zip(self.by, keys, strict=True))
            of_row = _bucket_of(frame.with_columns(**named).select(self.by), buckets)
        parts = []
        for bucket in np.unique(of_group).tolist():
            rows = frame.filter(of_row == bucket) if self.columns else frame
            part = Parcel(tallies.take(np.flatnonzero(of_group == bucket)), rows)
            parts.append((bucket, position, part))
        return parts

    def finish(self, parcel: Parcel) -> pl.DataFrame:
        tallies = parcel.tallies(self.early)
        if self.late.plans or not self.keyed_by_piece:
            late = Tallies.of(parcel.frame, self.late)
            tallies = Tallies(late.keys, late.rows, tallies.stores | late.stores)
        return self.work.finish(tallies, parcel.frame.lazy())

    def finish_buckets(
        self, buckets: Iterable[tuple[int, list[tuple[int, int, Parcel]]]]
    ) -> list[pl.DataFrame]:
        in_order = ([parcel for *_, parcel in sorted(parts)] for _, parts in buckets)
        return [self.finish(self.merge(parcels)) for parcels in in_order]


def _part(spec: TallySpec, plans: list[Plan]) -> TallySpec:
    """Narrow a reading to some of its plans."""
    used = {*spec.keys, *(key for plan in plans for key in plan.rows.columns)}
    part = copy(spec)
    part.plans = plans
    part.columns = {key: column for key, column in spec.columns.items() if key in used}
    return part


def _bucket_of(keys: pl.DataFrame, buckets: int) -> Array:
    """Hash what is the same in every process, as a Categorical's codes, however nested, are not."""
    plain: list[Any] = [key for key in keys if not key.dtype.is_nested()]
    if not plain or not keys.height:
        return np.zeros(keys.height, np.int64)
    values = pl.DataFrame(plain).cast({pl.selectors.categorical(): pl.String})
    return (values.hash_rows() % buckets).to_numpy()
