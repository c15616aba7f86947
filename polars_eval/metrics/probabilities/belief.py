"""Build a belief from a column per class."""

from collections.abc import Mapping, Sequence
from functools import partial

import polars as pl

from polars_eval.expressions.calls import name_of
from polars_eval.expressions.declare import to_expr, to_exprs
from polars_eval.expressions.json_options import plain_option
from polars_eval.expressions.polars_behaviour import Typed, with_dtypes
from polars_eval.inputs.beliefs import has_any
from polars_eval.inputs.labels import checked_classes
from polars_eval.support.errors import Blame, InputError, listing
from polars_eval.support.types import Column, Columns, Label


def belief(
    *columns: Columns | Mapping[Label, Column],
    classes: Sequence[Label] | None = None,
    prefix: str = "p_",
    **named: Column,
) -> pl.Expr:
    """Gather a column per class into one belief: a Struct, named `belief`, with a field per class.

    A row whose columns are all null is a null belief.

    Parameters
    ----------
    *columns
        Names, expressions or selectors; or a mapping from each class to its column.
    classes
        The class of each column, in order. Without it, a class is its column's name less `prefix`.
        An order that the columns' names contradict is refused.
    **named
        Columns, each under the name of its class.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["away"], "p_away": [0.75], "p_home": [0.25]})
    >>> df.select(pe.belief("p_away", "p_home").eval.brier("y")).item()
    0.125
    >>> df.select(pe.belief(out="p_away", home="p_home")).item()
    {'out': 0.75, 'home': 0.25}
    """
    listed: list[pl.Expr] = []
    by_class: dict[Label, Column] = {}
    for item in (*columns, named):
        if isinstance(item, Mapping):
            by_class.update(item.items())
        else:
            listed += to_exprs(item)
    if not listed and not by_class:
        raise InputError("belief: give a column for each class, as in `pe.belief('p_a', 'p_b')`.")
    fields = [expr.name.map(lambda name: name.removeprefix(prefix)) for expr in listed]
    fields += [to_expr(column).alias(str(label)) for label, column in by_class.items()]
    struct = pl.struct(fields)
    if classes is not None:
        with Blame("belief"):
            names = [str(label) for label in checked_classes(plain_option(classes)) or ()]
        if by_class:
            raise InputError("belief: pass `classes` or name the columns by class, but not both.")
        if any(expr.meta.has_multiple_outputs() for expr in listed):
            struct = with_dtypes([struct], partial(_selected_as, names))
        else:
            _require_order([name_of(expr) for expr in listed], names)
            struct = pl.struct(map(pl.Expr.alias, listed, names))
    return pl.when(has_any(fields)).then(struct).alias("belief")


def _selected_as(classes: Sequence[str], typed: Typed) -> pl.Expr:
    ((struct, dtype),) = typed
    assert isinstance(dtype, pl.Struct)
    _require_order([field.name for field in dtype.fields], classes)
    return struct.struct.rename_fields(classes)


def _require_order(columns: Sequence[str], classes: Sequence[str]) -> None:
    if len(columns) != len(classes):
        raise InputError(
            f"belief: `classes` must name each of {len(columns)} columns once, got "
            f"{listing(classes)}."
        )
    if (named := classes_named(columns, classes)) not in (None, list(classes)):
        raise InputError(
            f"belief: `classes` lists {listing(classes)}, but the columns' names are in the order "
            f"{listing(named or ())}. List them in that order, or map each class to its column."
        )


def classes_named(columns: Sequence[str], classes: Sequence[str]) -> list[str] | None:
    """Give each column's class, if every class begins or ends the name of just one column."""
    by_spelling = {label.casefold(): label for label in classes}
    named = []
    for column in map(str.casefold, columns):
        cuts = [at for at, letter in enumerate(column) if not letter.isalnum()]
        parts = [column, *(column[at + 1 :] for at in cuts), *(column[:at] for at in cuts)]
        spelling = max((part for part in parts if part in by_spelling), key=len, default=None)
        named += [] if spelling is None else [by_spelling[spelling]]
    return named if sorted(named) == sorted(classes) else None
