"""Score groups in one shared pass."""

from collections.abc import Mapping, Sequence

import polars as pl

from polars_eval.scoring.columns import expand
from polars_eval.scoring.frames import Frame, checked_schema, run
from polars_eval.scoring.requests import Aggregate, Metrics, aggregates_of, outputs, resolve
from polars_eval.scoring.spec import TallySpec
from polars_eval.scoring.tallies import Tallies
from polars_eval.support.types import Columns


def score(frame: Frame, /, *metrics: Metrics, by: Columns | None = None, **named: pl.Expr) -> Frame:
    """Give the numbers of `group_by(by).agg(...)`, sorted by `by`, from one shared pass.

    The frame is read batch by batch, so memory follows the number of groups rather than of rows,
    except for metrics that need order.

    Parameters
    ----------
    frame
        A LazyFrame gives a LazyFrame, and is not read until that is collected.
    *metrics
        Metric expressions. A bundle's fields become columns, prefixed by its name if it was given
        one or there are several bundles. Arithmetic on metrics shares the pass. Other aggregations
        may be mixed in; all but `pl.len()` cost a pass of their own over the columns they read.
    by
        The keys of the groups. Without them the whole frame is one group.
    **named
        Metrics under a name. On several prediction columns this gives `<name>_<column>`.

    Examples
    --------
    >>> df = pl.DataFrame({"home": ["b", "a", "a"], "y": [1, 0, 1], "p": [0.5, 0.25, 0.75]})
    >>> df.eval.score(pl.col("p").eval.brier("y"), by="home", rows=pl.len())
    shape: (2, 3)
    ┌──────┬─────────┬──────┐
    │ home ┆ p_brier ┆ rows │
    │ ---  ┆ ---     ┆ ---  │
    │ str  ┆ f64     ┆ u32  │
    ╞══════╪═════════╪══════╡
    │ a    ┆ 0.0625  ┆ 2    │
    │ b    ┆ 0.25    ┆ 1    │
    └──────┴─────────┴──────┘
    """
    return run(Scoring(checked_schema(frame), metrics, by, named), frame, "score")


def _counts_rows(aggregate: Aggregate) -> bool:
    return aggregate.expr.meta.undo_aliases().meta.eq(pl.len())


class Scoring:
    """What `score` will tally, and how it lays out the scores."""

    def __init__(
        self,
        schema: pl.Schema,
        metrics: Sequence[Metrics],
        by: Columns | None,
        named: Mapping[str, pl.Expr],
    ) -> None:
        self.keys = expand(schema, by)
        self.requests = resolve(schema, metrics, named, self.keys)
        aggregates = aggregates_of(self.requests)
        self._tallied = {each: each.metric for each in aggregates if each.metric}
        self._row_counts = list(filter(_counts_rows, aggregates))
        self.untallied: Sequence[Aggregate] = [
            each for each in aggregates if not each.metric and each not in self._row_counts
        ]
        self.spec = TallySpec(schema, self.keys, list(self._tallied.values()))
        self.outputs = outputs(self.requests, self.spec.key_schema)
        columns = {output.name: output.dtype for output in self.outputs}
        self.schema = pl.Schema({**self.spec.key_schema, **columns})

    def finish(self, tallies: Tallies, frame: pl.LazyFrame) -> pl.DataFrame:
        scores = zip(self._tallied, tallies.scores(self.spec.plans), strict=True)
        values = {each: each.picked(score) for each, score in scores}
        values |= {each: pl.Series(tallies.rows, dtype=each.dtype) for each in self._row_counts}
        values.update(zip(self.untallied, self._aggregated(frame), strict=True))
        results = [request.column(values) for request in self.requests]
        columns = {key.name: key for key in tallies.keys}
        for name, request, field, _ in self.outputs:
            result = results[request]
            columns[name] = result if field is None else result.struct.field(field)
        return pl.DataFrame(columns)

    def _aggregated(self, frame: pl.LazyFrame) -> list[pl.Series]:
        """Have Polars aggregate what is no metric, with the groups in the order of the tallies."""
        exprs = {f"\0{at}": each.expr for at, each in enumerate(self.untallied)}
        if not exprs:
            return []
        if self.keys:
            keys = [f"\0key {at}" for at in range(len(self.keys))]
            groups = frame.group_by(map(pl.Expr.alias, self.keys, keys))
            return groups.agg(**exprs).sort(keys).drop(keys).collect().get_columns()
        selected = frame.select(**exprs).collect_schema().items()
        for (name, dtype), aggregate in zip(selected, self.untallied, strict=True):
            if dtype != aggregate.dtype:  # It gives many values, which `agg` would list.
                exprs[name] = exprs[name].implode()
        return frame.select(**exprs).collect().get_columns()
