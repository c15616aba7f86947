"""Proper scores of probabilities."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from polars_eval.expressions.catalogue import NON_NEGATIVE, PROBABILITIES
from polars_eval.expressions.declare import metric
from polars_eval.inputs.classes import Classes, ClassRows
from polars_eval.inputs.rows import Definition, Term
from polars_eval.metrics.labels.counts import ClassGroups
from polars_eval.support import limits, options
from polars_eval.support.types import Array, Column, Label
from polars_eval.tallies.table import Table

EPSILON = 1e-12


def probability(rows: ClassRows) -> Array:
    return rows.probability


def is_positive(rows: ClassRows) -> Array:
    return rows.is_positive()


def scored_truth(rows: ClassRows) -> Array:
    return rows.scored_truth


def class_probabilities(rows: ClassRows) -> Array:
    return rows.class_probabilities()


def class_probability(rows: ClassRows, position: int) -> Array:
    return rows.class_probabilities(position)


def ranked_by_class(groups: ClassGroups) -> Iterator[Table]:
    """For each class of a belief, give `(its probability, the truth's code)`, sorted."""
    known = groups.rows.vocabulary.width
    if known is not None and known <= limits.SORTED_CLASSES:
        for position in range(known):
            yield groups.ranked(Term(class_probability, (position,)), scored_truth)
        return
    table = groups.kept(class_probabilities, scored_truth)
    matrix, truth = table.columns
    for column in matrix.T:
        yield table._replace(columns=(column, truth)).sort()


def surprise(rows: ClassRows, eps: float) -> Array:
    if rows.scores_every_class:
        chance = np.maximum(rows.beliefs.of_truth, eps)
    else:
        chance = ~rows.is_positive() - rows.probability
        np.maximum(np.abs(chance, out=chance), eps, out=chance)
    return np.asarray(np.subtract(0, np.log(chance, out=chance), out=chance))


def squared_distance(rows: ClassRows) -> Array:
    if rows.scores_every_class:
        return rows.beliefs.squared_distance
    error: Array = rows.probability - rows.is_positive()
    return np.square(error, out=error)


@metric("probabilities", PROBABILITIES, "lower", NON_NEGATIVE, streams=True)
def log_loss(
    prediction: Column,
    *,
    truth: Column,
    eps: float = EPSILON,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> Definition:
    """The mean of -ln max(probability of the truth, eps).

    Rows with a null prediction are skipped. Null where none is left.

    Parameters
    ----------
    prediction
        Probabilities of the positive class, or beliefs.
    eps
        The floor on a probability. scikit-learn uses the float type's precision, about 2e-16.
    classes
        The classes, in the order of a belief's entries.
    positive
        Score this class against the rest.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 0], "p": [0.5, 0.5]})
    >>> df.select(pl.col("p").eval.log_loss("y")).item()
    0.693...
    """
    options.share("eps", eps, ends=False)
    return Classes(prediction, truth, weight, classes, positive).mean(surprise, eps)


@metric("probabilities", PROBABILITIES, "lower", (0.0, 2.0), streams=True)
def brier(
    prediction: Column,
    *,
    truth: Column,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> Definition:
    """The mean squared distance between the probabilities and the truth (Brier, 1950).

    For a belief the squares are summed over classes, so it runs to 2. For one probability it is
    (p - y)², which runs to 1. Nulls and options are those of `log_loss`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 0], "p": [0.75, 0.25]})
    >>> df.select(pl.col("p").eval.brier("y")).item()
    0.0625
    """
    return Classes(prediction, truth, weight, classes, positive).mean(squared_distance)
