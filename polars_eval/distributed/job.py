"""What workers do: tally a piece, merge, split by group, and finish."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import Any, Protocol

import numpy as np
import polars as pl

from polars_eval.core.plan import Plan
from polars_eval.core.types import Array
from polars_eval.distributed.pieces import Piece, naming
from polars_eval.evaluation.inspection import columns_read
from polars_eval.evaluation.requests import Reading, is_rowwise
from polars_eval.evaluation.survey import Survey


class Work(Protocol):
    """A frame method, as what it reads and how it gets from a survey to its result."""

    reading: Reading
    schema: pl.Schema

    def finish(self, survey: Survey, frame: pl.LazyFrame) -> pl.DataFrame: ...


class Parcel:
    """What travels between workers: a survey, and the columns that it cannot stand in for.

    Tallies are listed by position, since a user's function is a new object in each process.
    """

    def __init__(self, survey: Survey, frame: pl.DataFrame) -> None:
        self.keys, self.rows, self.frame = survey.keys, survey.rows, frame
        self.vocabularies = [ledger.vocabulary for ledger in survey.ledgers.values()]
        self.states = [list(ledger.states.values()) for ledger in survey.ledgers.values()]

    def survey(self, reading: Reading) -> Survey:
        ledgers = Survey.merged([], reading.key_schema, reading.plans).ledgers
        for at, ledger in enumerate(ledgers.values()):
            ledger.states = dict(zip(ledger.states, self.states[at], strict=True))
            ledger.vocabulary, ledger.groups = self.vocabularies[at], len(self.rows)
        return Survey(self.keys, self.rows, ledgers)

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
        reading = work.reading
        self.keyed_by_piece = all(is_rowwise(reading.columns[key]) for key in reading.keys)
        waiting = [p for p in reading.plans if p.reader.per_sequence() or not self.keyed_by_piece]
        self.early = _part(reading, [plan for plan in reading.plans if plan not in waiting])
        self.late = _part(reading, waiting)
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
                Survey.of(frame if self.keyed_by_piece else frame.clear(), self.early), rows
            )

    def merge(self, parcels: Sequence[Parcel]) -> Parcel:
        """Pool parcels, which come in the order of their rows."""
        if len(parcels) == 1:
            return parcels[0]
        surveys = (parcel.survey(self.early) for parcel in parcels)
        survey = Survey.merged(surveys, self.early.key_schema, self.early.plans)
        return Parcel(survey, pl.concat(parcel.frame for parcel in parcels))

    def arms(self, parcel: Parcel) -> pl.DataFrame:
        return parcel.keys.select(*self.by, *self.arm).unique()

    def buckets(self, arms: Sequence[pl.DataFrame], wanted: int) -> int:
        """Keep groups together if one lacks an arm: its rows of the result need the others'."""
        pairs = pl.concat(arms).unique()
        complete = pairs.n_unique(self.by) * pairs.n_unique(self.arm) == pairs.height
        return wanted if complete else 1

    def split(self, parcel: Parcel, position: int, buckets: int) -> list[tuple[int, int, Parcel]]:
        """Cut a parcel by `by` group, as `(bucket, position, part)`."""
        survey, frame = parcel.survey(self.early), parcel.frame
        of_group = _bucket_of(parcel.keys.select(self.by), buckets)
        of_row = np.zeros(0, np.int64)
        if self.columns:
            keys = (self.early.columns[key] for key in self.early.keys[: len(self.by)])
            named = dict(zip(self.by, keys, strict=True))
            of_row = _bucket_of(frame.with_columns(**named).select(self.by), buckets)
        parts = []
        for bucket in np.unique(of_group).tolist():
            rows = frame.filter(of_row == bucket) if self.columns else frame
            part = Parcel(survey.take(np.flatnonzero(of_group == bucket)), rows)
            parts.append((bucket, position, part))
        return parts

    def finish(self, parcel: Parcel) -> pl.DataFrame:
        survey = parcel.survey(self.early)
        if self.late.plans or not self.keyed_by_piece:
            late = Survey.of(parcel.frame, self.late)
            survey = Survey(late.keys, late.rows, survey.ledgers | late.ledgers)
        return self.work.finish(survey, parcel.frame.lazy())

    def finish_buckets(
        self, buckets: Iterable[tuple[int, list[tuple[int, int, Parcel]]]]
    ) -> list[pl.DataFrame]:
        in_order = ([parcel for *_, parcel in sorted(parts)] for _, parts in buckets)
        return [self.finish(self.merge(parcels)) for parcels in in_order]


def _part(reading: Reading, plans: list[Plan]) -> Reading:
    """Narrow a reading to some of its plans."""
    used = {*reading.keys, *(key for plan in plans for key in plan.rows.columns)}
    part = copy(reading)
    part.plans = plans
    part.columns = {key: column for key, column in reading.columns.items() if key in used}
    return part


def _bucket_of(keys: pl.DataFrame, buckets: int) -> Array:
    """Hash what is the same in every process, as a Categorical's codes, however nested, are not."""
    plain: list[Any] = [key for key in keys if not key.dtype.is_nested()]
    if not plain or not keys.height:
        return np.zeros(keys.height, np.int64)
    values = pl.DataFrame(plain).cast({pl.selectors.categorical(): pl.String})
    return (values.hash_rows() % buckets).to_numpy()
