"""The decorator that turns a metric's definition into its public function."""

from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Any, Literal, ParamSpec

import polars as pl

from polars_eval.expressions.calls import Call
from polars_eval.expressions.catalogue import (
    METRICS,
    UNBOUNDED,
    Basis,
    Direction,
    Kind,
    Metric,
    Scale,
)
from polars_eval.expressions.json_options import plain_option
from polars_eval.inputs.rows import Definition
from polars_eval.support.errors import Blame, InputError, suggest
from polars_eval.support.types import Column, Columns

P = ParamSpec("P")

_ONE_COLUMN = ("Column", "Columns")
_ONLY_COLUMNS = ("Column", "Column | None")

FUNCTIONS: dict[str, Callable[..., pl.Expr]] = {}
"""The public function of each declared metric."""


def metric(
    family: str,
    takes: tuple[Kind, ...],
    direction: Direction = None,
    range: tuple[float, float] = UNBOUNDED,  # noqa: A002
    *,
    streams: bool = False,
    needs_order: bool = False,
    fields: Mapping[str, Scale | None] | None = None,
    returns: Literal["number", "struct", "list"] = "number",
    basis: Basis = Basis(),  # noqa: B008
    gains_from_nulls: bool = False,
) -> Callable[[Callable[P, Definition]], Callable[P, pl.Expr]]:
    """Declare a metric: put it in the catalogue, and make it return an expression.

    The decorated function checks its options and gives a `Definition`. It never sees the user's
    expressions: each parameter annotated as a `Column` or as `Columns` receives a name, under
    which the rows will hold that column. Several `Columns` arrive as one Struct. The annotations
    are read as written, so the module needs `from __future__ import annotations`.
    """

    def declare(define: Callable[P, Definition]) -> Callable[P, pl.Expr]:
        name = define.__name__
        skips_nulls = not {"label", "flag"} & set(takes)
        scale = Scale(direction, range, skips_nulls, basis, gains_from_nulls)
        shape = "struct" if fields else returns
        declared = Metric(
            name, define, family, takes, scale, streams, needs_order, shape, fields or {}
        )
        METRICS[name] = declared
        FUNCTIONS[name] = function = _public_function(declared)
        return function

    return declare


def _public_function(declared: Metric) -> Callable[..., pl.Expr]:
    annotations = {name: str(hint) for name, hint in declared.define.__annotations__.items()}
    first = next(iter(annotations))
    takes_columns = {name: hint for name, hint in annotations.items() if "Column" in hint}

    @wraps(declared.define)
    def function(*positional: Column, **options: Any) -> pl.Expr:
        if len(positional) > 1:
            raise TypeError(
                f"{declared.name}() takes only `{first}` by position. "
                f"Name the others, as in `{list(annotations)[1]}=...`."
            )
        if unknown := [name for name in options if name not in annotations]:
            known = [name for name in annotations if name != "return"]
            raise TypeError(
                f"{declared.name}() has no option {unknown[0]!r}. {suggest(unknown[0], known)}"
            )
        options.update(zip([first], positional, strict=False))
        inputs = {}
        for name, hint in takes_columns.items():
            value = options.get(name)
            if "Columns" in hint and value is not None:
                inputs[name] = _one_struct(declared.name, name, to_exprs(options.pop(name)))
            elif isinstance(value, str | pl.Expr):
                inputs[name] = to_expr(options.pop(name))
            elif name in options and hint in (_ONE_COLUMN if value is None else _ONLY_COLUMNS):
                with Blame(declared.name):
                    checked_column(name, value)
        plain = {name: plain_option(value) for name, value in options.items()}
        return Call.of(declared, plain, tuple(inputs)).expression(list(inputs.values()))

    function.__annotations__["return"] = "pl.Expr"  # Shared with `define`, which `help` reads.
    return function


def _one_struct(metric: str, name: str, exprs: list[pl.Expr]) -> pl.Expr:
    """Pack columns together, telling apart those that share a name, as `x` and `x ** 2` do."""
    if not exprs:
        raise InputError(f"{metric}: `{name}` is empty. Name at least one column.")
    fields: list[pl.Expr] = []
    seen = set()
    for position, expr in enumerate(exprs):
        output, mark = expr.meta.output_name(raise_if_undetermined=False), f" ({name}[{position}])"
        if expr.meta.has_multiple_outputs():
            fields.append(expr if expr.meta.is_column_selection() else expr.name.suffix(mark))
        else:
            apart = output in seen or not expr.meta.is_column()
            fields.append(expr.alias(f"{output}{mark}") if apart else expr)
            seen.add(output)
    return pl.struct(fields).alias(name)


def to_expr(column: Column) -> pl.Expr:
    return pl.col(column) if isinstance(column, str) else column


def checked_column(role: str, column: object) -> pl.Expr:
    if not isinstance(column, str | pl.Expr):
        raise InputError(
            f"`{role}` must be a column's name or an expression, got {column!r:.60}. "
            "Put values in the frame, or use `pl.lit` for a constant."
        )
    return to_expr(column)


def to_exprs(columns: Columns | None) -> list[pl.Expr]:
    if columns is None:
        return []
    several = isinstance(columns, Iterable) and not isinstance(columns, str | pl.Expr | pl.Series)
    listed: list[Any] = list(columns) if several else [columns]  # type: ignore[arg-type]
    for column in listed:
        if not isinstance(column, str | pl.Expr):
            raise InputError(
                f"Columns are given by name or as expressions, got {type(column).__name__} "
                f"{column!r:.40}. Put values in the frame first."
            )
    return list(map(to_expr, listed))
