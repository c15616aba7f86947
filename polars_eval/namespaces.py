"""The `.eval` accessors. Each method hands its expression or frame to the function of its name."""

import inspect
from collections.abc import Callable
from typing import Any

import polars as pl

import polars_eval
from polars_eval.core.declare import FUNCTIONS


@pl.api.register_expr_namespace("eval")
class ExprMethods:
    def __init__(self, subject: pl.Expr) -> None:
        self._subject = subject

    def bootstrap(self, *args: Any, **options: Any) -> Any:
        from polars_eval.evaluation.bootstrap_expression import bootstrap_expression

        return bootstrap_expression(self._subject, *args, **options)

    def paired_difference(self, control: Any, **options: Any) -> Any:
        return polars_eval.paired_difference(self._subject, control=control, **options)


@pl.api.register_lazyframe_namespace("eval")
@pl.api.register_dataframe_namespace("eval")
class FrameMethods:
    def __init__(self, subject: pl.DataFrame | pl.LazyFrame) -> None:
        self._subject = subject

    def __getattr__(self, name: str) -> Any:
        return lambda *args, **options: getattr(polars_eval, name)(self._subject, *args, **options)


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    second = list(inspect.signature(function).parameters)[1:2]

    def method(self: ExprMethods, *args: Any, **options: Any) -> Any:
        return function(self._subject, **dict(zip(second, args)), **options)

    return method


for _name, _function in FUNCTIONS.items():
    setattr(ExprMethods, _name, _method(_function))
