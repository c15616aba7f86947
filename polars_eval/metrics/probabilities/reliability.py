"""Stated probabilities against observed frequencies, in bins or by isotonic regression."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np

from polars_eval import kernels
from polars_eval.expressions.catalogue import PROBABILITIES, UNIT, Basis, Scale
from polars_eval.expressions.declare import metric
from polars_eval.inputs.classes import Classes
from polars_eval.inputs.rows import Definition, Term
from polars_eval.metrics.curves.sweeps import Curve
from polars_eval.metrics.labels.counts import ClassGroups
from polars_eval.metrics.probabilities.calibration import (
    RowTerm,
    binned,
    confidence,
    top_label_is_right,
)
from polars_eval.metrics.probabilities.losses import is_positive, probability, squared_distance
from polars_eval.metrics.probabilities.one_vs_rest import ranked_against_rest
from polars_eval.support import options
from polars_eval.support.types import Array, Column, Label
from polars_eval.tallies.groups import Field, ratio
from polars_eval.tallies.table import Table

Binning = Literal["uniform", "quantile", "isotonic"]


class _Bins(NamedTuple):
    """Bins of many groups, with each one's weight and its sums of what was stated and happened."""

    offsets: Array
    low: Array
    high: Array
    weight: Array
    stated: Array
    happened: Array

    @classmethod
    def between(cls, edges: Array, *sums: Array) -> _Bins:
        offsets = np.arange(len(edges) + 1) * (edges.shape[1] - 1)
        return cls(offsets, *(each.ravel() for each in (edges[:, :-1], edges[:, 1:], *sums)))

    def merged(self, starts: Array) -> _Bins:
        """Join the bins from each start to the next. Every group must begin at a start."""
        ends = np.append(starts, len(self.low))[1:] - 1
        sums = (np.add.reduceat(each, starts) for each in (self.weight, self.stated, self.happened))
        return _Bins(
            np.searchsorted(starts, self.offsets), self.low[starts], self.high[ends], *sums
        )

    def raised_frequency(self) -> Array:
        """Give frequencies that are 2 higher in each group, so that they rise between groups."""
        lifts = np.repeat(2.0 * np.arange(len(self.offsets) - 1), np.diff(self.offsets))
        return np.asarray(self.happened / self.weight + lifts)


def _isotonic(table: Table) -> _Bins:
    """Give the flat stretches of the best rising fit to a sorted `(stated, happened)`."""
    from scipy.optimize import isotonic_regression as fit  # Slow to import, and seldom needed.

    stated, happened = table.columns
    offsets, (values, weight, hits) = kernels.curves.pool_ties(
        table.offsets, stated, happened, table.weights
    )
    bins = _Bins(offsets, values, values, weight, values * weight, hits)
    if not len(values):
        return bins
    bins = bins.merged(fit(bins.raised_frequency(), weights=weight).blocks[:-1])
    # Rounding in that one fit of all groups can part two stretches of equal frequency.
    rises = np.diff(bins.happened / bins.weight, prepend=-1) > 1e-12
    rises[bins.offsets[:-1][np.diff(bins.offsets) > 0]] = True
    return bins.merged(np.flatnonzero(rises))


def _binned(
    groups: ClassGroups, stated: RowTerm, happened: RowTerm, bins: int, strategy: Binning
) -> _Bins:
    if strategy == "uniform":
        edges = np.broadcast_to(np.arange(bins + 1) / bins, (groups.size, bins + 1))
        terms = None, Term(stated), Term(happened)
        return _Bins.between(edges, *(binned(groups, stated, bins, term) for term in terms))
    table = groups.ranked(stated, happened)
    if strategy == "isotonic":
        return _isotonic(table)
    edges, columns = table.edges(bins), (np.ones(table.offsets[-1]), *table.columns)
    return _Bins.between(edges, *(table.binned(edges, column) for column in columns))


