"""Units that are not independent: consecutive periods, and crossed factors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from polars_eval.expressions.declare import checked_column
from polars_eval.support import options
from polars_eval.support.errors import InputError
from polars_eval.support.types import Column, Columns


@dataclass(frozen=True, eq=False)
class Blocks:
    """What `blocks` gives."""

    column: Column
    length: int | None


@dataclass(frozen=True, eq=False)
class Crossed:
    """What `crossed` gives."""

    factors: tuple[Column, ...]


Unit: TypeAlias = Columns | Blocks | Crossed | None


def blocks(column: Column, length: int | None = None) -> Blocks:
    """A `unit` whose values are consecutive periods, to resample in blocks.

    The default method does this by itself for a unit that is one Date or Datetime column.

    Parameters
    ----------
    column
        The period. Its values are taken in sorted order, and gaps between them are ignored.
    length
        How many periods make a block. By default it follows from each score's autocorrelation.
        A length of 1 takes the periods to be independent.

    Examples
    --------
    >>> df = pl.DataFrame({"week": range(40), "y": 0, "p": range(40)})
    >>> result = df.eval.bootstrap(pe.mae("p", truth="y"), unit=pe.blocks("week", 4))
    >>> result.select("n_units", "n_effective").row(0)
    (40, 10.0)
    """
    checked_column("column", column)
    if length is not None:
        options.whole_number("length", length, 1)
    return Blocks(column, length)


def crossed(*factors: Column) -> Crossed:
    """A `unit` of factors that were each sampled, such as users and the items that they rate.

    Each factor is resampled by itself, and the interval allows for all of them. A list of columns
    is another thing: one nested key.

    Examples
    --------
    >>> df = pl.DataFrame({"user": list("aabbcc"), "item": list("xyxyxy"), "p": [1, 2, 3, 5, 4, 7]})
    >>> df.eval.bootstrap(pl.col("p").mean(), unit=pe.crossed("user", "item"))["n_effective"].item()
    2.0
    """
    if len(factors) < 2:
        raise InputError(
            f"`crossed` needs two factors or more, got {len(factors)}. Pass one column as `unit`."
        )
    for factor in factors:
        checked_column("factor", factor)
    return Crossed(factors)


def renamed(unit: Unit, names: Sequence[str]) -> Unit:
    """Give the same kind of unit over other columns."""
    if isinstance(unit, Crossed):
        return Crossed(tuple(names))
    return Blocks(names[0], unit.length) if isinstance(unit, Blocks) else list(names)


def columns_of(unit: Unit) -> Columns | None:
    """Give the columns that tell units apart."""
    if isinstance(unit, Crossed):
        return list(unit.factors)
    return unit.column if isinstance(unit, Blocks) else unit
