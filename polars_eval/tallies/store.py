"""The tallies that one reader's metrics keep during one run of a query."""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from polars_eval.inputs.rows import Rows, Term
from polars_eval.inputs.vocabulary import Vocabulary
from polars_eval.support.buffers import offsets_of
from polars_eval.support.errors import Blame
from polars_eval.support.threads import parallel_map
from polars_eval.support.types import Array
from polars_eval.tallies.dense import Runs, Tally
from polars_eval.tallies.ordered import KeptRows
from polars_eval.tallies.plan import NO_RUNS, Plan

BATCH_ROWS = 1 << 18
"""Large enough to hide Python's overhead, small enough for the processor's caches."""

Terms = Mapping[Term, Array]


def blocks(sizes: Array) -> Iterator[slice]:
    """Cut groups into consecutive blocks whose sizes sum to about a batch."""
    if sizes.sum() <= BATCH_ROWS:
        return iter([slice(0, len(sizes))])
    filled = offsets_of(sizes)[:-1] // BATCH_ROWS
    cuts = np.flatnonzero(filled[1:] != filled[:-1]) + 1
    return (slice(*bounds) for bounds in pairwise([0, *cuts.tolist(), len(sizes)]))


class TallyStore:
    """Rows are `read` on any thread and `add`ed on one; after `settle`, groups can be finished."""

    def __init__(self, plans: Iterable[Plan], vocabulary: Vocabulary | None = None) -> None:
        self.metric_of: dict[Tally, str] = {}
        for plan in plans:
            self.blank = plan.rows
            for tally in plan.tallies:
                self.metric_of.setdefault(tally, plan.name)
        self.vocabulary = self.blank.vocabulary.fresh() if vocabulary is None else vocabulary
        self.states: dict[Tally, Any] = {}
        self.groups = 0

    def rows(self, columns: Mapping[str, pl.Series]) -> Rows[Any]:
        blank = self.blank
        return type(blank)(blank.inputs, columns, blank.names, self.vocabulary)

    def _blame(self) -> Blame:
        """Name the first metric, for a fault that all of them share."""
        return Blame(next(iter(self.metric_of.values()), "score"))

    def read(self, columns: Mapping[str, pl.Series]) -> Terms:
        """Check a batch and compute every term that the tallies need."""
        with self._blame():
            rows, terms = self.rows(columns), {}
        with np.errstate(all="ignore"):
            for tally, metric in self.metric_of.items():
                with Blame(metric):
                    for term in tally.terms:
                        terms[term] = rows[term]
        return terms

    def _grow(self, groups: int) -> None:
        self.groups = groups
        classes = len(self.vocabulary)
        for tally, metric in self.metric_of.items():
            with Blame(metric):
                self.states[tally] = tally.grow(self.states.get(tally), groups, classes)

    def add(self, terms: Terms, runs: Runs, groups: int) -> None:
        """Add a batch, given how many groups have been seen so far."""
        self._grow(groups)

        def add_to(tally: Tally) -> None:
            tally.add(self.states[tally], runs, [terms[term] for term in tally.terms])

        # Shuffled rows miss the cache at each addition, which makes adding the slowest step.
        is_scattered = len(runs.slots) > BATCH_ROWS // 4
        list((parallel_map if is_scattered else map)(add_to, self.states))

    def merge(self, other: "TallyStore", slots: Array, groups: int) -> None:
        """Add a settled ledger, whose groups have the given slots here."""
        with self._blame():
            codes = self.vocabulary.merge(other.vocabulary)
        self._grow(groups)
        for tally, state in self.states.items():
            tally.merge(state, slots, other.states[tally], codes)

    def settle(self, order: Array) -> None:
        """End the adding, and put the groups in the given order."""
        self._grow(len(order))
        for tally, state in self.states.items():
            if isinstance(tally, KeptRows) and not state:
                tally.add(state, NO_RUNS, [self.blank[term] for term in tally.terms])
            self.states[tally] = tally.settle(state, order)

    def take(self, groups: Array) -> "TallyStore":
        """Pick some groups of a settled ledger."""
        part = copy(self)
        part.states = {tally: tally.take(state, groups) for tally, state in self.states.items()}
        part.groups = len(groups)
        return part

    def sizes(self) -> Array:
        """Count the numbers held for each settled group."""
        sizes = np.zeros(self.groups, np.int64)
        for tally, state in self.states.items():
            sizes += tally.sizes(state)
        return sizes

    def finish(self, plans: list[Plan]) -> list[pl.Series]:
        """Give each plan's column, working through the settled groups in blocks."""
        parts = parallel_map(lambda block: self.finish_block(plans, block), blocks(self.sizes()))
        return [pl.concat(column) for column in zip(*parts, strict=True)]

    def finish_block(self, plans: list[Plan], block: slice) -> list[pl.Series]:
        values: dict[Tally, Any] = {}

        def fetch(tally: Tally) -> Any:
            if tally not in values:
                values[tally] = tally.value(tally.take(self.states[tally], block))
            return values[tally]

        return [plan.finish(self.vocabulary, block.stop - block.start, fetch) for plan in plans]
