"""What curves are made of: the rows that pass each threshold, and lists of points."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_eval import kernels
from polars_eval.inputs.classes import ClassRows
from polars_eval.inputs.rows import Term, row_weights
from polars_eval.metrics.labels.counts import ClassGroups
from polars_eval.support import buffers, limits, options
from polars_eval.support.types import Array
from polars_eval.tallies.dense import Histogram
from polars_eval.tallies.plan import to_series
from polars_eval.tallies.table import Table


@dataclass(frozen=True)
class Curve:
    """The points of many groups, laid end to end. Calling it builds the List column."""

    offsets: Array
    fields: Mapping[str, Array]
    listed: Array | None = None
    """Flags the points that the List shows, if that is not all of them."""

    def __call__(self) -> pl.Series:
        table = Table(self.offsets, tuple(self.fields.values()))
        if self.listed is not None:
            table = table.filter(self.listed)
        points = pl.DataFrame(list(map(to_series, table.columns, self.fields)))
        return buffers.nest(table.offsets, points.to_struct())


class Sweep(NamedTuple):
    """Each group's thresholds, highest first, with the weight at or above each on either side."""

    offsets: Array
    thresholds: Array
    hits: Array
    false_alarms: Array

    @classmethod
    def exact(cls, table: Table, *, origin: bool = False) -> "Sweep":
        """Stop at each distinct score of a sorted table of `(score, is positive)`."""
        scores, positive = table.columns
        offsets, points = kernels.curves.passing(
            table.offsets, scores, positive, table.weights, origin
        )
        return cls(offsets, *points)

    @classmethod
    def on_grid(
        cls,
        groups: ClassGroups,
        stated: Callable[[ClassRows], Array],
        happened: Callable[[ClassRows], Array],
        points: int,
    ) -> "Sweep":
        """Stop at evenly spaced thresholds from 1 to 0, which needs no sort and holds no rows."""
        terms = Term(_cell, (stated, happened, points)), Term(row_weights, ("scored",))
        cells = groups[Histogram(terms, 2 * points)].reshape(groups.size, 2, points)
        passed = cells[..., ::-1].cumsum(axis=2)
        thresholds = np.tile(np.arange(points)[::-1] / (points - 1), groups.size)
        offsets = np.arange(groups.size + 1) * points
        return cls(offsets, thresholds, passed[:, 1].ravel(), passed[:, 0].ravel())

    def spread(self, per_group: Array) -> Array:
        """Repeat each group's value for each of its points."""
        return np.repeat(per_group, np.diff(self.offsets))

    def overall(self, passed: Array) -> Array:
        """Give each point the count at its group's lowest threshold, which every row passes."""
        sizes = np.diff(self.offsets)
        return np.repeat(passed[self.offsets[1:][sizes > 0] - 1], sizes[sizes > 0])

    def share(self, passed: Array) -> Array:
        """Divide a count by the whole group's. Where that is 0, the share is 0 / 0: undefined."""
        overall = self.overall(passed)
        return np.divide(passed, overall, out=overall)

    def curve(self, **fields: Array) -> Curve:
        return Curve(self.offsets, {"threshold": self.thresholds, **fields})


def _cell(
    rows: ClassRows,
    stated: Callable[[ClassRows], Array],
    happened: Callable[[ClassRows], Array],
    points: int,
) -> Array:
    """Find the highest threshold that each row passes, among the cells for its side."""
    values = rows[Term(stated)]
    # The product can round across a threshold, so the nearest threshold itself decides.
    nearest = np.rint(values * (points - 1))
    cells: Array = nearest.astype(np.uint16)
    cells -= values < rows.in_own_type(nearest / (points - 1))
    cells += rows[Term(happened)] * np.uint16(points)
    return cells


def check_points(points: int | None) -> None:
    if points is not None:
        options.whole_number("points", points, 2, limits.BINS + 1)


class MeanPrecisions(NamedTuple):
    """The share of flags at or above a row's score, averaged in two ways."""

    over_flagged: Array
    over_rows: Array


def mean_precisions(table: Table) -> MeanPrecisions:
    """Sweep a sorted table of `(score, flag)` without keeping its points."""
    scores, flags = table.columns
    means = kernels.curves.mean_precisions(table.offsets, scores, flags, table.weights)
    return MeanPrecisions(*means.clip(0, 1))
