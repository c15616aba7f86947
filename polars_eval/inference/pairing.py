"""Find the models in a frame, as arms or as prediction columns, and pair their units."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_eval.expressions.calls import name_of
from polars_eval.expressions.inspection import columns_read, metrics_in
from polars_eval.inference.resampling import Samples
from polars_eval.inference.scores import Score, numeric_scores, scores_of
from polars_eval.inference.units import UnitKeys
from polars_eval.inputs.beliefs import is_predicted
from polars_eval.scoring.columns import Keys, dtypes_of
from polars_eval.scoring.numbering import run_numbers
from polars_eval.scoring.requests import Aggregate, Request, requests_of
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
    schema: pl.Schema, given: Sequence[tuple[str | None, pl.Expr]], by: Keys, reference: object
) -> tuple[list[Score], list[Contrast]]:
    """Contrast each column of each multi-column metric with the reference's column."""
    resolved = [requests_of(schema, expr, None, by) for _, expr in given]
    several = sum(requests[0].is_bundle() for requests in resolved) > 1
    scores: list[Score] = []
    contrasts: list[Contrast] = []
    for (keyword, expr), requests in zip(given, resolved, strict=True):
        models = _model_names(requests)
        base = _position(reference, models, "prediction column")
        name = keyword or _shared_name(requests[base], models[base])
        for alike in zip(*_on_shared_rows(schema, expr, by, requests), strict=True):
            field, start = alike[0].field, len(scores)
            prefix = f"{name}_" if several or keyword or requests[0].is_named else ""
            metric = name if field is None else prefix + field
            if any(contrast.metric == metric for contrast in contrasts):
                raise InputError(f"Two metrics would be named {metric!r}. Name one with a keyword.")
            scores += alike
            others = (at for at in range(len(models)) if at != base)
            contrasts += [Contrast(metric, start + at, start + base, models[at]) for at in others]
    return scores, contrasts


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


def inner_skipping(schema: pl.Schema, expr: pl.Expr, by: Keys) -> list[Score]:
    """List the scores that skip null predictions, of the metrics inside a larger expression."""
    inner = (part for part, _ in metrics_in(expr) if part is not expr)
    return _skipping([request for part in inner for request in requests_of(schema, part, None, by)])


def _skipping(requests: Sequence[Request]) -> list[Score]:
    return [
        score for each in requests for score in numeric_scores([each]) if score.scale.skips_nulls
    ]


def _on_shared_rows(
    schema: pl.Schema, expr: pl.Expr, by: Keys, requests: Sequence[Request]
) -> Iterator[list[Score]]:
    """Give each model's scores. Those that skip nulls see only rows that all models predict."""
    is_metric = requests[0].metric is not None
    skipping = _skipping(requests) if is_metric else inner_skipping(schema, expr, by)
    predictions = {s.request: s.request.metric.inputs[0] for s in skipping if s.request.metric}
    exprs = list(predictions.values())
    flags = list(map(is_predicted, exprs, dtypes_of(schema, exprs)))
    for request in requests:
        scores = scores_of([request])
        if flags:
            shared = pl.all_horizontal(flags)
            aggregates = [_narrowed(schema, each, shared) for each in request.aggregates]
            fair = replace(request, aggregates=aggregates)
            scores = [
                score._replace(request=fair) if score.scale.skips_nulls or not is_metric else score
                for score in scores
            ]
        yield scores


def _narrowed(schema: pl.Schema, aggregate: Aggregate, shared: pl.Expr) -> Aggregate:
    """Keep an aggregate to some rows, unless it is a metric that counts a null as wrong."""
    if aggregate.metric is None:
        return replace(aggregate, where=shared)
    if not _skipping([Request("", aggregate.dtype, False, [aggregate])]):
        return aggregate
    prediction, *others = aggregate.metric.inputs
    inputs = [pl.when(shared).then(prediction), *others]
    return Aggregate.of_metric(schema, aggregate.metric._replace(inputs=inputs))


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


def arm_pairs(keys: UnitKeys, cells: pl.DataFrame, reference: object) -> Pairs:
    """Pair each arm with the reference, on the units that have every arm of their group."""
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
    present = np.zeros((groups, max(len(arms), 1)), bool)
    present[:, base] = present[group, arm] = True
    complete = np.bincount(unit)[unit] == present.sum(axis=1)[group]
    others = np.delete(np.arange(present.shape[1]), base)

    paired = np.flatnonzero(complete & (arm != base))
    sample = group[paired] * len(others) + np.searchsorted(others, arm[paired])
    paired = paired[np.argsort(sample, kind="stable")]
    reference_cell = np.zeros(cells.height, np.int64)
    reference_cell[unit[arm == base]] = np.flatnonzero(arm == base)
    sizes = np.bincount(sample, minlength=groups * len(others))
    units = np.bincount(group[np.diff(unit, prepend=-1) > 0], minlength=groups)
    strata = keys.stratum_numbers(cells)
    return Pairs(
        Samples(offsets_of(sizes), None if strata is None else strata[paired]),
        np.stack([paired, reference_cell[unit[paired]]]),
        np.repeat(np.arange(groups), len(others)),
        np.repeat(units, len(others)) - sizes,
        arms.gather(np.tile(others, groups)),
    )
