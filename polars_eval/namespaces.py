"""The `.eval` accessors. Each method hands its expression or frame to the function of its name."""

import inspect
import sys
from collections.abc import Callable
from types import MethodType
from typing import Any, NoReturn

import polars as pl

from polars_eval.expressions.declare import FUNCTIONS
from polars_eval.support.caching import once
from polars_eval.support.errors import suggest

_FRAME_FUNCTIONS = (
    *("score", "bootstrap", "compare", "compare_models", "with_folds", "report", "table"),
    *("match_events", "summarise_events", "label_from_intervals"),
)


class _Accessor:
    def __init__(self, subject: object) -> None:
        self.subject = subject

    def __getattr__(self, name: str) -> NoReturn:
        known = (each for each in vars(type(self)) if not each.startswith("_"))
        raise AttributeError(f"`.eval` has no {name!r}. {suggest(name, known)}")


class ExprMethods(_Accessor):
    """Metrics of a column of predictions. `polars_eval.catalogue()` lists them."""


class FrameMethods(_Accessor):
    """The functions that take a DataFrame or a LazyFrame first."""

    @property
    def plot(self) -> "PlotMethods":
        """The pictures of `polars_eval.plot`, drawn from this frame."""
        return PlotMethods(self.subject)


class PlotMethods:
    """The pictures of `polars_eval.plot`, which all take a frame first and load on first use."""

    def __init__(self, subject: object) -> None:
        self.subject = subject

    def __dir__(self) -> list[str]:
        return list(sys.modules["polars_eval"].plot.__all__)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in dir(self):
            raise AttributeError(f"`.eval.plot` has no {name!r}. {suggest(name, dir(self))}")
        return MethodType(getattr(sys.modules["polars_eval"].plot, name), self.subject)


class _Method:
    """A public function as a method. It is looked up on first use, since some load late."""

    def __init__(self, name: str, *, takes_second_column: bool = False) -> None:
        self.name = name
        self.takes_second_column = takes_second_column

    def __get__(self, accessor: _Accessor | None, owner: type) -> Callable[..., Any]:
        return self.function if accessor is None else MethodType(self.function, accessor.subject)

    @once
    def function(self) -> Callable[..., Any]:
        function: Callable[..., Any] = getattr(sys.modules["polars_eval"], self.name)
        return _with_second_by_position(function) if self.takes_second_column else function


def _with_second_by_position(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let the truth, a keyword of the function, be the method's one positional argument."""
    signature = inspect.signature(function)
    first, *others = signature.parameters.values()
    if not others:
        return function
    second = others[0].replace(kind=inspect.Parameter.POSITIONAL_OR_KEYWORD)

    def method(subject: pl.Expr, *column: object, **options: Any) -> Any:
        if len(column) + (second.name in options) > 1:
            raise TypeError(
                f"{function.__name__}() takes `{second.name}` once, and its options by name."
            )
        return function(subject, **dict(zip([second.name], column, strict=False)), **options)

    method.__name__, method.__doc__ = function.__name__, function.__doc__
    method.__signature__ = signature.replace(parameters=[first, second, *others[1:]])  # type: ignore[attr-defined]
    return method


def register() -> None:
    """Add `.eval` to expressions and frames, once every metric is declared."""
    for name in [*FUNCTIONS, "paired_difference"]:
        setattr(ExprMethods, name, _Method(name, takes_second_column=True))
    ExprMethods.bootstrap = _Method("bootstrap_expression")  # type: ignore[attr-defined]
    for name in _FRAME_FUNCTIONS:
        setattr(FrameMethods, name, _Method(name))
    pl.api.register_expr_namespace("eval")(ExprMethods)
    pl.api.register_dataframe_namespace("eval")(FrameMethods)
    pl.api.register_lazyframe_namespace("eval")(FrameMethods)
