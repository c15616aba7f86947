"""Metrics that users define from a loss for each row.

The loss is an expression, so it travels as one more input column. A query then holds none of the
user's Python code, and workers need not import it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any, Protocol, TypeAlias, overload

import polars as pl

from polars_eval.expressions.calls import Call
from polars_eval.expressions.catalogue import UNBOUNDED, Direction
from polars_eval.expressions.custom import Takes, custom_metric
from polars_eval.expressions.declare import checked_column
from polars_eval.support import options
from polars_eval.support.errors import Blame, InputError
from polars_eval.support.types import Column

Loss: TypeAlias = Callable[..., pl.Expr]


class CustomMetric(Protocol):
    """The function that `define_metric` gives. Further keywords are passed on to the loss."""

    def __call__(
        self, prediction: Column, *, truth: Column, weight: Column | None = None, **settings: Any
    ) -> pl.Expr: ...


@overload
def define_metric(
    loss: Loss,
    /,
    *,
    name: str | None = None,
    direction: Direction = "lower",
    range: tuple[float, float] = UNBOUNDED,
    takes: Takes = "number",
) -> CustomMetric: ...
@overload
def define_metric(
    *,
    name: str | None = None,
    direction: Direction = "lower",
    range: tuple[float, float] = UNBOUNDED,
    takes: Takes = "number",
) -> Callable[[Loss], CustomMetric]: ...
def define_metric(
    loss: Loss | None = None,
    /,
    *,
    name: str | None = None,
    direction: Direction = "lower",
    range: tuple[float, float] = UNBOUNDED,  # noqa: A002
    takes: Takes = "number",
) -> CustomMetric | Callable[[Loss], CustomMetric]:
    """Define a metric as the weighted mean of a loss for each row. Also works as a decorator.

    The metric is called like the built-in ones, skips and checks rows as they do, and works in
    `score`, `bootstrap`, `compare` and on a cluster. A scored row whose loss is null, NaN,
    infinite or out of range is an `InputError`.

    Parameters
    ----------
    loss
        Takes the expressions `truth` and `prediction`, in that order, and gives an expression
        whose value depends on that row alone.
    name
        Ends the output column's name. The default is the function's own.
    direction
        Which way is better: `"lower"`, `"higher"` or None.
    range
        The least and the greatest value that the loss can have.
    takes
        `"number"` gives the loss two finite Float64 columns. `"probability"` also requires a
        binary truth and a prediction from 0 to 1. `"label"` gives it the columns as they are,
        with the rows whose prediction is null, so that it sets the cost of abstaining.

    Examples
    --------
    >>> @pe.define_metric(direction="higher", range=(0, 1))
    ... def within_one(truth, prediction):
    ...     return (prediction - truth).abs() <= 1
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(within_one("p", truth="y")).to_dicts()
    [{'p_within_one': 0.75}]
    """
    with Blame("define_metric"):
        options.one_of("direction", direction, ("lower", "higher", None))
        options.one_of("takes", takes, ("number", "probability", "label"))
        ends = _checked_range(range)
    declare = partial(_declare, name, {"takes": takes, "direction": direction, "ends": ends})
    return declare if loss is None else declare(loss)


def _checked_range(ends: object) -> tuple[float, float]:
    match ends:
        case (Real() as low, Real() as high) if low < high:
            return float(low), float(high)
    raise InputError(f"`range` must be a low and a high end, as in (0, math.inf), got {ends!r}.")


def _checked_name(name: str | None, loss: Loss) -> str:
    if not callable(loss):
        raise InputError(f"the loss must be a function of `truth` and `prediction`, got {loss!r}.")
    name = getattr(loss, "__name__", None) if name is None else name
    if not isinstance(name, str) or name in ("", "<lambda>"):
        raise InputError(f'the metric needs a name, got {name!r}. Pass one, as in `name="cost"`.')
    return name


def _declare(name: str | None, declaration: dict[str, Any], loss: Loss) -> CustomMetric:
    with Blame("define_metric"):
        declared = custom_metric(_checked_name(name, loss), **declaration)
    takes = declaration["takes"]

    def function(
        prediction: Column, *, truth: Column, weight: Column | None = None, **settings: Any
    ) -> pl.Expr:
        given = {"prediction": prediction, "truth": truth}
        given |= {} if weight is None else {"weight": weight}
        with Blame(declared.name):
            inputs = {role: checked_column(role, value) for role, value in given.items()}
            inputs["loss"] = _apply(loss, takes, inputs["truth"], inputs["prediction"], settings)
        return Call.of(declared, declaration, tuple(inputs)).expression(list(inputs.values()))

    function.__name__ = function.__qualname__ = declared.name
    function.__doc__, function.__module__ = loss.__doc__, loss.__module__
    return function


def _apply(
    loss: Loss, takes: Takes, truth: pl.Expr, prediction: pl.Expr, settings: dict[str, Any]
) -> pl.Expr:
    if takes != "label":
        truth, prediction = (each.cast(pl.Float64, strict=False) for each in (truth, prediction))
    losses = loss(
        truth, prediction.clip(0, 1) if takes == "probability" else prediction, **settings
    )
    if not isinstance(losses, pl.Expr):
        raise InputError(
            f"the loss must return a Polars expression, got {losses!r:.60}. "
            "Build it from the two expressions that it is given."
        )
    return losses
