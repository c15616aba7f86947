"""A metric as lists of each group's rows, which kernels tally and finish in one call."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from math import prod

import numpy as np
import polars as pl

from polars_eval.expressions.polars_behaviour import KEEP_IN_PLACE, map_groups, map_rows
from polars_eval.expressions.records import Records
from polars_eval.inputs.vocabulary import Vocabulary
from polars_eval.support import buffers
from polars_eval.support.threads import parallel_map
from polars_eval.support.types import Array
from polars_eval.tallies.dense import Dense, Runs
from polars_eval.tallies.plan import Plan
from polars_eval.tallies.store import BATCH_ROWS, TallyStore, Terms, blocks


def imploded_inputs(plan: Plan, inputs: Mapping[str, pl.Expr]) -> pl.Expr:
    """Implode the columns as they are, and read them while finishing: best for narrow columns."""
    spec = TallyStore([plan])

    def finish(lists: Sequence[pl.Series]) -> pl.Series:
        offsets, items = zip(*map(buffers.lists, lists), strict=True)
        columns = dict(zip(inputs, map(pl.Series, items), strict=True))

        def terms_of(rows: slice) -> Terms:
            size = rows.stop - rows.start
            return spec.read({key: c.slice(rows.start, size) for key, c in columns.items()})

        return _finish(plan, spec.vocabulary, offsets[0], terms_of)

    return map_groups([expr.implode() for expr in inputs.values()], finish, plan.dtype)


def imploded_terms(plan: Plan, inputs: Mapping[str, pl.Expr]) -> pl.Expr:
    """Read the rows first, and implode only their terms: best for beliefs and text."""
    records = Records(plan)

    def finish(lists: Sequence[pl.Series]) -> pl.Series:
        offsets, packed = records.unpack(lists[0])
        vocabulary = records.spec.vocabulary
        return _finish(plan, vocabulary, offsets, lambda rows: records.terms(packed[rows]))

    rows = map_rows(inputs, records.pack, records.dtype, KEEP_IN_PLACE)
    # Only an unordered implode runs in the streaming group-by, which frees the inputs as it goes.
    return map_groups([rows.implode(maintain_order=False)], finish, plan.dtype)


def _finish(
    plan: Plan, vocabulary: Vocabulary, offsets: Array, terms_of: Callable[[slice], Terms]
) -> pl.Series:
    """Work through the groups in blocks, getting the terms of some rows at a time."""
    dense = [tally for tally in plan.tallies if isinstance(tally, Dense)]
    cells = sum(prod(tally.shape(len(vocabulary))) for tally in dense)
    holds_rows = len(dense) < len(plan.tallies)

    def finish_block(block: slice) -> pl.Series:
        bounds, store = offsets[block.start : block.stop + 1], TallyStore([plan], vocabulary)
        start, stop, slots = int(bounds[0]), int(bounds[-1]), Runs.one_per_group(bounds).slots
        # Rows that are held would only have to be joined again.
        cuts = () if holds_rows else range(start + 2 * BATCH_ROWS, stop, BATCH_ROWS)
        batches = [slice(*ends) for ends in pairwise([start, *cuts, stop])]
        for rows, terms in zip(batches, parallel_map(terms_of, batches), strict=True):
            inside = bounds.clip(rows.start, rows.stop) if cuts else bounds
            store.add(terms, Runs(inside - rows.start, slots), len(slots))
        store.settle(slots)
        return store.finish_block([plan], slice(0, len(slots)))[0]

    return pl.concat(list(parallel_map(finish_block, blocks(np.diff(offsets) + cells // 4))))
