"""A metric as lists of each group's rows, which kernels tally and finish in one call."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import prod

import numpy as np
import polars as pl

from polars_eval.expressions.polars_behaviour import KEEP_IN_PLACE, map_batches, map_groups
from polars_eval.expressions.records import Records
from polars_eval.support import buffers
from polars_eval.support.batches import group_blocks, is_one_batch, row_slices
from polars_eval.support.errors import Blame
from polars_eval.support.threads import parallel_map
from polars_eval.support.types import Array
from polars_eval.tallies.dense import Dense
from polars_eval.tallies.plan import Plan
from polars_eval.tallies.store import TallyStore, Terms
from polars_eval.tallies.tally import Runs


def imploded_terms(plan: Plan, inputs: Mapping[str, pl.Expr]) -> pl.Expr:
    """Read the rows first, and implode only their terms, packed into a record for each row."""
    records = Records(plan)
    rows = map_batches(inputs, records.pack, records.dtype, KEEP_IN_PLACE)
    # Only an unordered implode runs in the streaming group-by, which frees the inputs as it goes.
    lists = rows.implode(maintain_order=False)
    return map_groups([lists], partial(_from_terms, records), plan.dtype)


def _from_terms(records: Records, lists: Sequence[pl.Series]) -> pl.Series:
    offsets, packed = records.unpack(lists[0])
    return _finish(records.plan, offsets, lambda _, rows: records.terms(packed[rows]))


def imploded_inputs(plan: Plan, inputs: Mapping[str, pl.Expr]) -> pl.Expr:
    """Implode the columns as they are, for a plan that learns its classes from the rows.

    Batches that were read apart would give one class different codes. So the labels themselves
    reach the call that finishes the groups, which finds the classes.
    """
    lists = [expr.implode() for expr in inputs.values()]
    return map_groups(lists, partial(_from_inputs, plan), plan.dtype)


def _from_inputs(plan: Plan, lists: Sequence[pl.Series]) -> pl.Series:
    offsets, columns = _aligned(plan, lists)

    def read(store: TallyStore, rows: slice) -> Terms:
        parts = (column.slice(rows.start, rows.stop - rows.start) for column in columns)
        return store.read(dict(zip(plan.columns, parts, strict=True)))

    return _finish(plan, offsets, read)


def _aligned(plan: Plan, lists: Sequence[pl.Series]) -> tuple[Array, list[pl.Series]]:
    """Give the groups' offsets and each list's items. A group's lone item stands for all rows."""
    groups = max(map(len, lists))
    whole = (each if len(each) == groups else each.new_from_index(0, groups) for each in lists)
    offsets, items = zip(*map(buffers.list_items, whole), strict=True)
    sizes = np.diff(offsets)
    longest = np.where(sizes == 1, -1, sizes).max(axis=0)
    rows, columns = np.where(longest < 0, 1, longest), []
    for its_offsets, its_sizes, column in zip(offsets, sizes, items, strict=True):
        if (its_sizes != rows).any():
            if ((its_sizes != rows) & (its_sizes != 1)).any():
                with Blame(plan.name):
                    plan.rows.refuse_length()
            owner = np.repeat(np.arange(groups), rows)
            steps = np.arange(len(owner)) - buffers.offsets_of(rows)[owner]
            column = column.gather(its_offsets[owner] + steps * (its_sizes[owner] > 1))  # noqa: PLW2901
        columns.append(column)
    return buffers.offsets_of(rows), columns


def _finish(plan: Plan, offsets: Array, read: Callable[[TallyStore, slice], Terms]) -> pl.Series:
    """Tally and finish the groups a block at a time, given how to get the terms of some rows."""
    dense = (tally for tally in plan.tallies if isinstance(tally, Dense))
    cells = sum(prod(tally.shape(len(plan.rows.vocabulary))) for tally in dense)

    def tallied(bounds: Array, rows: slice) -> TallyStore:
        store, inside = TallyStore([plan]), bounds.clip(rows.start, rows.stop) - rows.start
        store.add(read(store, rows), Runs.one_per_group(inside), len(bounds) - 1)
        return store

    def finish_block(block: slice) -> pl.Series:
        bounds = offsets[block.start : block.stop + 1]
        start, stop, slots = int(bounds[0]), int(bounds[-1]), Runs.one_per_group(bounds).slots
        batches = [slice(start, stop)] if is_one_batch(stop - start) else row_slices(start, stop)
        parts = parallel_map(partial(tallied, bounds), batches)
        store = next(parts)
        for part in parts:
            store.merge(part, slots, len(slots))
        store.settle(slots)
        return store.finish([plan])[0]

    blocks = group_blocks(np.diff(offsets) + cells // 4)
    return pl.concat(list(parallel_map(finish_block, blocks)))
