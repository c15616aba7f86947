"""Label metrics at every threshold, from their own formulas."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from inspect import signature
from typing import Any

import numpy as np
import polars as pl

from polars_eval.expressions.catalogue import LABELS, METRICS
from polars_eval.expressions.declare import metric
from polars_eval.inputs.classes import Classes, ClassRows
from polars_eval.inputs.rows import Definition, Term, in_scope
from polars_eval.metrics.curves.sweeps import Curve, check_points
from polars_eval.metrics.curves.tradeoffs import score_sweep
from polars_eval.metrics.labels.counts import ClassGroups
from polars_eval.metrics.labels.outcomes import EACH_CELL
from polars_eval.metrics.probabilities.one_vs_rest import RANKED_CLASSES
from polars_eval.support import options
from polars_eval.support.errors import Blame, InputError
from polars_eval.support.types import Array, Column, Label
from polars_eval.tallies.dense import Mean
from polars_eval.tallies.groups import Groups
from polars_eval.tallies.tally import Summary

_SET_BY_THE_CURVE = {"prediction", "truth", "weight", "classes", "positive", "abstain", "threshold"}


def _label_metrics() -> list[str]:
    return [
        name
        for name, each in METRICS.items()
        if (each.family, each.takes, each.returns) == ("labels", LABELS, "number")
    ]


def _defined(name: str, chosen: Mapping[str, Any]) -> Definition:
    """Define a label metric over the outcomes."""
    options.one_of("metrics", name, _label_metrics())
    define = METRICS[name].define
    with Blame(name):
        fix = f"Give its options as `metrics={{{name!r}: {{option: value}}}}`."
        if not isinstance(chosen, Mapping):
            raise InputError(f"{chosen!r:.60} names no options. {fix}")
        if fixed := _SET_BY_THE_CURVE.intersection(chosen):
            raise InputError(f"`{min(fixed)}` is set by the curve. Leave it out of `metrics`.")
        try:
            signature(define).bind("prediction", truth="truth", **chosen)
        except TypeError as error:
            raise InputError(f"{error}. {fix}") from None
        return define("prediction", truth="truth", **chosen)


def _from_outcomes(definition: Definition, counts: Array) -> Array:
    """Run a formula on `counts[outcome, point]`: a total is its term at each outcome x counts."""
    true, said, denied = EACH_CELL
    columns = {
        "truth": pl.Series(true),
        "prediction": pl.Series(said).set(pl.Series(said == denied), None),
    }
    rows = definition.inputs.rows(definition.inputs, columns, {name: name for name in columns})

    def total(tally: Summary) -> Array:
        sums = [rows[term].astype(float) @ counts for term in tally.terms]
        return np.column_stack(sums) if isinstance(tally, Mean) else np.asarray(sums[0])

    return np.asarray(definition.formula(Groups(rows, rows.vocabulary, counts.shape[1], total)))


def _unscored(rows: ClassRows, truth: bool) -> Array:
    return np.asarray((rows.is_positive("labelled") == truth) & ~rows[Term(in_scope, ("scored",))])


def _threshold_curve(
    groups: ClassGroups, metrics: Mapping[str, Definition], points: int | None
) -> Curve:
    sweep = score_sweep(groups, points)
    outcomes = []
    for truth, passed in (False, sweep.false_alarms), (True, sweep.hits):
        abstained = sweep.spread(groups.total(_unscored, truth, scope="labelled"))
        outcomes += [sweep.overall(passed) - passed, passed, abstained]
    counts = np.stack(outcomes)
    return sweep.curve(**{name: _from_outcomes(each, counts) for name, each in metrics.items()})


@metric("curves", ("score", "belief"), needs_order=True, returns="list", basis=RANKED_CLASSES)
def threshold_curve(
    prediction: Column,
    *,
    truth: Column,
    metrics: str | Sequence[str] | Mapping[str, Mapping[str, Any]] = ("precision", "recall", "f1"),
    points: int | None = None,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> Definition:
    """Any label metrics at each threshold, as a List of `{threshold, <metric>, ...}`.

    There is a point for each distinct score, highest first. Each value is what the metric gives
    with that `threshold=`, so a null prediction is an abstention. Other options are those of
    `roc_curve`.

    Parameters
    ----------
    metrics
        Names from the catalogue's `labels` family, or a mapping from each name to its options, as
        in `{"fbeta": {"beta": 2}, "mcc": {}}`. The two classes are called True and False there.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [0.9, 0.9, 0.8, 0.1]})
    >>> curve = pl.col("p").eval.threshold_curve("y", metrics=["accuracy", "f1"])
    >>> df.select(curve).item().struct.unnest().rows()
    [(0.9, 0.5, 0.5), (0.8, 0.75, 0.8), (0.1, 0.5, 0.666...)]
    """
    check_points(points)
    several = isinstance(metrics, Iterable) and not isinstance(metrics, str)
    names: list[Any] = list(metrics) if several else [metrics]
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(f"`metrics` must be names, such as ['f1', 'mcc'], got {metrics!r:.80}.")
    chosen = metrics if isinstance(metrics, Mapping) else {}
    defined = {name: _defined(name, chosen.get(name, {})) for name in names}
    inputs = Classes(prediction, truth, weight, classes, positive)
    return inputs.define(_threshold_curve, defined, points)
