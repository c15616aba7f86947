"""The bundle for choosing among classifiers, and their information criteria."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import get_args

import numpy as np

from polars_eval.expressions.catalogue import COUNTS, LABELS, METRICS, PROBABILITIES, Basis, scales
from polars_eval.expressions.declare import metric
from polars_eval.inputs.classes import Classes
from polars_eval.inputs.rows import Definition
from polars_eval.metrics.bundles.states import from_probabilities
from polars_eval.metrics.complexity import criteria
from polars_eval.metrics.complexity.criteria import CRITERIA, Criterion
from polars_eval.metrics.labels import accuracy, counts
from polars_eval.metrics.labels.averaging import Average, averaged, default_average
from polars_eval.metrics.labels.counts import ClassGroups, Counts
from polars_eval.metrics.labels.precision_recall import fbeta_of, precision_of, recall_of
from polars_eval.metrics.probabilities.losses import EPSILON, surprise
from polars_eval.metrics.probabilities.one_vs_rest import ranked_classes
from polars_eval.metrics.ranking.auc import roc_auc_of
from polars_eval.support import options
from polars_eval.support.types import Array, Column, Label
from polars_eval.tallies.groups import Field


@dataclass(frozen=True)
class _ClassesWithParameters(Classes):
    reads: tuple[Column, ...] = ()
    """The column of `n_params`, which keeps these inputs apart from those that lack it."""


def _with_parameters(inputs: Classes, n_params: int | Column | None) -> Classes:
    reads = () if n_params is None else criteria.parameter_columns(n_params)
    given = {each.name: getattr(inputs, each.name) for each in fields(inputs) if each.init}
    return _ClassesWithParameters(**given, reads=reads) if reads else inputs


def _criterion(
    groups: ClassGroups, criterion: str, n_params: int | Column | None, eps: float
) -> Array:
    if n_params is None:
        return groups.undefined()
    n, k = groups.count(), criteria.parameter_count(groups, n_params)
    return criteria.penalise(criterion, 2 * n * groups.mean(surprise, eps), n, k)


def _label_score(
    groups: ClassGroups, score: Callable[[Counts], Array], average: Average | None
) -> Array:
    average = average or default_average(groups.rows)
    if average is None:
        return _by_length_of_belief(groups, score)
    return averaged(groups, score, average)


def _by_length_of_belief(groups: ClassGroups, score: Callable[[Counts], Array]) -> Array:
    """Score class 1 where beliefs have two entries, and average the classes otherwise.

    A group with no belief is always averaged, since only other groups could give it a length.
    """
    macro, has_belief = averaged(groups, score, "macro"), groups.count() > 0
    if len(groups.vocabulary) != 2:
        return macro
    return np.where(has_belief, score(counts.class_counts(groups))[:, 1], macro)


def _ranked_if_any(groups: ClassGroups, given: object) -> Array:
    is_ranked = groups.rows.kind != "label"
    return ranked_classes(groups, given) if is_ranked else np.zeros((groups.size, 1))


def _figures(
    groups: ClassGroups, n_params: int | Column | None, average: Average | None, eps: float
) -> dict[str, Field]:
    # These come first so that a label that is not binary meets their error, which names the fix.
    scores = {"precision": precision_of, "recall": recall_of, "f1": fbeta_of}
    label_scores = {name: _label_score(groups, score, average) for name, score in scores.items()}
    return {
        **groups.counts(),
        "accuracy": accuracy.accuracy_of(groups),
        **label_scores,
        "mcc": accuracy.mcc_of(groups),
        "log_loss": from_probabilities(groups, lambda: groups.mean(surprise, eps)),
        "roc_auc": from_probabilities(groups, lambda: roc_auc_of(groups)),
        **{
            name: from_probabilities(groups, partial(_criterion, groups, name, n_params, eps))
            for name in CRITERIA
        },
    }


@metric("model selection", PROBABILITIES, "lower", streams=True)
def classification_ic(
    prediction: Column,
    *,
    truth: Column,
    n_params: int | Column,
    criterion: Criterion = "bic",
    eps: float = EPSILON,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> Definition:
    """An information criterion of a classifier, chosen by name.

    It adds the penalty of `information_criterion` to L = 2 x the summed log loss, with weights
    rescaled to a mean of 1. Nulls and other options are those of that and of `log_loss`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 0], "p": [0.5, 0.5]})
    >>> df.select(pl.col("p").eval.classification_ic("y", n_params=1, criterion="aic")).item()
    4.772...
    """
    criteria.check_criterion(criterion)
    criteria.parameter_columns(n_params)
    options.share("eps", eps, ends=False)
    inputs = _with_parameters(Classes(prediction, truth, weight, classes, positive), n_params)
    return inputs.define(_criterion, criterion, n_params, eps)


@metric(
    "bundles",
    LABELS,
    needs_order=True,
    fields={
        **COUNTS,
        **scales("accuracy", "precision", "recall", "f1", "mcc", "log_loss"),
        "roc_auc": METRICS["roc_auc"].scale._replace(basis=Basis("count", _ranked_if_any)),
        **scales(*CRITERIA),
    },
)
def classification_metrics(
    prediction: Column,
    *,
    truth: Column,
    n_params: int | Column | None = None,
    average: Average | None = None,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    reported: Column | None = None,
    abstain: Label | None = None,
    threshold: float = 0.5,
    eps: float = EPSILON,
    weight: Column | None = None,
) -> Definition:
    """The usual figures for a classifier, binary or multiclass, from one pass, as a Struct.

    The fields are `n`, `n_missing`, `accuracy`, `precision`, `recall`, `f1`, `mcc`, `log_loss`,
    `roc_auc`, `aic`, `aicc`, `bic`, `hqc` and `mdl`. Those from `log_loss` on are null if the
    predictions are labels.

    Parameters
    ----------
    n_params
        The number of fitted parameters, as in `classification_ic`. Without it, criteria are null.
    average
        For precision, recall and F1. The default is `"binary"` for one probability, with
        `positive=`, or where `classes=` or a belief has just the classes 0 and 1. It is `"macro"`
        for other classes and for text. Integer labels without `classes=` are binary, and any
        value but 0 and 1 is refused: pass `average="macro"` or `classes=`.
    reported
        The labels that the model gave, which the label figures then use, as in `state_metrics`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [0.9, 0.9, 0.8, 0.1]})
    >>> figures = df.eval.score(pl.col("p").eval.classification_metrics("y", n_params=2))
    >>> figures.select("accuracy", "f1", "roc_auc", "aic").row(0)
    (0.75, 0.8, 0.625, 9.472...)
    """
    if average is not None:
        options.one_of("average", average, get_args(Average))
    options.share("eps", eps, ends=False)
    inputs = Classes(prediction, truth, weight, classes, positive, abstain, threshold, reported)
    return _with_parameters(inputs, n_params).define(_figures, n_params, average, eps)
