"""Match found events to true ones, and keep the outcomes in a form that can be resampled."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from polars_eval import kernels
from polars_eval.support.types import Array
from polars_eval.tallies.table import Table

Rule: TypeAlias = Literal["nearest", "earliest", "optimal"]
RULES = get_args(Rule)

HIT, MISS, FALSE_ALARM, EXPOSURE, UNKNOWN_EXPOSURE = range(5)
OUTCOMES = ("hit", "miss", "false_alarm")


class Events(NamedTuple):
    """Events sorted by key, then by time. Only those with equal keys can match."""

    keys: Array
    times: Array


class Matcher(NamedTuple):
    """A rule, and how many ticks before and after a true event its match may lie."""

    rule: Rule
    before: Any
    after: Any

    def partners(self, true: Events, found: Events) -> Array:
        """Give the position of each true event's match among the found ones, or -1."""
        if not (len(true.keys) and len(found.keys)):
            return np.full(len(true.keys), -1)
        spans = kernels.matching.shared_spans(true.keys, found.keys)
        match = getattr(kernels.matching, self.rule)
        return np.asarray(match(spans, true.times, found.times, self.before, self.after))


def outcome_table(hits: Table, totals: Sequence[Array]) -> Table:
    """Add to each group's hits a row for each other kind, from `MISS` on, weighted by its total.

    The last column is the kind. Repeating a unit then multiplies its hits and totals alike.
    """
    weights = np.column_stack(totals).ravel()
    places = np.repeat(hits.offsets[1:], len(totals))
    kinds = np.tile(np.arange(MISS, MISS + len(totals), dtype=np.uint8), hits.groups)
    columns = [np.insert(column, places, 0) for column in hits.columns]
    columns.append(np.insert(np.full(hits.offsets[-1], HIT, np.uint8), places, kinds))
    repeats = np.ones(hits.offsets[-1]) if hits.weights is None else hits.weights
    weights = np.insert(repeats, places, weights)
    offsets = hits.offsets + len(totals) * np.arange(hits.groups + 1)
    return Table(offsets, tuple(columns), weights).filter(weights > 0)


def total_of(outcomes: Table, kind: int) -> Array:
    return outcomes.total(outcomes.columns[-1] == kind)


def hits_of(outcomes: Table) -> Table:
    return outcomes.filter(outcomes.columns[-1] == HIT)
