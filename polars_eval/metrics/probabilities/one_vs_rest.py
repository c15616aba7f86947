"""Turn scores of one class against the rest into a score of a whole belief."""

from collections.abc import Iterator, Sequence
from typing import Literal, TypeAlias

import numpy as np

from polars_eval.expressions.catalogue import Basis
from polars_eval.inputs.classes import ClassRows
from polars_eval.inputs.rows import Term, row_weights
from polars_eval.metrics.labels.counts import ClassGroups, over_classes
from polars_eval.metrics.probabilities.losses import is_positive, ranked_by_class, scored_truth
from polars_eval.support import options
from polars_eval.support.types import Array
from polars_eval.tallies.dense import ClassCounts
from polars_eval.tallies.groups import ratio
from polars_eval.tallies.table import Table

ClassAverage: TypeAlias = Literal["macro", "weighted"]


def check_average(average: ClassAverage) -> None:
    options.one_of("average", average, ("macro", "weighted"))


def ranks_one_class(rows: ClassRows) -> bool:
    """Say whether options and types show a positive class, as a belief over 0 and 1 has."""
    return not rows.scores_every_class or (
        rows.vocabulary.closed and set(rows.vocabulary.codes) == {0, 1}
    )


def class_weights(groups: ClassGroups) -> Array:
    """Give the scored weight of each true class, with a column for each entry of the belief."""
    terms = Term(scored_truth), Term(scored_truth), Term(row_weights, ("scored",))
    return np.asarray(groups[ClassCounts(terms)][:, 1:, 0])


def ranked_against_rest(groups: ClassGroups) -> Iterator[Table]:
    """For each class of a belief, give `(its probability, it is the truth)`, sorted."""
    for code, table in enumerate(ranked_by_class(groups), 1):
        stated, truth = table.columns
        yield table._replace(columns=(stated, truth == code))


def class_mean(groups: ClassGroups, scores: Sequence[Array], average: ClassAverage) -> Array:
    """Average a score per class over the classes in each group's truth."""
    support = class_weights(groups)
    if len(scores) == 2 and set(groups.vocabulary.codes) == {0, 1}:  # A List's rows show this.
        return scores[1]
    weights = support if average == "weighted" else (support > 0).astype(float)
    total = np.zeros(groups.size)
    for position, score in enumerate(scores):
        total += np.where(weights[:, position] > 0, score * weights[:, position], 0)
    return ratio(total, over_classes(weights))


def ranked_classes(groups: ClassGroups, _options: object) -> Array:
    if not ranks_one_class(groups.rows):
        return class_weights(groups)
    return np.column_stack([groups.total(is_positive), groups.total(_is_negative)])


def _is_negative(rows: ClassRows) -> Array:
    return ~rows.is_positive()


RANKED_CLASSES = Basis("count", ranked_classes)
