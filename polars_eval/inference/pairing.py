"""Find the models in a frame, as arms or as prediction columns, and pair their units."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_eval.expressions.calls import name_of
from polars_eval.inference.nested import Given
from polars_eval.inference.resampling import Samples
from polars_eval.inference.scores import (
    Score,
    declared,
    nested_skipping,
    predicts,
    scores_of,
)
from polars_eval.inference.units import UnitKeys
from polars_eval.scoring.inspection import columns_read
from polars_eval.scoring.numbering import run_numbers
from polars_eval.scoring.requests import Request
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
    given: Sequence[Given], reference: object
) -> tuple[list[Score], list[Contrast]]:
    """Contrast each column of each multi-column metric with the reference's column."""
    resolved = [each._replace(keyword=None).requests() for each in given]
    several = sum(requests[0].is_bundle() for requests in resolved) > 1
    scores: list[Score] = []
    contrasts: list[Contrast] = []
    for each, requests in zip(given, resolved, strict=True):
        keyword, models = each.keyword, _model_names(requests)
        base = _position(reference, models, "prediction column")
        name = keyword or _shared_name(requests[base], models[base])
        for alike in zip(*_on_shared_rows(each, requests), strict=True):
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
    names = [name_of(request.inputs[0]) for request in requests if request.inputs]
    if len(set(names)) < len(requests):
        read = [columns_read(request.inputs or [request.expr]) or [] for request in requests]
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


def _on_shared_rows(given: Given, requests: Sequence[Request]) -> Iterator[list[Score]]:
    """Give each model's scores. Those that skip nulls see only rows that all models predict."""
    nested = [predicts(given.schema, score.request) for score in nested_skipping(given)]
    where = pl.all_horizontal(nested) if nested else None
    for request in requests:
        scores = [score._replace(where=where) for score in scores_of([request])]
        if any(score.scale.skips_nulls for score in scores):
            prediction, *others = request.inputs
            shared = pl.all_horizontal(predicts(given.schema, each) for each in requests)
            masked = declared(request).with_inputs([pl.when(shared).then(prediction), *others])
            masked = masked._replace(call=request.call)
            scores = [s._replace(request=masked) if s.scale.skips_nulls else s for s in scores]
        yield scores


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
