"""`bootstrap` as an expression: each group's rows become a list, and all are resampled at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import get_args

import numpy as np
import polars as pl

from polars_eval.expressions.calls import Found, Typed, find_metric, name_of, with_dtypes
from polars_eval.expressions.declare import to_exprs
from polars_eval.expressions.polars_behaviour import map_groups
from polars_eval.inference.bootstrap import FIGURES, Bootstrapping
from polars_eval.inference.intervals import DEFAULT_METHOD, Method, Settings
from polars_eval.inference.scores import Summary
from polars_eval.inference.units import require_columns
from polars_eval.scoring.inspection import columns_read, rebuilt
from polars_eval.scoring.tallies import Tallies
from polars_eval.support import options
from polars_eval.support.buffers import offsets_of
from polars_eval.support.types import Array, Columns

_GROUP = "\0list"


def bootstrap_expression(
    metric: pl.Expr,
    unit: Columns | None,
    *,
    summary: Summary = "pooled",
    strata: Columns | None = None,
    resamples: int = 2000,
    confidence: float = 0.95,
    method: Method = DEFAULT_METHOD,
    seed: int = 0,
) -> pl.Expr:
    """A metric with its confidence interval, as a Struct per group: `metric.eval.bootstrap(unit)`.

    The options, the fields and the numbers are those of the frame method `bootstrap`, and the
    name is the metric's. A bundle gives a Struct of such Structs, one for each of its scores. The
    columns that the metric reads are held in memory, which the frame method avoids.

    Examples
    --------
    >>> df = pl.DataFrame({"home": list("aabbccdd"), "y": 0, "p": [1, 1, 2, 2, 3, 3, 6, 6]})
    >>> interval = pl.col("p").eval.mae("y").eval.bootstrap("home", method="percentile")
    >>> df.select(interval).unnest("p_mae").select("estimate", "ci_low", "ci_high").row(0)
    (3.0, 1.5, 5.0)
    """
    options.one_of("summary", summary, get_args(Summary))
    require_columns("unit", unit)
    require_columns("strata", strata)
    how = _How(unit, strata, summary, Settings(resamples, confidence, method, seed))
    found = find_metric(metric)
    return with_dtypes(
        [metric, *(found.inputs if found else [])], partial(how.expanded, metric, found)
    )


@dataclass(frozen=True)
class _How:
    """Lowers the expression in two steps: selectors are expanded, then the columns' types found."""

    unit: Columns | None
    strata: Columns | None
    summary: Summary
    settings: Settings

    def expanded(self, given: pl.Expr, found: Found | None, typed: Typed) -> pl.Expr:
        metric, *inputs = (expr for expr, _ in typed)
        name = name_of(metric)
        if found:  # Planning has replaced the metric by its workings, which cannot be tallied.
            metric = rebuilt(found._replace(inputs=inputs))
        elif not given.meta.has_multiple_outputs():
            metric = given  # The metrics inside it are still to be planned, for each resample.
        read = columns_read([*(inputs or [metric]), *to_exprs(self.unit), *to_exprs(self.strata)])
        # A count of rows reads no column, but a list still needs an item for each row.
        rows = pl.struct(pl.all() if read is None else read or pl.int_range(pl.len()))
        return with_dtypes([rows], partial(self.typed, metric.alias(name))).alias(name)

    def typed(self, metric: pl.Expr, typed: Typed) -> pl.Expr:
        ((rows, dtype),) = typed
        assert isinstance(dtype, pl.Struct)
        work = Bootstrapping(
            pl.Schema({**dtype.to_schema(), _GROUP: pl.Int64()}),
            [metric],
            {},
            unit=self.unit,
            by=_GROUP,
            summary=self.summary,
            strata=self.strata,
            settings=self.settings,
        )
        result = pl.Struct(FIGURES)
        if fields := [score.field for score in work.scores if score.field is not None]:
            result = pl.Struct(dict.fromkeys(fields, result))
        return map_groups([rows.implode()], partial(_finish, work, fields), result)


def unpacked(lists: pl.Series) -> tuple[Array, pl.DataFrame]:
    """Give the offsets and the rows of a List of Structs."""
    sizes = lists.list.len().fill_null(0)
    rows = lists.explode(empty_as_null=False, keep_nulls=False)
    return offsets_of(sizes.to_numpy()), rows.struct.unnest()


def _finish(work: Bootstrapping, fields: Sequence[str], columns: Sequence[pl.Series]) -> pl.Series:
    offsets, rows = unpacked(columns[0])
    sizes = np.diff(offsets)
    rows = rows.with_columns(pl.Series(_GROUP, np.repeat(np.arange(len(sizes)), sizes)))
    found = work.finish(Tallies.of(rows, work.spec), rows.lazy()).select(*FIGURES)
    nothing = {"n_units": 0, "n_missing": 0, "n_undefined": work.settings.resamples}
    structs = pl.concat([found, pl.DataFrame([nothing], found.schema)]).to_struct()
    firsts = (np.cumsum(sizes > 0) - 1) * len(work.scores)
    each = [
        structs.gather(np.where(sizes > 0, firsts + score, found.height))
        for score in range(len(work.scores))
    ]
    return pl.DataFrame(dict(zip(fields, each, strict=True))).to_struct() if fields else each[0]
