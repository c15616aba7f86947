"""Build a belief from a column per class."""

from collections.abc import Mapping, Sequence

import polars as pl

from polars_eval.core.declare import plain_option, to_expr, to_exprs
from polars_eval.core.errors import Blame, InputError
from polars_eval.core.labels import checked_classes
from polars_eval.core.types import Column, Columns, Label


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
        counted = not any(expr.meta.has_multiple_outputs() for expr in listed)
        if by_class or (counted and len(names) != len(listed)):
            raise InputError(f"belief: `classes` must name each unnamed column once, got {names}.")
        struct = struct.struct.rename_fields(names)
    known = pl.any_horizontal(field.is_not_null() for field in fields)
    return pl.when(known).then(struct).alias("belief")