def _reliability_curve(groups: ClassGroups, bins: int, strategy: Binning) -> Curve:
    if groups.rows.scores_every_class:
        found = _binned(groups, confidence, top_label_is_right, bins, strategy)
    else:
        found = _binned(groups, probability, is_positive, bins, strategy)
    fields = {
        "low": found.low,
        "high": found.high,
        "n": found.weight if groups.rows.is_weighted else found.weight.astype(np.int64),
        "confidence": ratio(found.stated, found.weight).clip(found.low, found.high),
        "frequency": ratio(found.happened, found.weight),
    }
    return Curve(found.offsets, fields, listed=found.weight > 0)


def _reference_briers(table: Table) -> Array:
    """Give the Brier scores of stating the isotonic fit, and of stating the overall frequency."""
    bins, total = _isotonic(table), table.total()
    within = bins.happened * (1 - bins.happened / bins.weight)
    rate = ratio(table.total(table.columns[1]), total)
    return np.stack([ratio(Table(bins.offsets, ()).total(within), total), rate * (1 - rate)])


def _brier_decomposition(groups: ClassGroups) -> dict[str, Field]:
    score = groups.mean(squared_distance)
    if groups.rows.scores_every_class:
        briers = np.zeros((2, groups.size)) * score  # Undefined wherever the score is.
        briers += sum(map(_reference_briers, ranked_against_rest(groups)))
    else:
        briers = _reference_briers(groups.ranked(probability, is_positive))
    recalibrated, uncertainty = briers
    return {
        "miscalibration": np.maximum(score - recalibrated, 0),
        "discrimination": np.maximum(uncertainty - recalibrated, 0),
        "uncertainty": uncertainty,
    }


@metric("curves", PROBABILITIES, returns="list")
def reliability_curve(
    prediction: Column,
    *,
    truth: Column,
    bins: int = 10,
    strategy: Binning = "uniform",
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> Definition:
    """Stated against observed probability, as a List of `{low, high, n, confidence, frequency}`.

    For a probability, `confidence` is its mean in the bin and `frequency` the share of positives.
    For a belief they are the mean of its maximum and the share of right top labels, unless
    `positive=` picks a class. `n` counts the bin's rows, or sums their weights. Empty bins are left
    out. Other options are those of `log_loss`.

    Parameters
    ----------
    bins
        The number of bins. Each includes its upper edge, and the first its lower edge too.
    strategy
        Bins of `"uniform"` width, equally filled `"quantile"` bins, or the flat stretches of an
        `"isotonic"` regression. Those ignore `bins`, and run from their lowest
        probability to their highest.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 1, 1, 1], "p": [0.25, 0.25, 0.75, 1.0]})
    >>> df.select(pl.col("p").eval.reliability_curve("y", bins=2)).item().struct.unnest().rows()
    [(0.0, 0.5, 2, 0.25, 0.5), (0.5, 1.0, 2, 0.875, 1.0)]
    """
    options.bins(bins)
    options.one_of("strategy", strategy, get_args(Binning))
    inputs = Classes(prediction, truth, weight, classes, positive)
    return inputs.define(_reliability_curve, bins, strategy)


@metric(
    "probabilities",
    PROBABILITIES,
    needs_order=True,
    fields={
        "miscalibration": Scale("lower", (0.0, 2.0), True, Basis("distance")),
        "discrimination": Scale("higher", UNIT, True, Basis("distance")),
        "uncertainty": Scale(None, UNIT, skips_nulls=True),
    },
)
def brier_decomposition(
    prediction: Column,
    *,
    truth: Column,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> Definition:
    """The Brier score as `miscalibration` - `discrimination` + `uncertainty`, in a Struct.

    Uncertainty is the score of always stating the group's frequency. Miscalibration is what
    recalibrating by isotonic regression would save, and discrimination is how far the recalibrated
    score is below the uncertainty (Dimitriadis, Gneiting and Jordan, 2021). A belief sums the parts
    of each class against the rest. Nulls and options are those of `log_loss`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 0], "p": [0.75, 0.25]})
    >>> df.select(pl.col("p").eval.brier_decomposition("y")).item()
    {'miscalibration': 0.0625, 'discrimination': 0.25, 'uncertainty': 0.25}
    """
    return Classes(prediction, truth, weight, classes, positive).define(_brier_decomposition)
