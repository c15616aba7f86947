"""What a report works out beside its bundle, from the same rows. All tallies have a fixed size."""

from collections.abc import Callable
from typing import Any

import numpy as np

from polars_eval.expressions.catalogue import METRICS
from polars_eval.inputs.classes import ClassRows
from polars_eval.inputs.rows import Term, in_scope
from polars_eval.metrics.curves.sweeps import Curve, Sweep
from polars_eval.metrics.labels.counts import ClassGroups, abstained
from polars_eval.metrics.probabilities.losses import is_positive
from polars_eval.reporting.report.glossary import HEADLINES
from polars_eval.scoring.kinds import PredictionKind
from polars_eval.support.types import Array
from polars_eval.tallies.dense import Total
from polars_eval.tallies.groups import Field, Groups, Result, ratio

Formula = Callable[[Groups[Any]], Result]

_POINTS = 51
_RANKING_POINTS = 161
_LOG_ODDS = 12.0


def _formula(metric: str, **options: Any) -> Formula:
    return METRICS[metric].define("prediction", truth="truth", **options).formula


def lead(kind: PredictionKind) -> Formula:
    """Give the leading score as `value`, and the number of labelled rows as `n`."""
    score: Callable[[Groups[Any]], Any] = _formula(HEADLINES[kind][0])
    return lambda groups: {"value": score(groups), "n": groups.count("labelled").astype(np.int64)}


def _declined(rows: ClassRows) -> Array:
    return np.asarray(rows[Term(abstained)] & rows[Term(in_scope, ("scored",))])


def row_counts(groups: Groups[Any]) -> dict[str, Field]:
    """Count rows, whatever their weights. One with no prediction is missing, not abstained."""
    counts = groups.counts()
    if isinstance(groups.rows, ClassRows):
        counts["abstained"] = groups[Total((Term(_declined),))].astype(np.int64)
    return counts


def _scaled_log_odds(rows: ClassRows) -> Array:
    """Put log odds between 0 and just under 1, so that the top threshold passes no row."""
    odds = np.log(rows.probability / (1 - rows.probability))
    return np.asarray((odds / (2 * _LOG_ODDS) + 0.5).clip(0, 1 - 1e-9))


def _ranking(groups: ClassGroups) -> Curve:
    """Sweep thresholds evenly spaced in log odds, since a rare event's are all near 0."""
    sweep = Sweep.on_grid(groups, _scaled_log_odds, is_positive, _RANKING_POINTS)
    thresholds = 1 / (1 + np.exp(_LOG_ODDS * (1 - 2 * sweep.thresholds)))
    found = sweep.share(sweep.hits)
    return sweep._replace(thresholds=np.where(sweep.thresholds > 0, thresholds, 0)).curve(
        fpr=sweep.share(sweep.false_alarms),
        tpr=found,
        recall=found,
        precision=ratio(sweep.hits, sweep.hits + sweep.false_alarms),
    )


def curves(kind: PredictionKind, bins: int) -> dict[str, Formula]:
    """Give the formula behind each curve that fits a kind of prediction."""
    found: dict[str, Formula] = {}
    if kind in ("belief", "probability"):
        found["reliability_curve"] = _formula("reliability_curve", bins=bins)
    if kind == "belief":
        found["risk_coverage_curve"] = _formula("risk_coverage_curve", points=_POINTS)
    if kind == "probability":
        found["threshold_curve"] = _formula("threshold_curve", points=_POINTS)
        found["roc_curve"] = found["precision_recall_curve"] = _ranking
    return found
