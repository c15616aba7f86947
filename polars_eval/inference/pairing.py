"""Find the models in a frame, as arms or as prediction columns, and pair their units."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_eval.expressions.calls import name_of
from polars_eval.expressions.inspection import columns_read
from polars_eval.inference.fairness import can_gain_from_nulls, narrowed, predicted_flags
from polars_eval.inference.samples import Samples
from polars_eval.inference.scores import Score, scores_of
from polars_eval.inference.units import UnitKeys
from polars_eval.scoring.columns import Keys
from polars_eval.scoring.numbering import run_numbers
from polars_eval.scoring.requests import Request, requests_of
from polars_eval.support.buffers import offsets_of
from polars_eval.support.errors import InputError, listing, suggest
from polars_eval.support.types import Array


class Contrast(NamedTuple):
    """Two scores to subtract, by position. `model` names the first one's prediction column."""

    metric: str
    score: int
    reference: int
    model: str | None = None


class Pairs(NamedTuple):
    """Samples of paired units, each with its `by` group, its arm and its count of other units."""

    samples: Samples
    cells: Array
    """The arm's cell and the reference's cell, for each unit of each sample."""
    groups: Array
    unpaired: Array
    arms: pl.Series | None = None


def column_contrasts(
    schema: pl.Schema,
    given: Sequence[tuple[str | None, pl.Expr]],
    by: Keys,
    reference: object,
    *,
    among_all: bool,
) -> tuple[list[Score], list[Contrast]]:
    """Contrast each column of each multi-column metric with the reference's column.

    Scores that can gain from nulls see the rows that both models predict, or that all do.
    """
    resolved = [requests_of(schema, expr, None, by) for _, expr in given]
    several = sum(requests[0].is_bundle() for requests in resolved) > 1
    scores: dict[Score, int] = {}
    contrasts: list[Contrast] = []
    for (keyword, _), requests in zip(given, resolved, strict=True):
        models = _model_names(requests)
        base = _position(reference, models, "prediction column")
        name = keyword or _shared_name(requests[base], models[base])
        prefix = f"{name}_" if several or keyword or requests[0].is_named else ""
        pairs = _on_shared_rows(schema, by, requests, base, among_all)
        for alike in zip(*pairs.values(), strict=True):
            field = alike[0][0].field
            metric = name if field is None else prefix + field
            if any(contrast.metric == metric for contrast in contrasts):
                raise InputError(f"Two metrics would be named {metric!r}. Name one with a keyword.")
            for model, pair in zip(pairs, alike, strict=True):
                first, second = (scores.setdefault(score, len(scores)) for score in pair)
                contrasts.append(Contrast(metric, first, second, models[model]))
    return list(scores), contrasts


def _model_names(requests: Sequence[Request]) -> list[str]:
    """Name each output's model: by its prediction, or else by the column that it alone reads."""
    names = [name_of(request.metric.inputs[0]) for request in requests if request.metric]
    if len(set(names)) < len(requests):
        read = [columns_read([a.expr for a in request.aggregates]) or [] for request in requests]
        names = [name for each in read for name in each if not all(name in other for other in read)]
    if not 2 <= len(requests) == len(names) == len(set(names)):
        raise InputError(
            f"{requests[0].name!r} does not score several columns, so there is nothing to compare. "
            'Name the column of models as `arm=`, or start from `pl.col("a", "b")`.'
        )
    return names


def _shared_name(request: Request, model: str) -> str:
    """Name a metric without its model."""
    if request.name.startswith(model):
        return request.name.removeprefix(model).removeprefix("_") or "value"
    return request.name.removesuffix(model).removesuffix("_")


def _on_shared_rows(
    schema: pl.Schema, by: Keys, requests: Sequence[Request], base: int, among_all: bool
) -> dict[int, list[tuple[Score, Score]]]:
    """Pair each score of each model but the reference with the reference's."""
    flags = [list(predicted_flags(schema, request, by)) for request in requests]

    @cache
    def scores(model: int, among: tuple[int, ...]) -> list[Score]:
        request, wanted = requests[model], [flag for each in among for flag in flags[each]]
        own = scores_of([request])
        if not wanted:
            return own
        fair = narrowed(schema, request, pl.all_horizontal(wanted))
        is_metric = request.metric is not None
        return [
            s._replace(request=fair) if can_gain_from_nulls(s) or not is_metric else s for s in own
        ]

    pairs = {}
    for model in filter(base.__ne__, range(len(requests))):
        among = tuple(range(len(requests))) if among_all else (base, model)
        pairs[model] = list(zip(scores(model, among), scores(base, among), strict=True))
    return pairs


def _position(reference: object, models: Sequence[object], kind: str) -> int:
    if reference not in models:
        raise InputError(
            f"`reference` is {reference!r}, which is no {kind}. {suggest(reference, models)}"
        )
    return models.index(reference)


def column_pairs(keys: UnitKeys, cells: pl.DataFrame) -> Pairs:
    """Pair each cell with itself, since every row holds every model."""
    samples, each = keys.samples(cells), np.arange(cells.height)
    groups = len(samples.sizes)
    return Pairs(samples, np.stack([each, each]), np.arange(groups), np.zeros(groups, np.int64))


def arm_pairs(keys: UnitKeys, cells: pl.DataFrame, reference: object, *, among_all: bool) -> Pairs:
    """Pair each arm with the reference, on the units that have both, or all of their group's."""
    column = cells[keys.arm[0]]
    arms = column.unique().sort()
    base = _position(reference, arms.to_list(), f"value of {column.name!r}") if len(arms) else 0
    if len(arms) == 1:
        raise InputError(
            f"{column.name!r} holds only {listing(arms)}, so there is nothing to compare. "
            "Include the rows of another arm."
        )
    arm = column.rank("dense").to_numpy().astype(np.int64) - 1
    unit = run_numbers(cells, [*keys.by, *keys.unit])
    group, groups = keys.groups(cells)
    others = np.delete(np.arange(max(len(arms), 1)), base)
    reference_cell = np.full(cells.height, -1)
    reference_cell[unit[arm == base]] = np.flatnonzero(arm == base)
    is_paired = (arm != base) & (reference_cell[unit] >= 0)
    if len(apart := np.setdiff1d(others, arm[is_paired])):
        raise InputError(
            f"The arms {arms[int(apart[0])]!r} and {arms[base]!r} share no unit, so they cannot be "
            "paired. Check `unit` or, if the arms are different people, pass `paired=False`."
        )
    per_arm = np.bincount(group * len(arms) + arm, minlength=groups * max(len(arms), 1))
    per_arm = per_arm.reshape(groups, -1)
    if among_all:
        is_paired &= np.bincount(unit)[unit] == np.count_nonzero(per_arm, axis=1)[group]

    paired = np.flatnonzero(is_paired)
    sample = group[paired] * len(others) + np.searchsorted(others, arm[paired])
    paired = paired[np.argsort(sample, kind="stable")]
    sizes = np.bincount(sample, minlength=groups * len(others))
    either = (per_arm[:, others] + per_arm[:, [base]]).ravel() - sizes
    if among_all:
        units = np.bincount(group[np.diff(unit, prepend=-1) > 0], minlength=groups)
        either = np.repeat(units, len(others))
    return Pairs(
        keys.samples_of(cells, offsets_of(sizes), paired),
        np.stack([paired, reference_cell[unit[paired]]]),
        np.repeat(np.arange(groups), len(others)),
        either - sizes,
        arms.gather(np.tile(others, groups)),
    )
