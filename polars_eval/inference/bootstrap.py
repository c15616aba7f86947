"""Confidence intervals from resampling whole units."""

from collections.abc import Mapping, Sequence
from typing import get_args

import numpy as np
import polars as pl

from polars_eval.inference.dependence import Unit
from polars_eval.inference.intervals import Estimand, intervals
from polars_eval.inference.scores import CellScores, ScoreSpec, Summary, scores_of
from polars_eval.inference.settings import DEFAULT_METHOD, Method, Settings
from polars_eval.inference.units import UnitKeys
from polars_eval.scoring.frames import Frame, checked_schema, run
from polars_eval.scoring.requests import Aggregate, Metrics, resolve
from polars_eval.scoring.tallies import Tallies
from polars_eval.support import options
from polars_eval.support.types import Array, Columns
from polars_eval.tallies.plan import to_series

FIGURES: dict[str, pl.DataType] = {
    **dict.fromkeys(["estimate", "ci_low", "ci_high", "std_error"], pl.Float64()),
    **dict.fromkeys(["n_units", "n_missing", "n_undefined"], pl.Int64()),
    "n_effective": pl.Float64(),
}


def bootstrap(
    frame: Frame,
    /,
    *metrics: Metrics,
    unit: Unit,
    by: Columns | None = None,
    summary: Summary = "pooled",
    strata: Columns | None = None,
    resamples: int = 2000,
    confidence: float = 0.95,
    method: Method = DEFAULT_METHOD,
    seed: int = 0,
    **named: pl.Expr,
) -> Frame:
    """Give each metric a confidence interval, by resampling whole units.

    Parameters
    ----------
    frame
        A LazyFrame gives a LazyFrame, and is not read until that is collected.
    *metrics, **named
        As for `score`. A metric's inputs are computed once, in each `by` group, and then resampled.
        An aggregation that is no metric works too, more slowly, by gathering the rows of each
        resample; to it, each drawn copy of a unit is a distinct unit.
    unit
        The columns that identify what was sampled independently, such as a household. `None`
        resamples rows, numbered in the frame's order. One Date or Datetime column is resampled in
        blocks. See also `blocks` and `crossed`.
    by
        The keys of groups. Each draws afresh from the seed, over its own units.
    summary
        `"pooled"` scores all drawn rows together. `"mean"` and `"median"` summarise the units'
        own scores, skipping those that are null.
    strata
        Columns within which units are drawn, so that each stratum keeps its number of units.
    resamples, confidence, seed
        One seed gives one answer, whatever the order of the rows if there is a `unit`.
    method
        `"auto"` is a t interval, widened for skew, for few events and for noise in a distance.
        `"studentized"` is the bootstrap-t interval, never narrower at either end than
        `"expanded"`, Hesterberg's expanded percentile. `"percentile"`, `"basic"` and `"bca"` are
        SciPy's, and are too narrow with few units. No interval leaves the metric's range.

    Returns
    -------
    DataFrame or LazyFrame
        The `by` columns, `metric`, `estimate`, `ci_low`, `ci_high`, `std_error`, `n_units`,
        `n_missing` (labelled rows with no prediction), `n_undefined` (resamples with no value)
        and `n_effective` (the units that the score in effect rests on). A bundle gives a row for
        each of its scores. The interval is null if fewer than two units inform the score, and for
        a maximum or a minimum.

    Examples
    --------
    >>> df = pl.DataFrame({"home": list("aabbccdd"), "y": 0, "p": [1, 1, 2, 2, 3, 3, 6, 6]})
    >>> result = df.eval.bootstrap(pl.col("p").eval.mae("y"), unit="home", method="percentile")
    >>> result.select("metric", "estimate", "ci_low", "ci_high", "n_units").row(0)
    ('p_mae', 3.0, 1.5, 5.0, 4)
    """
    work = Bootstrapping(
        checked_schema(frame),
        metrics,
        named,
        unit=unit,
        by=by,
        summary=summary,
        strata=strata,
        settings=Settings(resamples, confidence, method, seed),
    )
    return run(work, frame, "bootstrap")


class Bootstrapping:
    """What `bootstrap` will tally, and how it resamples the tallies."""

    def __init__(
        self,
        schema: pl.Schema,
        metrics: Sequence[Metrics],
        named: Mapping[str, pl.Expr],
        *,
        unit: Unit,
        by: Columns | None = None,
        summary: Summary = "pooled",
        strata: Columns | None = None,
        settings: Settings,
    ) -> None:
        options.one_of("summary", summary, get_args(Summary))
        self.summary, self.settings = summary, settings
        self.keys = UnitKeys(schema, unit, by, strata)
        self.scores = scores_of(resolve(schema, metrics, named, self.keys.by_columns))
        self.what = ScoreSpec(schema, self.keys, self.scores)
        self.spec = self.what.spec
        self.untallied: Sequence[Aggregate] = self.what.untallied
        self.schema = self.keys.result_schema({"metric": pl.String(), **FIGURES})

    def finish(self, tallies: Tallies, frame: pl.LazyFrame | None = None) -> pl.DataFrame:
        """Resample the tallies of `spec`. The frame is read only for what is `untallied`."""
        cells = CellScores(self.what, tallies, frame)
        samples = self.keys.samples(tallies.keys)
        figures = intervals(samples, self._estimand(cells), self.settings)._asdict()
        figures["n_units"] = np.repeat(samples.sizes, len(self.scores))
        figures["n_missing"] = samples.total(cells.missing)
        group, score = np.indices((len(samples.sizes), len(self.scores))).reshape(2, -1)
        names = pl.Series([each.name for each in self.scores]).gather(score)
        labels = {**self.keys.labels(tallies.keys, group), "metric": names}
        return result_frame(self.schema, labels, figures)

    def _estimand(self, cells: CellScores) -> Estimand:
        ranges = np.array([score.scale.range for score in self.scores], float)
        if self.summary == "pooled":
            return Estimand(cells.pooled, ranges, cells.has_rows(), cells.evidence(), cells.sizes)
        return Estimand.of_values(cells.each(), self.summary, ranges, cells.evidence())


def result_frame(
    schema: pl.Schema, labels: Mapping[str, pl.Series], figures: Mapping[str, Array]
) -> pl.DataFrame:
    """Make a result from its label columns, and arrays that have NaN for null."""
    columns = dict(labels)
    for name, values in figures.items():
        columns[name] = to_series(values.ravel()).cast(schema[name])
    return pl.DataFrame({name: columns[name] for name in schema})
