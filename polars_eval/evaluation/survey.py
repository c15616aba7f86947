"""One pass over a frame, leaving the tallies of each group."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from polars_eval.core import buffers
from polars_eval.core.groups import Reader
from polars_eval.core.ledger import BATCH_ROWS, Ledger, Terms
from polars_eval.core.plan import Plan
from polars_eval.core.threads import parallel_map
from polars_eval.core.types import Array
from polars_eval.evaluation.keys import KeyIndex, KeyRuns, key_runs
from polars_eval.evaluation.requests import Reading


@dataclass
class Survey:
    """Each group's keys, in sorted order, and its tallies. It pickles, and it merges."""

    keys: pl.DataFrame
    rows: Array
    """The number of rows in each group, scored or not."""
    ledgers: dict[Reader[Any], Ledger]

    @classmethod
    def of(cls, frame: pl.DataFrame | pl.LazyFrame, reading: Reading) -> "Survey":
        """Read a frame batch by batch. Memory follows the groups, unless a metric holds rows."""
        tallying = _Tallying(reading.key_schema, reading.plans)

        def read(batch: pl.DataFrame) -> tuple[KeyRuns, list[Terms]]:
            columns = batch.to_dict()
            terms = [ledger.read(columns) for ledger in tallying.ledgers.values()]
            return key_runs([columns[key] for key in reading.keys], batch.height), terms

        for keys, terms in parallel_map(read, _batches(frame, reading)):
            runs = tallying.index.runs(keys)
            tallying.count(runs.slots, np.diff(runs.offsets))
            for ledger, its_terms in zip(tallying.ledgers.values(), terms, strict=True):
                ledger.add(its_terms, runs, tallying.index.groups)
        return tallying.settled()

    @classmethod
    def merged(
        cls, surveys: Iterable["Survey"], keys: pl.Schema, plans: Sequence[Plan]
    ) -> "Survey":
        """Pool surveys of the same plans, by all of their keys or by some of them."""
        tallying = _Tallying(keys, plans)
        for survey in surveys:
            if not len(survey.rows):
                continue
            columns = [survey.keys[name] for name in keys]
            slots = tallying.index.runs(key_runs(columns, len(survey.rows))).of_rows
            tallying.count(slots, survey.rows)
            for reader, ledger in tallying.ledgers.items():
                ledger.merge(survey.ledgers[reader], slots, tallying.index.groups)
        return tallying.settled()

    def regroup(self, keys: Sequence[str], plans: Sequence[Plan]) -> "Survey":
        """Pool the groups by some of their keys."""
        return self.merged([self], self.keys.select(keys).schema, plans)

    def take(self, groups: Array) -> "Survey":
        """Pick some groups by position."""
        ledgers = {reader: ledger.take(groups) for reader, ledger in self.ledgers.items()}
        return Survey(
            self.keys[groups] if self.keys.width else self.keys, self.rows[groups], ledgers
        )

    def scores(self, plans: Sequence[Plan]) -> list[pl.Series]:
        """Finish each plan, giving a value per group."""
        finished: dict[Plan, pl.Series] = {}
        for reader, its_plans in _by_reader(plans).items():
            finished.update(zip(its_plans, self.ledgers[reader].finish(its_plans), strict=True))
        return [finished[plan] for plan in plans]


def _by_reader(plans: Iterable[Plan]) -> dict[Reader[Any], list[Plan]]:
    grouped: dict[Reader[Any], list[Plan]] = {}
    for plan in plans:
        grouped.setdefault(plan.reader, []).append(plan)
    return grouped


class _Tallying:
    """A survey that is still being added to."""

    def __init__(self, keys: pl.Schema, plans: Sequence[Plan]) -> None:
        self.index = KeyIndex(keys)
        self.ledgers = {reader: Ledger(shared) for reader, shared in _by_reader(plans).items()}
        self._rows = np.zeros(1, np.int64)

    def count(self, slots: Array, rows: Array) -> None:
        if self.index.groups > len(self._rows):
            self._rows = np.append(self._rows, np.zeros(self.index.groups, np.int64))
        np.add.at(self._rows, slots, rows)

    def settled(self) -> Survey:
        keys, order = self.index.sorted()
        for ledger in self.ledgers.values():
            ledger.settle(order)
        return Survey(keys, self._rows[order], self.ledgers)


def _batches(frame: pl.DataFrame | pl.LazyFrame, reading: Reading) -> Iterator[pl.DataFrame]:
    """Give the columns in batches of a good size, however the source is chunked."""
    query = reading.select(frame.lazy())
    plain = all(column.meta.is_column() for column in reading.columns.values())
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
