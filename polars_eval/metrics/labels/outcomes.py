"""Count what can happen to one class against the rest, when a model may abstain."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from polars_eval.inputs.classes import Classes, ClassRows
from polars_eval.inputs.rows import Definition
from polars_eval.metrics.labels import counts
from polars_eval.metrics.labels.counts import Among, Average, ClassGroups, over_classes
from polars_eval.support.types import Array


class Flags(NamedTuple):
    """Whether a class is true, and whether the model said it or another. Abstaining is neither."""

    true: Array
    said: Array
    denied: Array


Outcome: TypeAlias = Callable[[Flags], Array]
Count: TypeAlias = Callable[[Outcome], Array]
Score: TypeAlias = Callable[[Count], Array]

_CELLS = Flags(
    np.repeat([True, False], 3), np.tile([True, False, False], 2), np.tile([False, True, False], 2)
)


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


def _flagged(rows: ClassRows, outcome: Outcome) -> Array:
    return outcome(Flags(counts.truly_positive(rows), rows.said_positive, counts.denied(rows)))


def _class_cells(groups: ClassGroups) -> Array:
    """Give `[group, class, cell]`. No cell is a difference that rounding could keep from 0."""
    matrix = counts.confusion(groups)
    said, abstained = matrix[..., :-1], matrix[..., -1:]
    by_truth = said, said.sum(axis=2, keepdims=True) - said, np.broadcast_to(abstained, said.shape)
    own = np.eye(said.shape[1])
    cells = [np.einsum("gtc,tc->gc", each, side) for side in (own, 1 - own) for each in by_truth]
    return np.stack(cells, axis=2)


def scored(groups: ClassGroups, score: Score, average: Average, among: Among) -> Array:
    """Average a score over classes. A binary one tallies only the outcomes that it asks for."""
    if average == "binary":
        return score(lambda outcome: groups.total(_flagged, outcome, scope="labelled"))
    cells = _class_cells(groups)

    def count(outcome: Outcome) -> Array:
        return np.asarray(cells @ outcome(_CELLS).astype(float))

    if average != "micro":
        return counts.averaged(groups, lambda _: score(count), average, among)
    # A class that only other groups have would add true negatives.
    present = count(positives) + count(alarms) > 0
    return score(lambda outcome: over_classes(count(outcome) * present))


def define_scored(
    inputs: Classes, score: Score, average: Average = "binary", among: Among = "truth"
) -> Definition:
    counts.check_averaging(average, among)
    return inputs.define(scored, score, average, among)
