"""The keys that cut a frame into groups, strata, units and arms."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from polars_eval.expressions.calls import name_of
from polars_eval.expressions.inspection import Found
from polars_eval.inference.dependence import Blocks, Crossed, Unit, columns_of
from polars_eval.inference.samples import Blocking, Samples
from polars_eval.scoring.columns import expand, schema_of
from polars_eval.scoring.numbering import run_numbers
from polars_eval.scoring.spec import TallySpec
from polars_eval.support.errors import InputError
from polars_eval.support.types import Array, Column, Columns


class UnitKeys:
    """The keys of tallies to resample: by, strata, unit and arm, in that order and each once.

    A group of those tallies is a *cell*: one unit's rows in one `by` group and one arm.
    """

    def __init__(
        self,
        schema: pl.Schema,
        unit: Unit,
        by: Columns | None = None,
        strata: Columns | None = None,
        arm: Column | None = None,
    ) -> None:
        self.exprs: dict[str, pl.Expr] = {}
        self.are_rows = unit is None
        self.by = self._add(schema, "by", by)
        self.by_columns = self.columns
        self.strata = self._add(schema, "strata", strata)
        rows = pl.int_range(pl.len()).alias("row")
        self.unit = self._add(schema, "unit", rows if unit is None else columns_of(unit))
        self.arm = self._add(schema, "arm", arm)
        if not self.unit:
            raise InputError("`unit` names no column. To resample rows, pass `unit=None`.")
        self.schema = schema_of(schema, self.columns)
        self.is_crossed, self.blocking = isinstance(unit, Crossed), None
        if isinstance(unit, Blocks):
            self.blocking = Blocking(unit.length, was_asked=True)
        elif len(self.unit) == 1 and self.schema[self.unit[0]] in (pl.Date, pl.Datetime):
            self.blocking = Blocking(None, was_asked=False)
        if self.blocking and len(self.unit) > 1:
            raise InputError(f"`blocks` takes one column, got {self.unit}. Join them into one.")
        if self.is_crossed and self.strata:
            raise InputError("`strata` cannot go with `crossed` units. Leave one of them out.")

    @property
    def columns(self) -> list[pl.Expr]:
        return [e if name_of(e) == name else e.alias(name) for name, e in self.exprs.items()]

    def _add(self, schema: pl.Schema, role: str, columns: Columns | None) -> list[str]:
        require_columns(role, columns)
        names = []
        for expr in expand(schema, columns):
            name = name_of(expr)
            while not self.exprs.setdefault(name, expr).meta.eq(expr):
                name += f"_{role}"
            names.append(name)
        return list(dict.fromkeys(names))

    def spec(self, schema: pl.Schema, metrics: Sequence[Found]) -> TallySpec:
        """Prepare to tally some metrics for each cell."""
        units = [name for name in self.exprs if name not in (*self.by, *self.arm)]
        return TallySpec(schema, self.columns, metrics, units)

    def result_schema(self, columns: dict[str, pl.DataType]) -> pl.Schema:
        """Put the `by` columns before the given ones."""
        if clash := next((name for name in self.by if name in columns), None):
            raise InputError(
                f"The result has its own column {clash!r}. Rename that key, as in "
                f"`by=pl.col({clash!r}).alias(...)`."
            )
        return pl.Schema({**{name: self.schema[name] for name in self.by}, **columns})

    def check(self, keys: pl.DataFrame) -> None:
        """Refuse cells that belong to no unit or arm, and units that are in two strata."""
        for role, names in ("unit", self.unit), ("arm", self.arm):
            for key in keys.select(names):
                if key.has_nulls() or (key.dtype.is_float() and key.is_nan().any()):
                    raise InputError(
                        f"The {role} column {key.name!r} holds "
                        f"{'null' if key.has_nulls() else 'NaN'}. Give those rows their {role}, "
                        "or filter them out."
                    )
        if self.strata:
            placed = keys.drop(self.arm).unique(maintain_order=True)
            twice = placed.filter(placed.select(*{*self.by, *self.unit}).is_duplicated())
            if twice.height:
                raise InputError(
                    f"The unit {twice.select(self.unit).row(0, named=True)} is in more than one "
                    f"stratum of {self.strata}. If these are different units, add the strata "
                    "to `unit`; otherwise give each unit one stratum."
                )

    def groups(self, keys: pl.DataFrame) -> tuple[Array, int]:
        """Give the `by` group of each cell, and the number of groups."""
        group = run_numbers(keys, self.by)
        return group, int(group.max(initial=-1)) + 1 if self.by else 1

    def samples_of(self, keys: pl.DataFrame, offsets: Array, cells: Array | slice) -> Samples:
        """Make samples whose units are the listed cells."""
        strata = run_numbers(keys, self.strata)[cells] if self.strata else None
        factors = None
        if self.is_crossed:
            factors = np.column_stack([keys[name].rank("dense") for name in self.unit])[cells]
        return Samples(offsets, strata, self.blocking, factors)

    def samples(self, keys: pl.DataFrame) -> Samples:
        """Make a sample of each `by` group's cells."""
        group, groups = self.groups(keys)
        return self.samples_of(keys, np.searchsorted(group, np.arange(groups + 1)), slice(None))

    def labels(self, keys: pl.DataFrame, groups: Array) -> dict[str, pl.Series]:
        """Give the `by` columns for the listed groups."""
        cells = np.searchsorted(self.groups(keys)[0], groups)
        return {name: keys[name].gather(cells) for name in self.by}


def require_columns(option: str, columns: object) -> None:
    given = columns if isinstance(columns, list | tuple) else [columns]
    if columns is not None and not all(isinstance(each, str | pl.Expr) for each in given):
        raise InputError(
            f"`{option}` must be names of columns or expressions, got {columns!r:.60}."
        )
