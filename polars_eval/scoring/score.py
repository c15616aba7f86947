"""Score groups in one shared pass."""

from collections.abc import Mapping, Sequence

import polars as pl

from polars_eval.scoring.frames import Frame, checked_schema, eager_or_lazy
from polars_eval.scoring.requests import Metrics, Request, TallySpec, expand, outputs, resolve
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
        one or there are several bundles. Other aggregations may be mixed in; all but `pl.len()`
        cost a pass of their own over the columns that they read.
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
    scoring = Scoring(checked_schema(frame), metrics, by, named)

    def compute() -> pl.DataFrame:
        return scoring.finish(Tallies.of(frame, scoring.spec), frame.lazy())

    return eager_or_lazy(frame, compute, scoring.schema, "score", scoring.spec.select)


def _counts_rows(request: Request) -> bool:
    return request.expr.meta.undo_aliases().meta.eq(pl.len())


class Scoring:
    """What `score` will read, and how it lays out the tallies of a survey."""

    def __init__(
        self,
        schema: pl.Schema,
        metrics: Sequence[Metrics],
        by: Columns | None,
        named: Mapping[str, pl.Expr],
    ) -> None:
        self.keys = expand(schema, by)
        self.requests = resolve(schema, metrics, named, self.keys)
        self.tallied = [at for at, request in enumerate(self.requests) if request.call]
        self.others = [
            at for at, each in enumerate(self.requests) if not each.call and not _counts_rows(each)
        ]
        """Positions of the requests that Polars must aggregate from the rows."""
        self.spec = TallySpec(schema, self.keys, [self.requests[at] for at in self.tallied])
        self.outputs = outputs(self.requests, self.spec.key_schema)
        columns = {output.name: output.dtype for output in self.outputs}
        self.schema = pl.Schema({**self.spec.key_schema, **columns})

    def finish(self, tallies: Tallies, frame: pl.LazyFrame) -> pl.DataFrame:
        """Lay out the scores. The frame is read only if there are `others`."""
        results = dict(zip(self.tallied, tallies.scores(self.spec.plans), strict=True))
        results.update(zip(self.others, self._aggregated(frame), strict=True))
        columns = tallies.keys.get_columns()
        for name, position, field, dtype in self.outputs:
            request = self.requests[position]
            result = (
                results[position] if position in results else pl.Series(tallies.rows, dtype=dtype)
            )
            picked = request.field if request.call and request.field else field
            columns.append((result if picked is None else result.struct.field(picked)).alias(name))
        return pl.DataFrame({column.name: column for column in columns})

    def _aggregated(self, frame: pl.LazyFrame) -> list[pl.Series]:
        requests = {f"\0{at}": self.requests[at] for at in self.others}
        exprs = {name: request.expr for name, request in requests.items()}
        if not exprs:
            return []
        if self.keys:
            keys = [f"\0key {at}" for at in range(len(self.keys))]
            groups = frame.group_by(map(pl.Expr.alias, self.keys, keys))
            return groups.agg(**exprs).sort(keys).drop(keys).collect().get_columns()
        for name, dtype in frame.select(**exprs).collect_schema().items():
            if dtype != requests[name].dtype:  # It gives many values, which `agg` would list.
                exprs[name] = exprs[name].implode()
        return frame.select(**exprs).collect().get_columns()
