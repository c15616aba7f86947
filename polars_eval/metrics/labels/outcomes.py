"""Count what can happen to one class against the rest, when a model may abstain."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from polars_eval.inputs.classes import ClassRows
from polars_eval.inputs.rows import Term
from polars_eval.support.types import Array
from polars_eval.tallies.groups import Groups


class Flags(NamedTuple):
    """Whether a class is true, and whether the model said it or another. Abstaining is neither."""

    true: Array
    said: Array
    denied: Array


Outcome: TypeAlias = Callable[[Flags], Array]
Count: TypeAlias = Callable[[Outcome], Array]
Score: TypeAlias = Callable[[Count], Array]


def positives(row: Flags) -> Array:
    return row.true


def negatives(row: Flags) -> Array:
    return ~row.true


def alarms(row: Flags) -> Array:
    return row.said


def denials(row: Flags) -> Array:
    return row.denied


def hits(row: Flags) -> Array:
    return row.true & row.said


def misses(row: Flags) -> Array:
    return row.true & ~row.said


def false_alarms(row: Flags) -> Array:
    return ~row.true & row.said


def true_negatives(row: Flags) -> Array:
    return ~row.true & row.denied


def missed_by_denial(row: Flags) -> Array:
    return row.true & row.denied


def abstentions(row: Flags) -> Array:
    return ~(row.said | row.denied)


def right_answers(row: Flags) -> Array:
    return hits(row) | true_negatives(row)


def abstained_positives(row: Flags) -> Array:
    return row.true & abstentions(row)


def abstained_negatives(row: Flags) -> Array:
    return ~row.true & abstentions(row)


CELLS = (
    true_negatives, false_alarms, abstained_negatives,
    missed_by_denial, hits, abstained_positives,
)  # fmt: skip
"""The six outcomes that exclude each other, as a confusion matrix lists them row by row."""

EACH_CELL = Flags(
    np.repeat([False, True], 3), np.tile([False, True, False], 2), np.tile([True, False, False], 2)
)
"""One row that falls in each of the `CELLS`."""


def _denied(rows: ClassRows) -> Array:
    return ~rows.said_positive if rows.decided is None else rows.decided & ~rows.said_positive


def flagged(rows: ClassRows, outcome: Outcome) -> Array:
    """Flag the labelled rows that have an outcome. Both columns are checked, whichever it reads."""
    return outcome(Flags(rows.is_positive("labelled"), rows.said_positive, rows[Term(_denied)]))


def total(groups: Groups[ClassRows], outcome: Outcome) -> Array:
    """Count, or weigh, each group's rows that have an outcome."""
    return groups.total(flagged, outcome, scope="labelled")
