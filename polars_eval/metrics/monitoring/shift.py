"""Compare two sets of rows, with no truth to score against."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from polars_eval.expressions.catalogue import NON_NEGATIVE, Basis
from polars_eval.expressions.declare import metric
from polars_eval.inputs import labels
from polars_eval.inputs.classes import Classes
from polars_eval.inputs.rows import Definition, Inputs, Rows, Term, row_weights
from polars_eval.inputs.vocabulary import Vocabulary
from polars_eval.metrics.labels import bases
from polars_eval.metrics.labels.averaging import scored
from polars_eval.metrics.labels.counts import ClassGroups, over_classes
from polars_eval.metrics.labels.diagnostic import positive_likelihood_ratio_of
from polars_eval.support import options
from polars_eval.support.caching import once
from polars_eval.support.errors import InputError
from polars_eval.support.types import Array, Column
from polars_eval.tallies.dense import ClassCounts
from polars_eval.tallies.groups import Groups, ratio

_MAKE_FLAGS = "must be Boolean, or 0 and 1. Pass a test, as in `pl.col({!r}) == ...`."


@dataclass(frozen=True)
class _Samples(Inputs):
    """Values, with a flag for the baseline's rows in place of a truth."""

    @property
    def rows(self) -> type[_SampleRows]:
        return _SampleRows


class _SampleRows(Rows[_Samples]):
    def declared_classes(self) -> Vocabulary:
        return Vocabulary()

    @once
    def is_categorical(self) -> bool:
        dtype = self.column(self.inputs.prediction).dtype
        return labels.is_text(dtype) or dtype == pl.Boolean

    @once
    def codes(self) -> Array:
        column, vocabulary = self.inputs.prediction, self.vocabulary
        series = self.column(column)
        return vocabulary.encode(series, self.keep(), self.name(column), vocabulary.learn)


def _value(rows: _SampleRows) -> Array:
    return rows.numbers(rows.inputs.prediction, rows.keep())


def _in_baseline(rows: _SampleRows) -> Array:
    column = rows.inputs.truth
    _refuse_text(rows, column)
    return rows.flags(column, rows.keep(), "`baseline` " + _MAKE_FLAGS.format(rows.name(column)))


def _category(rows: _SampleRows) -> Array:
    return rows.codes


def _side_weights(rows: _SampleRows, baseline: bool) -> Array:
    return np.asarray(rows[Term(row_weights, ("scored",))] * (rows[Term(_in_baseline)] == baseline))


def _refuse_text(rows: Rows[Any], column: Column) -> None:
    if labels.is_text(rows.column(column).dtype):
        name = rows.name(column)
        raise InputError(f"column {name!r} holds text, but it {_MAKE_FLAGS.format(name)}")


def _apart_from_ties(edges: Array) -> Array:
    """Give a value that spans several edges its own bin, so that it hides no shift below it."""
    repeats = edges[:, 1:-1] == edges[:, 2:]
    starts = repeats & np.diff(edges[:, 1:-1], prepend=-np.inf).astype(bool)
    apart = edges.copy()
    np.nextafter(edges[:, 1:-1], -np.inf, out=apart[:, 1:-1], where=starts)
    return apart


def _histograms(groups: Groups[_SampleRows], bins: int) -> list[Array]:
    """Give the weight in each bin or category: of the baseline, and of the other rows."""
    if groups.rows.is_categorical:
        sides = (Term(_side_weights, (side,)) for side in (True, False))
        tallies = (ClassCounts((Term(_category), Term(_category), side)) for side in sides)
        return [groups[tally][:, 1:, 0] for tally in tallies]
    table = groups.ranked(_value, _in_baseline)
    baseline = table.columns[1]
    edges = _apart_from_ties(table.filter(baseline).edges(bins))
    return [table.binned(edges, side) for side in (baseline, ~baseline)]


def _stability(groups: Groups[_SampleRows], bins: int, eps: float) -> Array:
    sides = _histograms(groups, bins)
    before, after = (np.maximum(ratio(side, over_classes(side)[:, None]), eps) for side in sides)
    index = over_classes((after - before) * np.log(after / before))
    return np.where(over_classes(sides[0]) > 0, index, np.nan)


def _adverse_impact(groups: ClassGroups) -> Array:
    for column in groups.rows.inputs.prediction, groups.rows.inputs.truth:
        _refuse_text(groups.rows, column)
    # With the protected rows as the positives, the two selection rates are recall and fpr.
    return scored(groups, positive_likelihood_ratio_of, "binary", "truth")


@metric("monitoring", ("number",), "lower", NON_NEGATIVE, needs_order=True, basis=Basis("distance"))
def population_stability_index(
    prediction: Column,
    *,
    baseline: Column,
    bins: int = 10,
    eps: float = 1e-4,
    weight: Column | None = None,
) -> Definition:
    """How far a column's distribution has moved from that of the baseline's rows.

    With b and c a bin's share of the baseline and of the other rows, it sums (c - b) ln(c / b).
    Null values are skipped. Null where either set of rows is empty.

    Parameters
    ----------
    prediction
        Numbers, which are cut at the baseline's quantiles, each bin including its upper edge; or
        text or Booleans, with a bin for each value. A number that several quantiles share has a
        bin to itself.
    baseline
        True on the baseline's rows and false on the current ones. Null leaves a row out.
    eps
        The floor on a share, which keeps an empty bin's term finite.

    Examples
    --------
    >>> df = pl.DataFrame({"year": [1, 1, 2, 2, 2, 2], "p": [0.2, 0.8, 0.1, 0.7, 0.8, 0.9]})
    >>> df.select(pl.col("p").eval.population_stability_index(pl.col("year") == 1, bins=2)).item()
    0.274...
    """
    options.bins(bins)
    options.share("eps", eps, ends=False)
    return _Samples(prediction, baseline, weight).define(_stability, bins, eps)


@metric(
    "monitoring",
    ("label", "probability"),
    None,
    NON_NEGATIVE,
    streams=True,
    basis=bases.BOTH_TRUTHS,
    gains_from_nulls=True,
)
def adverse_impact_ratio(
    prediction: Column,
    *,
    protected: Column,
    threshold: float = 0.5,
    weight: Column | None = None,
) -> Definition:
    """The share of protected rows that get the favourable outcome, over that of the control rows.

    1 is parity. Null without protected rows, or where no control row is favoured.

    Parameters
    ----------
    prediction
        True where the outcome is favourable, or its probability. Null is not favourable.
    protected
        True on protected rows and false on control rows. Null leaves a row out.
    threshold
        A probability at or above it is favourable.

    Examples
    --------
    >>> df = pl.DataFrame({"age": [70, 65, 30, 40], "approved": [True, False, True, True]})
    >>> df.select(pl.col("approved").eval.adverse_impact_ratio(pl.col("age") > 60)).item()
    0.5
    """
    return Classes(prediction, protected, weight, threshold=threshold).define(_adverse_impact)
