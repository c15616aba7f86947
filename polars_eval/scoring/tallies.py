"""One pass over a frame, leaving the tallies of each group."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_eval.inputs.rows import Inputs
from polars_eval.scoring.keys import KeyIndex, KeyRuns, key_runs
from polars_eval.scoring.requests import TallySpec
from polars_eval.support import buffers
from polars_eval.support.threads import parallel_map
from polars_eval.support.types import Array
from polars_eval.tallies.plan import Plan
from polars_eval.tallies.store import BATCH_ROWS, TallyStore, Terms


@dataclass
class Tallies:
    """Each group's keys, in sorted order, and its tallies. It pickles, and it merges."""

    keys: pl.DataFrame
    rows: Array
    """The number of rows in each group, scored or not."""
    stores: dict[Inputs, TallyStore]

    @classmethod
    def of(cls, frame: pl.DataFrame | pl.LazyFrame, spec: TallySpec) -> "Tallies":
        """Read a frame batch by batch. Memory follows the groups, unless a metric holds rows."""
        tallying = _Tallying(spec.key_schema, spec.plans)

        def read(batch: pl.DataFrame) -> tuple[KeyRuns, list[Terms]]:
            columns = batch.to_dict()
            terms = [store.read(columns) for store in tallying.stores.values()]
            return key_runs([columns[key] for key in spec.keys], batch.height), terms

        for keys, terms in parallel_map(read, _batches(frame, spec)):
            runs = tallying.index.runs(keys)
            tallying.count(runs.slots, np.diff(runs.offsets))
            for store, its_terms in zip(tallying.stores.values(), terms, strict=True):
                store.add(its_terms, runs, tallying.index.groups)
        return tallying.settled()

    @classmethod
    def merged(
        cls, parts: Iterable["Tallies"], keys: pl.Schema, plans: Sequence[Plan]
    ) -> "Tallies":
        """Pool surveys of the same plans, by all of their keys or by some of them."""
        tallying = _Tallying(keys, plans)
        for tallies in parts:
            if not len(tallies.rows):
                continue
            columns = [tallies.keys[name] for name in keys]
            slots = tallying.index.runs(key_runs(columns, len(tallies.rows))).of_rows
            tallying.count(slots, tallies.rows)
            for reader, store in tallying.stores.items():
                store.merge(tallies.stores[reader], slots, tallying.index.groups)
        return tallying.settled()

    def regroup(self, keys: Sequence[str], plans: Sequence[Plan]) -> "Tallies":
        """Pool the groups by some of their keys."""
        return self.merged([self], self.keys.select(keys).schema, plans)

    def take(self, groups: Array) -> "Tallies":
        """Pick some groups by position."""
        stores = {reader: store.take(groups) for reader, store in self.stores.items()}
        return Tallies(
            self.keys[groups] if self.keys.width else self.keys, self.rows[groups], stores
        )

    def scores(self, plans: Sequence[Plan]) -> list[pl.Series]:
        """Finish each plan, giving a value per group."""
        finished: dict[Plan, pl.Series] = {}
        for reader, its_plans in _by_reader(plans).items():
            finished.update(zip(its_plans, self.stores[reader].finish(its_plans), strict=True))
        return [finished[plan] for plan in plans]


def _by_reader(plans: Iterable[Plan]) -> dict[Inputs, list[Plan]]:
    grouped: dict[Inputs, list[Plan]] = {}
    for plan in plans:
        grouped.setdefault(plan.inputs, []).append(plan)
    return grouped


class _Tallying:
    """A survey that is still being added to."""

    def __init__(self, keys: pl.Schema, plans: Sequence[Plan]) -> None:
        self.index = KeyIndex(keys)
        self.stores = {reader: TallyStore(shared) for reader, shared in _by_reader(plans).items()}
        self._rows = np.zeros(1, np.int64)

    def count(self, slots: Array, rows: Array) -> None:
        if self.index.groups > len(self._rows):
            self._rows = np.append(self._rows, np.zeros(self.index.groups, np.int64))
        np.add.at(self._rows, slots, rows)

    def settled(self) -> Tallies:
        keys, order = self.index.sorted()
        for store in self.stores.values():
            store.settle(order)
        return Tallies(keys, self._rows[order], self.stores)


def _batches(frame: pl.DataFrame | pl.LazyFrame, spec: TallySpec) -> Iterator[pl.DataFrame]:
    """Give the columns in batches of a good size, however the source is chunked."""
    query = spec.select(frame.lazy())
    plain = all(column.meta.is_column() for column in spec.columns.values())
    if isinstance(frame, pl.DataFrame) and (plain or frame.height <= BATCH_ROWS):
        pieces: Iterable[pl.DataFrame] = [query.collect(engine="in-memory")]
    else:
        pieces = query.collect_batches(engine="streaming")
    waiting: list[pl.DataFrame] = []
    rows = 0
    for piece in pieces:
        waiting.append(piece)
        rows += piece.height
        if rows >= BATCH_ROWS // 4:
            yield from buffers.batches(pl.concat(waiting), BATCH_ROWS)
            waiting, rows = [], 0
    if rows:
        yield pl.concat(waiting)
