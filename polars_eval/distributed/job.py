"""What workers do: tally a piece, merge, split by group, and finish."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from polars_eval.distributed.pieces import Piece, naming
from polars_eval.expressions.inspection import columns_read
from polars_eval.scoring.columns import planned
from polars_eval.scoring.frames import FrameMethod
from polars_eval.scoring.spec import sharing_inputs
from polars_eval.scoring.tallies import Tallies
from polars_eval.support.types import Array
from polars_eval.tallies.store import TallyStore


@dataclass(frozen=True)
class Parcel:
    """What travels between workers: tallies, and the columns that they cannot stand in for."""

    tallies: Tallies
    frame: pl.DataFrame

    def __sizeof__(self) -> int:
        """Let Dask know what it costs to move or to keep."""
        frames = self.tallies.keys.estimated_size() + self.frame.estimated_size()
        return int(frames + 8 * self.tallies.sizes().sum() + self.tallies.rows.nbytes)


class Job:
    """One call's work, divided into what each piece can tally and what needs a group's rows."""

    def __init__(
        self,
        method: FrameMethod,
        scan: Callable[[Piece], pl.LazyFrame],
        schema: pl.Schema,
        by: Sequence[str],
        arm: Sequence[str] = (),
    ) -> None:
        self.method, self.scan, self.by, self.arm = method, scan, list(by), list(arm)
        spec = method.spec
        self.keyed_by_piece = spec.has_rowwise_keys
        self.early = spec.rowwise() if self.keyed_by_piece else spec.of_plans([])
        self.late = spec.of_plans([plan for plan in spec.plans if plan not in self.early.plans])
        self.columns: list[str] = []
        if method.untallied or self.late.plans or not self.keyed_by_piece:
            exprs = [
                e for each in method.untallied for e in (each.expr, each.where) if e is not None
            ]
            exprs = [output for expr in exprs for output in planned(schema, expr)]
            read = columns_read([*exprs, *self.late.columns.values()])
            self.columns = schema.names() if read is None else read or schema.names()[:1]

    @property
    def divides(self) -> bool:
        """Whether `by` groups can be finished apart from each other."""
        return bool(self.by) and self.keyed_by_piece

    def read(self, piece: Piece) -> Parcel:
        with naming(piece.path):
            frame = self.scan(piece)
            rows = frame.select(self.columns).collect() if self.columns else pl.DataFrame()
            tallies = Tallies.of(frame if self.keyed_by_piece else frame.clear(), self.early)
        return Parcel(tallies, rows)

    def merge(self, parcels: Sequence[Parcel]) -> Parcel:
        """Pool parcels, which come in the order of their rows."""
        if len(parcels) == 1:
            return parcels[0]
        parts = (parcel.tallies for parcel in parcels)
        tallies = Tallies.merged(parts, self.early.key_schema, self.early.plans)
        return Parcel(tallies, pl.concat(parcel.frame for parcel in parcels))

    def classes(self, parcel: Parcel) -> Tallies:
        """Give a parcel's tallies of no groups, which still know the classes that it met."""
        return parcel.tallies.take(np.zeros(0, np.int64))

    def confirm(self, classes: Sequence[Tallies]) -> None:
        """Refuse slips in labels, which no one bucket could tell from a quiet group."""
        for plans in sharing_inputs(self.early.plans):
            store = TallyStore(plans)
            for part in classes:
                store.merge(part.stores[plans[0].inputs], np.zeros(0, np.uint32), 0)
            store.confirm()

    def arms(self, parcel: Parcel) -> pl.DataFrame:
        return parcel.tallies.keys.select(*self.by, *self.arm).unique()

    def buckets(self, arms: Sequence[pl.DataFrame], wanted: int) -> int:
        """Keep groups together if one lacks an arm: its rows of the result need the others'."""
        pairs = pl.concat(arms).unique()
        complete = pairs.n_unique(self.by) * pairs.n_unique(self.arm) == pairs.height
        return wanted if complete else 1

    def split(self, parcel: Parcel, position: int, buckets: int) -> list[tuple[int, int, Parcel]]:
        """Cut a parcel by `by` group, as `(bucket, position, part)`."""
        tallies, frame = parcel.tallies, parcel.frame
        of_group = _bucket_of(tallies.keys.select(self.by), buckets)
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
        tallies = parcel.tallies
        if self.late.plans or not self.keyed_by_piece:
            late = Tallies.of(parcel.frame, self.late)
            tallies = replace(late, stores=tallies.stores | late.stores)
        return self.method.finish(
            tallies if self.divides else tallies.confirmed(), parcel.frame.lazy()
        )

    def finish_buckets(
        self, buckets: Iterable[tuple[int, list[tuple[int, int, Parcel]]]]
    ) -> list[pl.DataFrame]:
        in_order = ([parcel for *_, parcel in sorted(parts)] for _, parts in buckets)
        return [self.finish(self.merge(parcels)) for parcels in in_order]


def _bucket_of(keys: pl.DataFrame, buckets: int) -> Array:
    """Hash what is the same in every process, as a Categorical's codes, however nested, are not."""
    plain: list[Any] = [key for key in keys if not key.dtype.is_nested()]
    if not plain or not keys.height:
        return np.zeros(keys.height, np.int64)
    values = pl.DataFrame(plain).cast({pl.selectors.categorical(): pl.String})
    return (values.hash_rows() % buckets).to_numpy()
