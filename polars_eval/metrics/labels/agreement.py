"""Scores of a whole confusion matrix, in which each kind of error has a price."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias

import numpy as np

from polars_eval.expressions.catalogue import AT_MOST_ONE, LABELS
from polars_eval.expressions.declare import metric
from polars_eval.inputs import labels
from polars_eval.inputs.classes import Classes
from polars_eval.inputs.rows import Definition
from polars_eval.metrics.labels import bases
from polars_eval.metrics.labels.counts import (
    ClassGroups,
    class_counts,
    class_labels,
    confusion,
    over_classes,
)
from polars_eval.metrics.labels.ordinal import require_one_order
from polars_eval.support import options
from polars_eval.support.errors import InputError
from polars_eval.support.types import Array, Column, Label
from polars_eval.tallies.groups import ratio

Costs: TypeAlias = Mapping[Label, Mapping[Label | None, float]]


def _plain_kappa(groups: ClassGroups) -> Array:
    support, predicted, hits = class_counts(groups)
    rows = over_classes(support)
    by_chance = over_classes(support * (1 - ratio(predicted, rows[:, None])))
    return 1 - ratio(rows - over_classes(hits), by_chance)


def _positions(groups: ClassGroups, matrix: Array) -> Array:
    """Give each class's place on the scale: as declared, else its rank among the group's labels."""
    rows, vocabulary = groups.rows, groups.vocabulary
    require_one_order(rows)
    if rows.is_binary or rows.kind == "belief" or 0 < len(vocabulary) == vocabulary.declared:
        return np.broadcast_to(np.arange(matrix.shape[1]), matrix.shape[:2])
    if labels.is_text(rows.column(rows.inputs.truth).dtype):
        raise InputError(
            f"`weights` needs the order of the labels, and column {rows.name(rows.inputs.truth)!r} "
            "does not give one for them all. Pass `classes=`, from lowest to highest."
        )
    present = matrix.sum(axis=2) + matrix[..., :-1].sum(axis=1) > 0
    return np.asarray(np.maximum(present.cumsum(axis=1) - 1, 0))


def _ordinal_kappa(groups: ClassGroups, power: int) -> Array:
    matrix = confusion(groups)
    places = _positions(groups, matrix)
    distances = np.empty(matrix.shape)
    distances[..., :-1] = np.abs(places[:, :, None] - places[:, None, :])
    distances[..., -1] = places.max(axis=1, initial=1, keepdims=True)
    distances **= power
    truth, said = matrix.sum(axis=2), matrix.sum(axis=1)
    shares = ratio(truth, over_classes(truth)[:, None])
    by_chance = np.einsum("gt,gts,gs->g", shares, distances, said)
    return 1 - ratio(np.einsum("gts,gts->g", matrix, distances), by_chance)


def _prices(groups: ClassGroups, costs: Costs, abstention_cost: float | None) -> Array:
    """Lay the costs out as the confusion matrix is, with NaN for errors that have none."""
    classes = class_labels(groups).to_list()
    prices = np.full((len(classes), len(classes) + 1), np.nan)
    np.fill_diagonal(prices, 0)
    prices[:, -1] = np.nan if abstention_cost is None else abstention_cost
    columns = dict.fromkeys([None, groups.rows.inputs.abstain], len(classes))
    columns |= {label: column for column, label in enumerate(classes)}
    for row, truth in enumerate(classes):
        for said, cost in costs.get(truth, {}).items():
            if said in columns:
                prices[row, columns[said]] = cost
    return prices


def _expected_cost(groups: ClassGroups, costs: Costs, abstention_cost: float | None) -> Array:
    matrix, prices = confusion(groups), _prices(groups, costs, abstention_cost)
    for row, column in np.argwhere(np.isnan(prices) & matrix.any(axis=0))[:1]:
        names = [*class_labels(groups), None]
        truth, said = names[row], names[column]
        event = "abstaining" if said is None else f"predicting {said!r}"
        name = groups.rows.name(groups.rows.inputs.truth)
        other = ", or pass `abstention_cost=`" if said is None else ""
        raise InputError(
            f"`costs` has no price for {event} where {name!r} is {truth!r}. "
            f"Add `{{{truth!r}: {{{said!r}: cost}}}}`{other}."
        )
    return ratio(np.einsum("gts,ts->g", matrix, np.nan_to_num(prices)), np.einsum("gts->g", matrix))


def _check_costs(costs: Costs) -> None:
    if not (isinstance(costs, Mapping) and all(isinstance(c, Mapping) for c in costs.values())):
        raise InputError(
            "`costs` must map each truth to the cost of each prediction, as in "
            f"`{{1: {{0: 5}}, 0: {{1: 1}}}}`, got {costs!r:.80}."
        )
    for truth, prices in costs.items():
        for said, cost in prices.items():
            options.number(f"costs[{truth!r}][{said!r}]", cost)


@metric("labels", LABELS, "higher", AT_MOST_ONE, basis=bases.POOLED_CLASSES, gains_from_nulls=True)
def cohen_kappa(
    prediction: Column,
    *,
    truth: Column,
    weights: Literal["linear", "quadratic"] | None = None,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    abstain: Label | None = None,
    threshold: float = 0.5,
    weight: Column | None = None,
) -> Definition:
    """Cohen's kappa: 1 - disagreement / the disagreement expected by chance.

    An abstention disagrees as much as any label can. Null where truth and prediction are one and
    the same class throughout. Other options are those of `accuracy`.

    Parameters
    ----------
    weights
        For ordered classes, count a disagreement by its `"linear"` or `"quadratic"` distance. The
        order is that of `classes=`, a belief or an Enum truth. Other integer labels are ranked
        among those in the group, as in scikit-learn; other text is an error.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 0, 0], "p": [1, 0, 0, 0]})
    >>> df.select(pl.col("p").eval.cohen_kappa("y")).item()
    0.5
    """
    options.one_of("weights", weights, (None, "linear", "quadratic"))
    inputs = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    if weights is None:
        return inputs.define(_plain_kappa)
    return inputs.define(_ordinal_kappa, 1 if weights == "linear" else 2)


@metric("labels", LABELS, "lower", gains_from_nulls=True)
def expected_cost(
    prediction: Column,
    *,
    truth: Column,
    costs: Costs,
    abstention_cost: float | None = None,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    abstain: Label | None = None,
    threshold: float = 0.5,
    weight: Column | None = None,
) -> Definition:
    """The mean cost of the predictions on labelled rows.

    Null where no row is labelled. Other options are those of `accuracy`.

    Parameters
    ----------
    costs
        `{truth: {predicted: cost}}`, where the prediction None is an abstention. A right answer
        is free unless listed; a wrong one that occurs and is not listed is an error. With
        `positive=`, the classes are True and False.
    abstention_cost
        The cost of any abstention that `costs` does not list.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 0, 0], "p": [1, 0, 1, None]})
    >>> costs = {1: {0: 10}, 0: {1: 1}}
    >>> df.select(pl.col("p").eval.expected_cost("y", costs=costs, abstention_cost=3)).item()
    3.5
    """
    _check_costs(costs)
    if abstention_cost is not None:
        options.number("abstention_cost", abstention_cost)
    inputs = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return inputs.define(_expected_cost, costs, abstention_cost)
