"""How well scores order the results of one query by their relevance."""

from __future__ import annotations

import numpy as np

from polars_eval import kernels
from polars_eval.expressions.catalogue import UNIT
from polars_eval.expressions.declare import metric
from polars_eval.inputs.numbers import NumberRows, Numbers, true_value
from polars_eval.inputs.rows import LARGEST, Definition
from polars_eval.support import options
from polars_eval.support.errors import InputError
from polars_eval.support.types import Array, Column
from polars_eval.tallies.groups import Groups, ratio
from polars_eval.tallies.table import Table


def _score(rows: NumberRows) -> Array:
    return rows.numbers(rows.inputs.prediction, rows.keep(), -np.inf, np.inf)


def _non_negative_relevance(rows: NumberRows) -> Array:
    rule = "relevance must be finite and not negative. Shift it so that the least relevant is 0."
    return rows.numbers(rows.inputs.truth, rows.keep(), 0, LARGEST, rule)


def _discounts(table: Table, k: int | None) -> Array:
    """Give 1 / log2(1 + rank) for rows in ascending order, and 0 beyond rank `k`."""
    by_rank = 1 / np.log2(np.arange(table.sizes.max(initial=0)) + 2)
    by_rank[len(by_rank) if k is None else k :] = 0
    return np.asarray(by_rank[table.spread(table.offsets[1:] - 1) - np.arange(table.offsets[-1])])


def _gain(table: Table, discounts: Array) -> Array:
    """Sum the discounted relevance of `(score, relevance)`. Tied rows share their discounts."""
    offsets, (scores, relevance), _ = table.sort()
    blocks, (_, tied, gains) = kernels.curves.pool_ties(offsets, scores, relevance, None)
    _, (_, _, shared) = kernels.curves.pool_ties(offsets, scores, discounts, None)
    return np.where(table.sizes > 0, Table(blocks, ()).total(gains * shared / tied), np.nan)


def _dcg(groups: Groups[NumberRows], k: int | None, log_base: float) -> Array:
    table = groups.kept(_score, true_value)
    return np.asarray(_gain(table, _discounts(table, k)) * np.log2(log_base))


def _ndcg(groups: Groups[NumberRows], k: int | None) -> Array:
    table = groups.kept(_score, _non_negative_relevance)
    discounts = _discounts(table, k)
    ideal = table._replace(columns=table.columns[1:]).sort()
    return ratio(_gain(table, discounts), ideal.total(ideal.columns[0] * discounts)).clip(0, 1)


def _check_cutoff(k: int | None) -> None:
    if k is not None:
        options.whole_number("k", k, 1)


@metric("ranking", ("score",), "higher", needs_order=True)
def dcg(
    prediction: Column, *, truth: Column, k: int | None = None, log_base: float = 2
) -> Definition:
    """Discounted cumulative gain: the sum of relevance / log(1 + rank), best score first.

    A group is one query and its rows are the results, so group by the query and take the mean for
    scikit-learn's figure. Tied rows share their discounts. Rows with a null score are skipped. Null
    where none is left.

    Parameters
    ----------
    truth
        Each row's relevance. For exponential gains, pass `2 ** pl.col("grade") - 1`.
    k
        Count only this many ranks.
    log_base
        The base of the logarithm, above 1.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 0, 2], "p": [0.9, 0.5, 0.1]})
    >>> df.select(pl.col("p").eval.dcg("y")).item()
    2.0
    """
    _check_cutoff(k)
    options.number("log_base", log_base)
    if log_base <= 1:
        raise InputError(f"`log_base` must be above 1, got {log_base!r}.")
    return Numbers(prediction, truth).define(_dcg, k, log_base)


@metric("ranking", ("score",), "higher", UNIT, needs_order=True)
def ndcg(prediction: Column, *, truth: Column, k: int | None = None) -> Definition:
    """Discounted cumulative gain as a share of that of the best order.

    Relevance cannot be negative. Null where no row is relevant (scikit-learn gives 0). Groups and
    options are those of `dcg`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 0, 2], "p": [0.9, 0.5, 0.1]})
    >>> df.select(pl.col("p").eval.ndcg("y", k=1)).item()
    0.5
    """
    _check_cutoff(k)
    return Numbers(prediction, truth).define(_ndcg, k)
