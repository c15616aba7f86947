"""The area under the ROC curve."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from polars_eval import kernels
from polars_eval.core import limits
from polars_eval.core.catalogue import UNIT
from polars_eval.core.classes import Classes, ClassRows
from polars_eval.core.declare import metric
from polars_eval.core.groups import Definition, held_terms, ratio
from polars_eval.core.held import Ranked
from polars_eval.core.table import Table
from polars_eval.core.tallies import Draws, Resampler
from polars_eval.core.types import Array, Column, Label
from polars_eval.metrics.counts import ClassGroups
from polars_eval.metrics.probabilities import is_positive


def ranking_score(rows: ClassRows) -> Array:
    return rows.score


def ranked_scores(groups: ClassGroups) -> Table:
    """Give each group's `(score, is positive)`, sorted by score: the sort that AUC uses."""
    table: Table = groups[_PairWins(held_terms(ranking_score, is_positive))].table()
    return table


def area(table: Table, positive: Array) -> Array:
    """Give the share of pairs of a positive and a negative row that the positive one wins."""
    scores = table.columns[0]
    wins, positives, negatives = kernels.ranking.pair_wins(
        table.offsets, scores, positive, table.weights
    ).T
    return ratio(wins, positives * negatives).clip(0, 1)


@dataclass(frozen=True)
class _Scores:
    """Sorted scores and the area under their ROC curve, each worked out only if asked for."""

    table: Callable[[], Table]
    area: Callable[[], Array]

    @classmethod
    def of(cls, table: Callable[[], Table]) -> _Scores:
        def swept() -> Array:
            rows = table()
            return area(rows, rows.columns[1])

        return cls(table, swept)


@dataclass(frozen=True)
class _PairWins(Ranked):
    """Ranked scores that resample exactly without their rows.

    With M[a, b] the pairs that unit a's positives win over unit b's negatives, a resample that
    draws the units w times wins w'Mw pairs.
    """

    def value(self, settled: Table) -> _Scores:  # type: ignore[override]
        table = settled.sort()
        return _Scores.of(lambda: table)

    def resampler(self, settled: Table, units: Array) -> Resampler:
        table, owner = self.pooled(settled, units)
        groups, size = units.shape
        (scores, positive), weights = table.columns, table.weights
        if size > limits.WIN_MATRIX_UNITS or groups * size**2 > 64 * max(len(scores), 1024):
            return lambda draws: _Scores.of(lambda: self.redrawn(table, owner, draws))
        wins = kernels.ranking.win_matrix(table.offsets, scores, positive, weights, owner, size)
        sides = (table.spread(np.arange(groups)) * size + owner) * 2 + positive
        totals = np.bincount(sides, weights, 2 * groups * size).reshape(groups, size, 2)

        def exact(draws: Draws) -> Array:
            won = np.einsum("gru,ru->rg", draws.counts @ wins, draws.counts)
            pairs = (draws.counts @ totals).prod(axis=2).T
            return ratio(won, pairs).clip(0, 1).ravel()

        return lambda draws: _Scores(
            lambda: self.redrawn(table, owner, draws), lambda: exact(draws)
        )


def roc_auc_of(groups: ClassGroups) -> Array:
    return np.asarray(groups[_PairWins(held_terms(ranking_score, is_positive))].area())


@metric("ranking", ("score", "belief"), "higher", UNIT, needs_order=True)
def roc_auc(
    prediction: Column,
    *,
    truth: Column,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> Definition:
    """The chance that a positive row outscores a negative one, ties counting half.

    Scores may be any numbers. Null where the group has only one class.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [0.9, 0.9, 0.8, 0.1]})
    >>> df.select(pl.col("p").eval.roc_auc("y")).item()
    0.625
    """
    return Classes(prediction, truth, weight, classes, positive).define(roc_auc_of)
