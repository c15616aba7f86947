"""Score one class against the rest, and average such scores over the classes."""

from collections.abc import Callable
from typing import Literal, TypeAlias, get_args

import numpy as np

from polars_eval.inputs import labels
from polars_eval.inputs.classes import Classes, ClassRows
from polars_eval.inputs.rows import Definition
from polars_eval.metrics.labels import outcomes
from polars_eval.metrics.labels.counts import (
    ClassGroups,
    Counts,
    class_counts,
    confusion,
    over_classes,
    positive_counts,
)
from polars_eval.metrics.labels.outcomes import EACH_CELL, Outcome, Score
from polars_eval.support import options
from polars_eval.support.types import Array
from polars_eval.tallies.groups import ratio

Average: TypeAlias = Literal["binary", "macro", "micro", "weighted"]
Among: TypeAlias = Literal["truth", "union"]


def default_average(rows: ClassRows) -> Average | None:
    """Choose from types and options. Give None for a List belief, whose length only rows show."""
    if rows.is_binary:
        return "binary"
    if rows.vocabulary.closed:
        return "binary" if set(rows.vocabulary.codes) <= {0, 1} else "macro"
    if rows.kind == "belief":
        return None
    columns = rows.inputs.truth, rows.label_column or rows.inputs.prediction
    has_text = any(labels.is_text(rows.column(column).dtype) for column in columns)
    return "macro" if has_text else "binary"  # The binary counts refuse any label but 0 and 1.


def averaged(
    groups: ClassGroups, score: Callable[[Counts], Array], average: Average, among: Among = "truth"
) -> Array:
    """Average a score of one class against the rest. A class with no value counts as 0."""
    if average == "binary":
        return score(positive_counts(groups))
    counts = class_counts(groups)
    if average == "micro":
        return score(Counts(*map(over_classes, counts)))
    present = counts.support if among == "truth" else counts.support + counts.predicted
    weights = counts.support if average == "weighted" else (present > 0).astype(float)
    scores = score(counts)
    # A class that only other groups have must not make this group's mean defined.
    defined = ~np.isnan(scores) & (counts.support + counts.predicted > 0)
    mean = ratio(over_classes(np.where(defined, scores, 0) * weights), over_classes(weights))
    return np.where(over_classes(defined.astype(float)) > 0, mean, np.nan)


def check_averaging(average: Average, among: Among) -> None:
    options.one_of("average", average, get_args(Average))
    options.one_of("among", among, get_args(Among))


def define_averaged(
    inputs: Classes, score: Callable[[Counts], Array], average: Average, among: Among
) -> Definition:
    check_averaging(average, among)
    return inputs.define(averaged, score, average, among)


def _class_cells(groups: ClassGroups) -> Array:
    """Give `[group, class, cell]`. No cell is a difference that rounding could keep from 0."""
    matrix = confusion(groups)
    said, declined = matrix[..., :-1], matrix[..., -1:]
    by_truth = said.sum(axis=2, keepdims=True) - said, said, np.broadcast_to(declined, said.shape)
    own = np.eye(said.shape[1])
    cells = [np.einsum("gtc,tc->gc", each, side) for side in (1 - own, own) for each in by_truth]
    return np.stack(cells, axis=2)


def scored(groups: ClassGroups, score: Score, average: Average, among: Among) -> Array:
    """Average a score over classes. A binary one tallies only the outcomes that it asks for."""
    if average == "binary":
        return score(lambda outcome: outcomes.total(groups, outcome))
    cells = _class_cells(groups)

    def count(outcome: Outcome) -> Array:
        return np.asarray(cells @ outcome(EACH_CELL).astype(float))

    if average != "micro":
        return averaged(groups, lambda _: score(count), average, among)
    # A class that only other groups have would add true negatives.
    present = count(outcomes.positives) + count(outcomes.alarms) > 0
    return score(lambda outcome: over_classes(count(outcome) * present))


def define_scored(
    inputs: Classes, score: Score, average: Average = "binary", among: Among = "truth"
) -> Definition:
    check_averaging(average, among)
    return inputs.define(scored, score, average, among)
