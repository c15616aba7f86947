"""The difference between two columns that have a row for each pair."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Literal

import numpy as np
import polars as pl

from polars_eval.expressions.calls import name_of
from polars_eval.expressions.catalogue import UNBOUNDED
from polars_eval.expressions.declare import checked_column
from polars_eval.expressions.polars_behaviour import Typed, map_groups, with_dtypes
from polars_eval.inference.bootstrap import result_frame
from polars_eval.inference.differences import describe
from polars_eval.inference.evidence import Evidence, Informing
from polars_eval.inference.intervals import Estimand, intervals
from polars_eval.inference.resampling import ROUNDING
from polars_eval.inference.samples import Samples
from polars_eval.inference.settings import DEFAULT_METHOD, Method, Settings
from polars_eval.inference.summaries import SUMMARIES
from polars_eval.inputs.numbers import NumberRows, Numbers
from polars_eval.support import options
from polars_eval.support.buffers import list_items
from polars_eval.support.errors import Blame
from polars_eval.support.types import Column
from polars_eval.tallies.table import Table

_NAME = "paired_difference"
_INPUTS = Numbers("treatment", "control")
_PRECISIONS: dict[type, float] = {pl.Float32: 2.0**-23, pl.Float16: 2.0**-10}
_FIELDS = pl.Schema(
    {
        "n": pl.Int64(),
        **dict.fromkeys(["difference", "ci_low", "ci_high", "effect_size"], pl.Float64()),
        **dict.fromkeys(["wins", "losses"], pl.Int64()),
        "mcse": pl.Float64(),
        "excludes_zero": pl.Boolean(),
    }
)


def paired_difference(
    treatment: Column,
    *,
    control: Column,
    summary: Literal["mean", "median"] = "mean",
    confidence: float = 0.95,
    resamples: int = 2000,
    method: Method = DEFAULT_METHOD,
    seed: int = 0,
) -> pl.Expr:
    """The mean or median of `treatment - control` over pairs, with an interval, as a Struct.

    The fields are `n`, `difference`, `ci_low`, `ci_high`, `effect_size` (mean / sd of the
    differences), `wins` and `losses` (positive and negative differences), `mcse` (sd / sqrt(n))
    and `excludes_zero`. A pair with a null is skipped. Fewer than two pairs give a null interval,
    and differences with no spread beyond rounding give a null effect size.

    Parameters
    ----------
    confidence, resamples, method, seed
        As for `bootstrap`. Draws index the sorted differences, so row order does not matter.

    Examples
    --------
    >>> df = pl.DataFrame({"new": [3, 5, 7], "old": [2, 3, 4]})
    >>> paired = df.select(pl.col("new").eval.paired_difference("old")).to_series().struct.unnest()
    >>> paired.select("n", "difference", "effect_size", "wins", "excludes_zero").row(0)
    (3, 2.0, 2.0, 3, False)
    """
    with Blame(_NAME):
        options.one_of("summary", summary, tuple(SUMMARIES))
        settings = Settings(resamples, confidence, method, seed)
        inputs = [checked_column("treatment", treatment), checked_column("control", control)]
    return with_dtypes(inputs, partial(_lower, summary, settings)).name.suffix(f"_{_NAME}")


def _lower(summary: str, settings: Settings, typed: Typed) -> pl.Expr:
    roles = dict(zip(["treatment", "control"], typed, strict=True))
    names = {role: name_of(expr) for role, (expr, _) in roles.items()}
    pairs = pl.struct(expr.alias(role) for role, (expr, _) in roles.items()).implode()
    dtype = pl.List(pl.Struct({role: dtype for role, (_, dtype) in roles.items()}))
    _differences(pl.Series(dtype=dtype), names)  # Refuses text when the query is planned.
    finish = partial(_finish, summary, settings, names)
    return map_groups([pairs], finish, pl.Struct(_FIELDS)).alias(names["treatment"])


def _differences(lists: pl.Series, names: Mapping[str, str]) -> Table:
    """Give each group's sorted differences, and the rounding error that each may have."""
    offsets, items = list_items(lists)
    pairs = items.struct.unnest()
    rows = NumberRows(_INPUTS, pairs.to_dict(), names)
    with Blame(_NAME):
        first, second = rows.prediction, rows.truth
    precision = max(_PRECISIONS.get(type(dtype), ROUNDING) for dtype in pairs.dtypes)
    table = Table(offsets, (first - second, precision * np.maximum(abs(first), abs(second))))
    keep = rows.keep()
    return (table if keep is None else table.filter(keep)).sort()


def _finish(
    summary: str, settings: Settings, names: Mapping[str, str], columns: Sequence[pl.Series]
) -> pl.Series:
    table = _differences(columns[0], names)
    samples = Samples(table.offsets)
    differences, rounding = (column[:, None] for column in table.columns)
    evidence = Evidence(
        "mean", UNBOUNDED, [Informing(np.ones_like(differences))], is_difference=True
    )
    estimand = Estimand.of_values(differences, summary, np.array([UNBOUNDED]), [evidence])
    figures = describe(samples, differences, rounding, intervals(samples, estimand, settings))
    wins, losses = samples.total(differences > 0), samples.total(differences < 0)
    figures |= {"n": samples.sizes, "wins": wins, "losses": losses}
    return result_frame(_FIELDS, {}, figures).to_struct()
