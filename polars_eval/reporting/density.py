"""Histograms of a regression's rows, from one pass with no range known beforehand."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

_TAIL = 0.005


def cell_width(span: float, cells: int) -> float:
    """Give the least power of two of which `cells` cover a span, or 0 for no span."""
    return 2.0 ** math.ceil(math.log2(span / cells)) if span / cells > 0 else 0.0


def coarsened(cells: pl.DataFrame, axes: Sequence[str], width: float) -> pl.DataFrame:
    """Move values down to the edge of their cell, and sum the `weight` in each cell."""
    if width:
        cells = cells.with_columns((pl.col(axes) / width).floor() * width)
    return cells.group_by(pl.exclude("weight")).agg(pl.col("weight").sum())


class Density:
    """The weight in each cell of a grid, whose cells double in width as the range grows.

    Edges are multiples of a power of two, so each cell lies wholly inside one of any wider grid.
    """

    def __init__(self, axes: Sequence[str], cells: int) -> None:
        self.axes, self._most = list(axes), cells
        self._low, self._high = math.inf, -math.inf
        self.width = 0.0
        self.cells: pl.DataFrame | None = None

    def add(self, rows: pl.DataFrame) -> None:
        """Add rows that have the axes, a `weight` and an `arm`."""
        if rows.height:
            self._low = min(self._low, *rows.select(self.axes).min().row(0))
            self._high = max(self._high, *rows.select(self.axes).max().row(0))
            self.width = cell_width(self._high / 2 - self._low / 2, self._most // 2)
        known = [] if self.cells is None else [self.cells]
        self.cells = coarsened(pl.concat([*known, rows]), self.axes, self.width)

    def central(self, cells: int) -> "Grid":
        """Give about so many cells across the middle 99% of the weight on the axes together.

        Each `arm`'s weights become shares of all of its rows.
        """
        assert self.cells is not None
        weight, value = pl.col("weight"), pl.col("value")
        shares = self.cells.with_columns(weight / weight.sum().over("arm"))
        below = weight.cum_sum() / weight.sum()
        values = shares.unpivot(self.axes, index="weight").sort(value)
        middle = values.filter(below > _TAIL, below.shift(fill_value=0) < 1 - _TAIL)["value"]
        width = max(self.width, cell_width(middle[-1] - middle[0], cells)) or 1.0
        low, high = (math.floor(middle[end] / width) * width for end in (0, -1))
        inside = pl.all_horizontal(pl.col(self.axes).is_between(low, high))
        shown = coarsened(shares, self.axes, width).filter(inside).sort("arm", *self.axes)
        return Grid(shown, width, [low, high + width])


class Grid(NamedTuple):
    """Cells by their lower edges, their width, and the span that they lie in."""

    cells: pl.DataFrame
    width: float
    span: list[float]


class Residuals:
    """How predictions fall against the truth, and how their errors are spread."""

    def __init__(self, prediction: pl.Expr, truth: pl.Expr, weight: pl.Expr | None) -> None:
        self._columns = {
            "predicted": prediction.cast(pl.Float64),
            "actual": truth.cast(pl.Float64),
            "weight": pl.lit(1.0) if weight is None else weight.cast(pl.Float64),
        }
        # Far finer than a picture, so that enough is left when outliers are cut off.
        self.pairs = Density(["predicted", "actual"], 512)
        self.errors = Density(["error"], 1 << 14)

    def add(self, batch: pl.DataFrame, arm: str) -> None:
        """Add a batch whose values have been checked."""
        rows = batch.select(arm=arm, **self._columns).drop_nulls(list(self._columns))
        rows = rows.filter(pl.col("weight") > 0)
        self.pairs.add(rows)
        error = pl.col("predicted") - pl.col("actual")
        self.errors.add(rows.select(pl.exclude(self.pairs.axes), error=error))
