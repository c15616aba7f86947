"""`bootstrap` as an expression: each group's rows become a list, and all are resampled at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import get_args

import numpy as np
import polars as pl

from polars_eval.expressions.calls import name_of
from polars_eval.expressions.declare import to_exprs
from polars_eval.expressions.inspection import columns_read, metrics_in, rebuilt
from polars_eval.expressions.polars_behaviour import Typed, map_groups, replaced, with_dtypes
from polars_eval.inference.bootstrap import FIGURES, Bootstrapping
from polars_eval.inference.dependence import Unit, columns_of
from polars_eval.inference.scores import Summary
from polars_eval.inference.settings import DEFAULT_METHOD, Method, Settings
from polars_eval.inference.units import require_columns
from polars_eval.scoring.tallies import Tallies
from polars_eval.support import options
from polars_eval.support.buffers import list_items
from polars_eval.support.types import Columns

_GROUP = "<list>"


def bootstrap_expression(
    metric: pl.Expr,
    unit: Unit,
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
    require_columns("unit", columns_of(unit))
    require_columns("strata", strata)
    options_given = _Options(unit, strata, summary, Settings(resamples, confidence, method, seed))
    inputs = [column for _, found in metrics_in(metric) for column in found.inputs]
    return with_dtypes([metric, *inputs], partial(options_given.expanded, metric))


@dataclass(frozen=True)
class _Options:
    """Lowers the expression in two steps: selectors are expanded, then the columns' types found."""

    unit: Unit
    strata: Columns | None
    summary: Summary
    settings: Settings

    def expanded(self, given: pl.Expr, typed: Typed) -> pl.Expr:
        """Build the interval of one output, from that output and the inputs of its metrics."""
        lowered, *inputs = (expr for expr, _ in typed)
        name, metric = name_of(lowered), given
        if given.meta.has_multiple_outputs():
            # In `lowered`, planning has replaced each metric by workings that cannot be tallied.
            remaining = iter(inputs)
            swaps = [
                (part, rebuilt(found._replace(inputs=list(islice(remaining, len(found.inputs))))))
                for part, found in metrics_in(given)
            ]
            metric = replaced(given, swaps) if swaps else given
            metric = lowered if metric.meta.has_multiple_outputs() else metric
        read = columns_read([lowered, *to_exprs(columns_of(self.unit)), *to_exprs(self.strata)])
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


def _finish(work: Bootstrapping, fields: Sequence[str], columns: Sequence[pl.Series]) -> pl.Series:
    offsets, items = list_items(columns[0])
    sizes = np.diff(offsets)
    rows = items.struct.unnest().with_columns(
        pl.Series(_GROUP, np.repeat(np.arange(len(sizes)), sizes))
    )
    found = work.finish(Tallies.of(rows, work.spec), rows.lazy()).select(*FIGURES)
    nothing = {
        "n_units": 0,
        "n_missing": 0,
        "n_undefined": work.settings.resamples,
        "n_effective": 0,
    }
    structs = pl.concat([found, pl.DataFrame([nothing], found.schema)]).to_struct()
    firsts = (np.cumsum(sizes > 0) - 1) * len(work.scores)
    each = [
        structs.gather(np.where(sizes > 0, firsts + score, found.height))
        for score in range(len(work.scores))
    ]
    return pl.DataFrame(dict(zip(fields, each, strict=True))).to_struct() if fields else each[0]
