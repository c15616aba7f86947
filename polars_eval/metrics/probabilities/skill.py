"""Probabilities against the class frequencies, and over ordered classes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from polars_eval.expressions.catalogue import AT_MOST_ONE, NON_NEGATIVE, PROBABILITIES
from polars_eval.expressions.declare import metric
from polars_eval.inputs.classes import Classes, ClassRows
from polars_eval.inputs.rows import Definition
from polars_eval.metrics.labels.counts import ClassGroups, over_classes
from polars_eval.metrics.labels.ordinal import require_one_order
from polars_eval.metrics.probabilities.losses import (
    EPSILON,
    is_positive,
    squared_distance,
    surprise,
)
from polars_eval.metrics.probabilities.one_vs_rest import RANKED_CLASSES, class_weights
from polars_eval.support import options
from polars_eval.support.types import Array, Column, Label
from polars_eval.tallies.groups import ratio

# A skill score is a mean, but its reference needs rows of every class.
_EVERY_CLASS = RANKED_CLASSES._replace(nature="mean")


def _is_negative(rows: ClassRows) -> Array:
    return ~rows.is_positive()


def _frequencies(groups: ClassGroups) -> Array:
    """Give each class's share of the scored rows: exactly 1 for the only one."""
    if groups.rows.scores_every_class:
        weights = class_weights(groups)
    else:
        weights = np.column_stack([groups.total(_is_negative), groups.total(is_positive)])
    return ratio(weights, over_classes(weights)[:, None])


def _brier_skill(groups: ClassGroups) -> Array:
    shares = _frequencies(groups)
    # The Brier score of one probability counts one of the two classes.
    reference = over_classes(shares * (1 - shares)) / (1 if groups.rows.scores_every_class else 2)
    return 1 - ratio(groups.mean(squared_distance), reference)


def _d2_log_loss(groups: ClassGroups, eps: float) -> Array:
    shares = _frequencies(groups)
    entropy = -over_classes(shares * np.log(np.maximum(shares, eps)))
    return 1 - ratio(groups.mean(surprise, eps), entropy)


def _cumulative_distance(rows: ClassRows, normalize: bool) -> Array:
    if not rows.scores_every_class:
        return squared_distance(rows)
    require_one_order(rows)
    _ = rows.beliefs  # Checks them, even where there is only one class.
    stated, total = np.zeros((2, rows.height))
    for position in range(rows.width - 1):
        stated += rows.class_probabilities(position)
        total += np.square(stated - (rows.scored_truth <= position + 1))
    return np.asarray(total / max(rows.width - 1, 1) if normalize else total)


@metric("probabilities", PROBABILITIES, "higher", AT_MOST_ONE, basis=_EVERY_CLASS)
def brier_skill(
    prediction: Column,
    *,
    truth: Column,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> Definition:
    """1 - `brier` / the Brier score of always stating the group's class frequencies.

    This is scikit-learn's `d2_brier_score`. Null where the group has only one class. Options are
    those of `log_loss`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 0], "p": [0.75, 0.25]})
    >>> df.select(pl.col("p").eval.brier_skill("y")).item()
    0.75
    """
    return Classes(prediction, truth, weight, classes, positive).define(_brier_skill)


@metric("probabilities", PROBABILITIES, "higher", AT_MOST_ONE, basis=_EVERY_CLASS)
def d2_log_loss(
    prediction: Column,
    *,
    truth: Column,
    eps: float = EPSILON,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> Definition:
    """1 - `log_loss` / the log loss of always stating the group's class frequencies.

    This is McFadden's pseudo-R². Null where the group has only one class. Options are those of
    `log_loss`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 0], "p": [0.75, 0.25]})
    >>> df.select(pl.col("p").eval.d2_log_loss("y")).item()
    0.584...
    """
    options.share("eps", eps, ends=False)
    return Classes(prediction, truth, weight, classes, positive).define(_d2_log_loss, eps)


@metric("probabilities", PROBABILITIES, "lower", NON_NEGATIVE, streams=True)
def ranked_probability_score(
    prediction: Column,
    *,
    truth: Column,
    normalize: bool = False,
    classes: Sequence[Label] | None = None,
    weight: Column | None = None,
) -> Definition:
    """The Brier score for ordered classes, in which a near miss costs less than a far one.

    It sums (P(class <= c) - [truth <= c])² over the classes, in the order of `classes=` or else of
    the belief's entries, which must not contradict an Enum or integer truth. For one probability it
    equals `brier`. Nulls are those of `log_loss`.

    Parameters
    ----------
    normalize
        Divide by one less than the number of classes, so that the score is at most 1.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0], "p": [[0.5, 0.25, 0.25]]})
    >>> df.select(pl.col("p").eval.ranked_probability_score("y")).item()
    0.3125
    """
    options.one_of("normalize", normalize, (False, True))
    return Classes(prediction, truth, weight, classes).mean(_cumulative_distance, normalize)
