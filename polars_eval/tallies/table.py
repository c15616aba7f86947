"""Rows of many groups, laid end to end."""

from typing import NamedTuple

import numpy as np

from polars_eval import kernels
from polars_eval.support.buffers import offsets_of
from polars_eval.support.types import Array
from polars_eval.tallies.sorting import sorted_in_groups


class Table(NamedTuple):
    """Group `g` is rows `offsets[g]` to `offsets[g + 1]`. Weights are positive, or None for 1."""

    offsets: Array
    columns: tuple[Array, ...]
    weights: Array | None = None

    @property
    def groups(self) -> int:
        return len(self.offsets) - 1

    @property
    def sizes(self) -> Array:
        return np.diff(self.offsets)

    def spread(self, per_group: Array) -> Array:
        """Repeat each group's value for each of its rows."""
        return np.repeat(per_group, self.sizes, axis=0)

    def total(self, values: Array | None = None) -> Array:
        """Sum a value per row, or 1, times the weights, in each group."""
        if self.weights is not None:
            values = self.weights if values is None else values * self.weights
        if values is None:
            return self.sizes.astype(np.float64)
        totals = np.zeros(self.groups)
        slots = np.arange(self.groups, dtype=np.uint32)
        kernels.tallies.add_totals(totals, self.offsets, slots, values)
        return totals

    def in_shares(self) -> "Table":
        """Make each group's weights sum to 1, so that products neither overflow nor vanish."""
        weights = 1 if self.weights is None else self.weights
        return self._replace(weights=weights / self.spread(self.total()))

    def quantiles(self, *shares: float) -> Array:
        """Give a column per share: quantiles of the first column, by which rows must be sorted."""
        values, wanted = self.columns[0], np.array(shares, np.float64)
        return kernels.ranking.quantiles(self.offsets, values, self.weights, wanted)

    def edges(self, bins: int) -> Array:
        """Give the `bins + 1` edges of equally filled bins: NumPy's linear quantiles."""
        return kernels.ranking.quantile_edges(self.offsets, self.columns[0], self.weights, bins)

    def binned(self, edges: Array, values: Array) -> Array:
        """Sum weighted values by the bin `(edges[i], edges[i + 1]]` of the first column."""
        inner = np.ascontiguousarray(edges[:, 1:-1])
        cells = kernels.ranking.bin_by_edges(self.offsets, self.columns[0], inner)
        weighted = values * (1.0 if self.weights is None else self.weights)
        totals = np.zeros((self.groups, 1, edges.shape[1] - 1))
        slots = self.spread(np.arange(self.groups, dtype=np.uint32))
        kernels.tallies.add_cells(totals, slots, cells[:, None], weighted[:, None])
        return totals[:, 0]

    def _rows(self, offsets: Array, rows: slice | Array) -> "Table":
        weights = None if self.weights is None else self.weights[rows]
        return Table(offsets, tuple(column[rows] for column in self.columns), weights)

    def filter(self, keep: Array) -> "Table":
        if keep.all():
            return self
        rows = np.flatnonzero(keep)
        return self._rows(np.searchsorted(rows, self.offsets), rows)

    def take(self, groups: slice | Array) -> "Table":
        """Pick groups, which may repeat."""
        if isinstance(groups, slice):
            offsets = self.offsets[groups.start : groups.stop + 1]
            return self._rows(offsets - offsets[0], slice(offsets[0], offsets[-1]))
        starts = self.offsets[groups]
        sizes = self.offsets[groups + 1] - starts
        offsets = offsets_of(sizes)
        return self._rows(offsets, np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], sizes))

    def pool(self, size: int) -> "Table":
        """Join each `size` consecutive groups into one."""
        return self._replace(offsets=np.ascontiguousarray(self.offsets[::size]))

    def sort(self) -> "Table":
        """Sort each group by its first column, which is Float64. Ties keep no set order."""
        arrays = self.columns if self.weights is None else (*self.columns, self.weights)
        arrays = sorted_in_groups(self.offsets, arrays)
        weights = None if self.weights is None else arrays[-1]
        return Table(self.offsets, arrays[: len(self.columns)], weights)
