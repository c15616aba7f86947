"""Units that a resample takes or leaves together, such as the days of one block."""

from typing import NamedTuple

import numpy as np

from polars_eval import kernels
from polars_eval.support.buffers import offsets_of
from polars_eval.support.types import Array
from polars_eval.tallies.table import Table


class Lots(NamedTuple):
    """The lot that each unit is in, or None if each is a lot by itself; and the number of lots."""

    of_units: Array | None
    size: int

    def of(self, units: Array) -> Array:
        return units if self.of_units is None else self.of_units[units]

    def total(self, values: Array) -> Array:
        """Sum `values[unit, ...]` over the units of each lot."""
        if self.of_units is None:
            return values
        rows = np.ascontiguousarray(values, float).reshape(len(values), -1)
        totals = np.zeros((self.size, rows.shape[1]))
        kernels.tallies.add_rows(totals, self.of_units, rows)
        return totals.reshape(self.size, *values.shape[1:])

    def members(self, units: Array) -> Table:
        """List the units of each lot of each sample, which is a row of `units`."""
        if self.of_units is None:
            return Table(np.arange(units.size + 1), (units.ravel(),))
        sizes = np.tile(np.bincount(self.of_units, minlength=self.size), len(units))
        order = np.argsort(self.of_units, kind="stable")
        return Table(offsets_of(sizes), (units[:, order].ravel(),))

    def drawn(self, members: Table, positions: Array) -> Table:
        """List the units that each resample takes in each sample, given its lots' `positions`."""
        firsts = np.arange(0, members.groups, self.size)[:, None]
        return members.take((firsts + positions[:, None]).ravel()).pool(positions.shape[1])
