"""The declaration of a user's metric: the mean of a column of losses, checked row by row."""

from collections.abc import Sequence
from functools import partial
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from polars_eval.expressions.catalogue import UNBOUNDED, Basis, Direction, Metric, Scale
from polars_eval.inputs.numbers import NumberRows, Numbers
from polars_eval.inputs.rows import LARGEST, Definition, Scope
from polars_eval.support import buffers
from polars_eval.support.errors import InputError
from polars_eval.support.types import Array, Column
from polars_eval.tallies.groups import Groups

Takes: TypeAlias = Literal["number", "probability", "label"]

_ROUNDING = 1e-9  # How far a loss may stray from its declared range.


def custom_metric(name: str, takes: Takes, direction: Direction, ends: Sequence[float]) -> Metric:
    """Declare a metric from plain values, which are also the options of each call to it."""
    basis = Basis("count" if takes == "label" else "mean")  # Labels have few losses to choose from.
    scale = Scale(direction, (ends[0], ends[1]), takes != "label", basis)
    return Metric(name, _define, "custom", (takes,), scale, streams=True)


def _define(
    prediction: Column,
    truth: Column,
    loss: Column,
    takes: Takes,
    direction: Direction,  # noqa: ARG001
    ends: Sequence[float],
    weight: Column | None = None,
) -> Definition:
    scope: Scope = "labelled" if takes == "label" else "scored"
    inputs = Numbers(prediction, truth, weight, reads=(loss,))
    return inputs.define(
        partial(Groups.mean, scope=scope), _losses, loss, takes, tuple(ends), scope
    )


def _check_inputs(rows: NumberRows, takes: Takes, keep: Array | None) -> None:
    prediction, truth = rows.inputs.prediction, rows.inputs.truth
    if takes == "number":
        rows.finite(prediction)
        rows.finite(truth)
    elif takes == "probability":
        rows.probabilities(prediction, keep)
        rule = "the truth must be Boolean, or 0 and 1. Pass `pl.col(...) == positive_class`."
        rows.flags(truth, keep, rule)
    else:
        for column in (prediction, truth):
            if (series := rows.column(column)).dtype.is_float():
                rows.numbers(column, buffers.both(keep, buffers.present(series)), -np.inf, np.inf)


def _losses(
    rows: NumberRows, loss: Column, takes: Takes, ends: tuple[float, float], scope: Scope
) -> Array:
    keep, series = rows.keep(scope), rows.column(loss)
    _check_inputs(rows, takes, keep)
    if not (series.dtype.is_numeric() or series.dtype == pl.Boolean):
        raise InputError(f"the loss is {series.dtype}. Make it a number or a Boolean.")
    low, high = max(ends[0] - _ROUNDING, -LARGEST), min(ends[1] + _ROUNDING, LARGEST)
    losses = rows.unchecked(loss, keep, harmless=min(max(0, low), high))
    good = buffers.both((losses >= low) & (losses <= high), buffers.present(series))
    if good is not None and (bad := ~good if keep is None else keep & ~good).any():
        row = int(np.argmax(bad))
        truth, prediction = (
            f"{rows.name(column)!r} is {rows.column(column)[row]!r}"
            for column in (rows.inputs.truth, rows.inputs.prediction)
        )
        span = "" if ends == UNBOUNDED else f" from {ends[0]:g} to {ends[1]:g}"
        raise InputError(
            f"the loss is {series[row]!r} where {truth} and {prediction}, but it must be a finite "
            f"number{span}. Give that case a value with `pl.when`, or drop such rows."
        )
    return losses
