"""The states of some metrics' tallies, for many groups."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
import polars as pl

from polars_eval.inputs.rows import Term
from polars_eval.inputs.vocabulary import Vocabulary
from polars_eval.support.batches import group_blocks
from polars_eval.support.errors import Blame
from polars_eval.support.threads import parallel_map
from polars_eval.support.types import Array
from polars_eval.tallies.ordered import KeptRows
from polars_eval.tallies.plan import Plan
from polars_eval.tallies.tally import NO_RUNS, Runs, Tally, Values

Terms = Mapping[Term, Array]


def read_terms(
    plans: Sequence[Plan], columns: Mapping[str, pl.Series], vocabulary: Vocabulary | None = None
) -> Terms:
    """Check a batch, and compute every term that some plans with equal inputs need."""
    with Blame(plans[0].name):
        rows = plans[0].read(columns, vocabulary)
    terms: dict[Term, Array] = {}
    with np.errstate(all="ignore"):
        for plan in plans:
            with Blame(plan.name):
                terms |= {term: rows[term] for tally in plan.tallies for term in tally.terms}
    return terms


class TallyStore:
    """The tallies of plans with equal inputs, and the vocabulary that codes their classes.

    One thread adds rows and merges other stores. After `settle` nothing changes, and any thread
    can finish groups.
    """

    def __init__(self, plans: Sequence[Plan]) -> None:
        self.plans = plans
        self.vocabulary = plans[0].rows.vocabulary.fresh()
        self.states: dict[Tally, Any] = {tally: None for plan in plans for tally in plan.tallies}
        self.groups = 0

    def read(self, columns: Mapping[str, pl.Series]) -> Terms:
        return read_terms(self.plans, columns, self.vocabulary)

    def _grow(self, groups: int) -> None:
        self.groups, classes = groups, len(self.vocabulary)
        for plan in self.plans:
            with Blame(plan.name):
                for tally in plan.tallies:
                    self.states[tally] = tally.grow(self.states[tally], groups, classes)

    def add(self, terms: Terms, runs: Runs, groups: int) -> None:
        """Add a batch, given how many groups have been seen so far."""
        self._grow(groups)
        for tally, state in self.states.items():
            tally.add(state, runs, [terms[term] for term in tally.terms])

    def merge(self, other: "TallyStore", slots: Array, groups: int) -> None:
        """Add another store, whose groups have the given slots here. If unsettled, it is spent."""
        with Blame(self.plans[0].name):
            codes = self.vocabulary.merge(other.vocabulary)
        self._grow(groups)
        if other.groups:
            for tally, state in self.states.items():
                tally.merge(state, slots[: other.groups], other.states[tally], codes)

    def settle(self, order: Array) -> None:
        """End the adding, and put the groups in the given order."""
        self._grow(len(order))
        for tally, state in self.states.items():
            if isinstance(tally, KeptRows) and not state:  # Its columns still need their types.
                plan = next(plan for plan in self.plans if tally in plan.tallies)
                tally.add(state, NO_RUNS, [plan.rows[term] for term in tally.terms])
            self.states[tally] = tally.settle(state, order)

    def confirm(self) -> None:
        """Refuse options that fit none of the classes. The store must have seen a whole frame."""
        with Blame(self.plans[0].name):
            self.plans[0].rows.confirm(self.vocabulary)

    def take(self, groups: Array) -> "TallyStore":
        """Pick some groups of a settled store."""
        part = copy(self)
        part.states = {tally: tally.take(state, groups) for tally, state in self.states.items()}
        part.groups = len(groups)
        return part

    def sizes(self) -> Array:
        """Count the numbers kept for each settled group."""
        sizes = np.zeros(self.groups, np.int64)
        for tally, state in self.states.items():
            sizes += tally.sizes(state)
        return sizes

    def finish(self, plans: Sequence[Plan]) -> list[pl.Series]:
        """Give each plan's column, working through the settled groups in blocks."""

        def finish_block(block: slice) -> list[pl.Series]:
            values = Values(lambda tally: tally.take(self.states[tally], block))
            size = block.stop - block.start
            return [plan.finish(self.vocabulary, size, values.__getitem__) for plan in plans]

        parts = parallel_map(finish_block, group_blocks(self.sizes()))
        return [pl.concat(column) for column in zip(*parts, strict=True)]
