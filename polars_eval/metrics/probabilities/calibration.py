"""Whether a stated probability is the frequency with which things happen."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from polars_eval import kernels
from polars_eval.expressions.catalogue import PROBABILITIES, UNIT, Basis
from polars_eval.expressions.declare import metric
from polars_eval.inputs.classes import Classes, ClassRows
from polars_eval.inputs.rows import Definition, Term, row_weights, weighted
from polars_eval.metrics.labels.counts import ClassGroups, over_classes
from polars_eval.metrics.probabilities.losses import (
    class_probabilities,
    is_positive,
    probability,
    ranked_by_class,
)
from polars_eval.support import options
from polars_eval.support.types import Array, Column, Label
from polars_eval.tallies.dense import Histogram
from polars_eval.tallies.groups import ratio
from polars_eval.tallies.table import Table

Strategy = Literal["uniform", "quantile"]
Norm = Literal["l1", "l2", "max"]
RowTerm = Callable[[ClassRows], Array]


def confidence(rows: ClassRows) -> Array:
    return rows.confidence


def top_label_is_right(rows: ClassRows) -> Array:
    if rows.scores_every_class:
        return np.asarray(rows.beliefs.likeliest == rows.scored_truth)
    return np.asarray(rows.reaches_threshold == rows.is_positive())


def one_hot_truth(rows: ClassRows) -> Array:
    return np.asarray(rows.scored_truth[:, None] == np.arange(1, rows.width + 1))


def _bin(rows: ClassRows, stated: RowTerm, bins: int) -> Array:
    values = rows[Term(stated)]
    assigned = np.empty(values.shape, np.min_scalar_type(bins))
    edges = rows.in_own_type(np.arange(bins + 1) / bins)
    kernels.beliefs.assign_bins(values.ravel(), edges, assigned.reshape(-1))
    return assigned


def _gap(rows: ClassRows, stated: RowTerm, happened: RowTerm) -> Array:
    return np.asarray(rows[Term(happened)] - rows[Term(stated)])


def binned(groups: ClassGroups, stated: RowTerm, bins: int, term: Term | None = None) -> Array:
    """Sum a weighted term, or the weights, as `[group, class, equal-width bin of stated]`.

    The middle axis has length 1 unless `stated` gives a probability for each class.
    """
    values = Term(row_weights, ("scored",)) if term is None else Term(weighted, (term, "scored"))
    per_class = groups.rows[Term(stated)].ndim == 2
    return np.asarray(groups[Histogram((Term(_bin, (stated, bins)), values), bins, per_class)])


def _combined(gaps: Array, weights: Callable[[], Array], total: Array, norm: Norm) -> Array:
    """Turn each bin's summed gap into one error per group, the mean over any classes."""
    if norm == "l1":
        errors = np.abs(gaps) @ np.ones(gaps.shape[2]) / total[:, None]
    else:
        mean_gaps = np.nan_to_num(ratio(np.abs(gaps), weights()))
        squares = (mean_gaps * np.abs(gaps)).sum(axis=2) / total[:, None]
        errors = np.sqrt(squares) if norm == "l2" else mean_gaps.max(axis=2)
    return np.where(total > 0, over_classes(errors) / errors.shape[1], np.nan)


def _uniform(
    groups: ClassGroups, stated: RowTerm, happened: RowTerm, bins: int, norm: Norm
) -> Array:
    gaps = binned(groups, stated, bins, Term(_gap, (stated, happened)))
    return _combined(gaps, lambda: binned(groups, stated, bins), groups.weight(), norm)


def _quantile(table: Table, happened: Array, bins: int, norm: Norm) -> Array:
    edges = table.edges(bins)
    gaps = table.binned(edges, happened - table.columns[0])[:, None]
    ones = np.ones(len(happened))
    return _combined(gaps, lambda: table.binned(edges, ones)[:, None], table.total(), norm)


def _error(
    groups: ClassGroups,
    stated: RowTerm,
    happened: RowTerm,
    bins: int,
    strategy: Strategy,
    norm: Norm,
) -> Array:
    if strategy == "uniform":
        return _uniform(groups, stated, happened, bins, norm)
    table = groups.ranked(stated, happened)
    return _quantile(table, table.columns[1], bins, norm)


def top_label_error(
    groups: ClassGroups, bins: int, strategy: Strategy = "uniform", norm: Norm = "l1"
) -> Array:
    return _error(groups, confidence, top_label_is_right, bins, strategy, norm)


def classwise_error(
    groups: ClassGroups, bins: int, strategy: Strategy = "uniform", norm: Norm = "l1"
) -> Array:
    if not groups.rows.scores_every_class:
        return _error(groups, probability, is_positive, bins, strategy, norm)
    if strategy == "uniform":
        return _uniform(groups, class_probabilities, one_hot_truth, bins, norm)
    errors = [
        _quantile(table, table.columns[1] == code, bins, norm)
        for code, table in enumerate(ranked_by_class(groups), 1)
    ]
    return np.mean(errors, axis=0) if errors else groups.undefined()


def _check(bins: int, strategy: Strategy, norm: Norm) -> None:
    options.bins(bins)
    options.one_of("strategy", strategy, ("uniform", "quantile"))
    options.one_of("norm", norm, ("l1", "l2", "max"))


@metric("probabilities", PROBABILITIES, "lower", UNIT, basis=Basis("distance"))
def calibration_error(
    prediction: Column,
    *,
    truth: Column,
    bins: int = 10,
    strategy: Strategy = "uniform",
    norm: Norm = "l1",
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    threshold: float = 0.5,
    weight: Column | None = None,
) -> Definition:
    """The gap between confidence in the top label and its accuracy (Guo et al., 2017).

    Rows are binned by confidence: a belief's maximum, or the probability of the predicted side. The
    error is the sum over bins of share x |accuracy - mean confidence|. It is biased upwards in
    small samples. Nulls and other options are those of `log_loss`.

    Parameters
    ----------
    bins
        The number of bins. Each includes its upper edge, and the first includes 0.
    strategy
        Bins of `"uniform"` width, or equally filled `"quantile"` bins, which need a sort.
    norm
        `"l1"` as above, `"l2"` for the root of the mean squared gap, or the `"max"` gap.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 0, 1, 1], "p": [0.75, 0.75, 0.25, 0.25]})
    >>> df.select(pl.col("p").eval.calibration_error("y")).item()
    0.5
    """
    _check(bins, strategy, norm)
    inputs = Classes(prediction, truth, weight, classes, positive, threshold=threshold)
    return inputs.define(top_label_error, bins, strategy, norm)


@metric("probabilities", PROBABILITIES, "lower", UNIT, basis=Basis("distance"))
def classwise_calibration_error(
    prediction: Column,
    *,
    truth: Column,
    bins: int = 10,
    strategy: Strategy = "uniform",
    norm: Norm = "l1",
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> Definition:
    """The gap between a class's probability and its frequency (Kull et al., 2019).

    It scores the positive class of a probability, or takes the mean over the classes of a belief,
    and so sees errors that cancel in the top label. Options are those of `calibration_error`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 1, 0, 0, 0, 0, 0], "p": [0.75] * 4 + [0.25] * 4})
    >>> df.select(pl.col("p").eval.classwise_calibration_error("y")).item()
    0.125
    """
    _check(bins, strategy, norm)
    return Classes(prediction, truth, weight, classes, positive).define(
        classwise_error, bins, strategy, norm
    )
