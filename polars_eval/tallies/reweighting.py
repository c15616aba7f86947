"""Resample sorted rows without sorting them again, by changing only their weights."""

from functools import cache

import numpy as np

from polars_eval import kernels
from polars_eval.support import limits
from polars_eval.support.types import Array
from polars_eval.tallies.table import Table
from polars_eval.tallies.tally import Draws, Resampler

_POOLED_ROWS = 1_024  # About how many rows are left, which sets the size of a block of resamples.


def can_pool(table: Table) -> bool:
    return table.groups == 1 and table.offsets[-1] > limits.EXACT_ROWS


def reweighting(table: Table, owner: Array, lots: int) -> Resampler:
    """Repeat the table for each resample, and weight each row by the draws of its owner."""

    def exact(draws: Draws) -> Table:
        offsets, rows, times = kernels.ranking.drawn_rows(table.offsets, owner, draws.counts)
        weights = times if table.weights is None else times * table.weights[rows]
        return Table(offsets, tuple(column[rows] for column in table.columns), weights)

    size = sum(column.size for column in table.columns)
    if not can_pool(table):
        return Resampler(exact, size)
    pooled = cache(lambda: _pooled(table, owner, lots))

    def redrawn(draws: Draws) -> Table:
        if draws.is_exact:
            return exact(draws)
        columns, of_lots = pooled()
        weights = (draws.counts @ of_lots).ravel()
        offsets = np.arange(len(draws) + 1) * of_lots.shape[1]
        repeated = tuple(np.tile(column, len(draws)) for column in columns)
        return Table(offsets, repeated, weights).filter(weights > 0)

    return Resampler(redrawn, size, size - _POOLED_ROWS * len(table.columns))


def _pooled(table: Table, owner: Array, lots: int) -> tuple[list[Array], Array]:
    """Tie each stretch of rows, and keep one of those that are alike, with each lot's weight in it.

    Rows are alike if they agree in every column of flags or codes.
    """
    kinds = np.zeros(len(owner), np.int64)
    for column in table.columns[1:]:
        if column.itemsize <= 2:
            kinds = kinds * (int(column.max()) + 1) + column
    numbers, examples, middles = kernels.ranking.stretches(kinds, np.bincount(kinds))
    cells = np.bincount(numbers * lots + owner, table.weights, len(examples) * lots)
    keys, *others = table.columns
    columns = [keys[middles], *(column[examples] for column in others)]
    return columns, cells.reshape(len(examples), lots).T.astype(float)
