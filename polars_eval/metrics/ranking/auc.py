"""The area under the ROC curve."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from polars_eval import kernels
from polars_eval.expressions.catalogue import UNIT
from polars_eval.expressions.declare import metric
from polars_eval.inputs.classes import Classes, ClassRows
from polars_eval.inputs.rows import Definition, Term
from polars_eval.metrics.labels.counts import ClassGroups, over_classes
from polars_eval.metrics.probabilities.losses import class_probability, is_positive, ranked_by_class
from polars_eval.metrics.probabilities.one_vs_rest import (
    RANKED_CLASSES,
    ClassAverage,
    check_average,
    class_mean,
    class_weights,
    ranked_against_rest,
    ranks_one_class,
)
from polars_eval.support import limits, options
from polars_eval.support.types import Array, Column, Label
from polars_eval.tallies.groups import kept_terms, ratio
from polars_eval.tallies.lots import Lots
from polars_eval.tallies.ordered import Ranked
from polars_eval.tallies.reweighting import can_pool, reweighting
from polars_eval.tallies.table import Table
from polars_eval.tallies.tally import Derived, Draws, Resampler


def ranking_score(rows: ClassRows) -> Array:
    return rows.score


def ranked_scores(groups: ClassGroups) -> Table:
    """Give each group's `(score, is positive)`, sorted by score."""
    return groups.ranked(ranking_score, is_positive)


def _area(ranked: Table) -> Array:
    """Give the share of pairs of a positive and a negative row that the positive one wins."""
    offsets, (scores, positive), weights = ranked
    wins, positives, negatives = kernels.ranking.pair_wins(offsets, scores, positive, weights).T
    return ratio(wins, positives * negatives).clip(0, 1)


@dataclass(frozen=True)
class _Area(Derived):
    """The area under the ROC curve of `(score, is positive)`, which resamples without the rows.

    With M[a, b] the pairs that unit a's positives win over unit b's negatives, a resample that
    draws the units w times wins w'Mw pairs.
    """

    @property
    def source(self) -> Ranked:
        return Ranked(self.terms)

    def value(self, source: Table) -> Array:
        return _area(source)

    def resampler(self, settled: Table, units: Array, lots: Lots) -> Resampler:
        table, owner = self.source.pooled(settled, units, lots)
        groups, size = len(units), lots.size
        reweighted = reweighting(table, owner, size).then(_area)
        if size > limits.WIN_MATRIX_UNITS or groups * size**2 > 64 * max(len(owner), 1024):
            return reweighted
        matrices = cache(lambda: _win_matrices(table, owner, size))

        def areas(draws: Draws) -> Array:
            # Building the matrices pays only over many resamples that have to be exact.
            if can_pool(table) and (len(draws) == 1 or not draws.is_exact):
                return np.asarray(reweighted.draw(draws))
            wins, totals = matrices()
            won = np.einsum("gru,ru->rg", draws.counts @ wins, draws.counts)
            pairs = (draws.counts @ totals).prod(axis=2).T
            return ratio(won, pairs).clip(0, 1).ravel()

        return Resampler(
            areas, reweighted.size - reweighted.saving if can_pool(table) else units.size
        )


def _win_matrices(table: Table, owner: Array, size: int) -> tuple[Array, Array]:
    """Give each group's M, and the negatives and positives of each of its owners."""
    groups, (scores, positive) = table.groups, table.columns
    weights = None if table.weights is None else table.in_shares().weights
    wins = kernels.ranking.win_matrix(table.offsets, scores, positive, weights, owner, size)
    sides = (table.spread(np.arange(groups)) * size + owner) * 2 + positive
    totals = np.bincount(sides, weights, 2 * groups * size).reshape(groups, size, 2)
    return wins, totals


def _is_class(rows: ClassRows, position: int) -> Array:
    return np.asarray(rows.scored_truth == position + 1)


def _against_rest(groups: ClassGroups) -> list[Array]:
    known = groups.rows.vocabulary.width
    if known is None or known > limits.SORTED_CLASSES:
        return list(map(_area, ranked_against_rest(groups)))
    terms = (
        kept_terms(Term(class_probability, (position,)), Term(_is_class, (position,)))
        for position in range(known)
    )
    return [groups[_Area(each)] for each in terms]


def _between_pairs(groups: ClassGroups, average: ClassAverage) -> Array:
    """Average the area of each class against each other one (Hand and Till, 2001)."""
    support = class_weights(groups)
    support = np.nan_to_num(ratio(support, over_classes(support)[:, None]))
    total, weight = np.zeros((2, groups.size))
    for position, table in enumerate(ranked_by_class(groups)):
        offsets, (scores, truth), weights = table.in_shares()
        wins = kernels.curves.wins_over_classes(
            offsets, scores, truth, weights, position + 1, support.shape[1]
        )
        own = support[:, position, None]
        pairs = own * support
        pairs[:, position] = 0
        counted = np.where(pairs > 0, own + support if average == "weighted" else 1.0, 0)
        total += over_classes(np.nan_to_num(ratio(wins, pairs)) * counted)
        weight += over_classes(counted)
    return ratio(total, weight).clip(0, 1)


def roc_auc_of(
    groups: ClassGroups, multi_class: str = "ovr", average: ClassAverage = "macro"
) -> Array:
    if ranks_one_class(groups.rows):
        return np.asarray(groups[_Area(kept_terms(ranking_score, is_positive))])
    if multi_class == "ovo":
        return _between_pairs(groups, average)
    return class_mean(groups, _against_rest(groups), average)


@metric("ranking", ("score", "belief"), "higher", UNIT, needs_order=True, basis=RANKED_CLASSES)
def roc_auc(
    prediction: Column,
    *,
    truth: Column,
    multi_class: Literal["ovr", "ovo"] = "ovr",
    average: ClassAverage = "macro",
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> Definition:
    """The chance that a positive row outscores a negative one, ties counting half.

    Scores may be any numbers. Null where the group has only one class. A belief over the classes 0
    and 1 scores class 1. Any other is averaged over the classes in the group's truth, so one that
    does not occur is left out.

    Parameters
    ----------
    multi_class
        Set each class of a belief against the rest (`"ovr"`) or against each other one (`"ovo"`).
    average
        Count classes, or pairs of them, equally (`"macro"`) or by their true rows (`"weighted"`).
    classes
        The classes, in the order of a belief's entries.
    positive
        Score this class against the rest.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [0.9, 0.9, 0.8, 0.1]})
    >>> df.select(pl.col("p").eval.roc_auc("y")).item()
    0.625
    """
    options.one_of("multi_class", multi_class, ("ovr", "ovo"))
    check_average(average)
    inputs = Classes(prediction, truth, weight, classes, positive)
    return inputs.define(roc_auc_of, multi_class, average)
