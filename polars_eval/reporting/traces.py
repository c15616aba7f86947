"""Curves cut down to what a picture can show, with bands from resampling units."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from polars_eval.expressions.catalogue import METRICS, UNIT, Basis, Scale
from polars_eval.inference.evidence import Evidence, Informing
from polars_eval.inference.informing import informing, informing_plan
from polars_eval.inference.intervals import Estimand, intervals
from polars_eval.inference.resampling import Statistic
from polars_eval.inference.scores import pooled_results
from polars_eval.inference.settings import Settings
from polars_eval.inference.units import UnitKeys
from polars_eval.metrics.curves.sweeps import Curve
from polars_eval.reporting import tallied, text
from polars_eval.scoring.tallies import Tallies
from polars_eval.support.types import Array
from polars_eval.tallies.groups import Groups
from polars_eval.tallies.lots import Lots
from polars_eval.tallies.ordered import Ranked
from polars_eval.tallies.plan import Plan
from polars_eval.tallies.table import Table
from polars_eval.tallies.tally import Summary

BAND_RESAMPLES = 400
MOST_BANDS = 7
_BAND_POINTS = 81
_PICTURE_POINTS = 2_400
_SIDES = {
    **dict.fromkeys(["recall", "fnr", "precision", "fdr", "jaccard"], (1, 0)),
    **dict.fromkeys(["specificity", "fpr", "npv"], (0, 1)),
    "accuracy": (1, 1),
}
_BAND_SCHEMA = {"series": pl.String, "x": pl.Float64, "low": pl.Float64, "high": pl.Float64}


class Path(NamedTuple):
    """Which fields of a curve to draw, and how its points are joined."""

    x: str
    y: str
    is_stepped: bool = False
    """Whether each point's height holds from the point before it, as average precision has it."""


def basis_of(plan: Plan, name: str) -> Plan:
    """Plan the rows that inform the named curve, which its bands need to have been tallied."""
    return informing_plan(plan, None, METRICS[name].scale)


def traced(
    tallies: Tallies,
    name: str,
    plan: Plan,
    keys: UnitKeys,
    paths: Sequence[Path],
    settings: Settings | None,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give the points of each `by` group's curve and, with `settings`, their bands.

    Both have a `series`, which names the group, and the path too where there are several.
    """
    pooled = tallies if tallies.keys.columns == keys.by else tallies.regroup(keys.by, [plan])
    names = text.keys(pooled.keys, keys.by) if keys.by else pl.Series([""])
    entries = tallied.entries(pooled.scores([plan])[0])
    lines, bands = [], [pl.DataFrame(schema=_BAND_SCHEMA)]
    for path in paths:
        series = names
        if len(paths) > 1:
            series = names + (f" / {path.y}" if keys.by else path.y)
        points = entries.with_columns(series=series.gather(entries["group"]), x=path.x, y=path.y)
        points = points.filter(pl.col("x").is_finite(), pl.col("y").is_finite())
        lines.append(_thinned(points, _PICTURE_POINTS // max(len(names) * len(paths), 1)))
        if settings and len(names) <= MOST_BANDS:
            bands += _bands(tallies, name, plan, keys, path, lines[-1], settings)
    return pl.concat(lines, how="vertical_relaxed").drop("group"), pl.concat(bands)


def _thinned(points: pl.DataFrame, most: int) -> pl.DataFrame:
    """Cut each curve into stretches of equal length, and keep the two ends of each."""
    most = min(max(most, 24), 400)
    x, y = (pl.col(axis) / (pl.col(axis).max() - pl.col(axis).min() + 1e-300) for axis in "xy")
    travelled = (x.diff().abs() + y.diff().abs()).fill_null(0).cum_sum()
    stretch = (travelled / travelled.max() * (most // 2 - 1)).fill_nan(0).floor()
    is_end = stretch.is_first_distinct() | stretch.is_last_distinct()
    return points.filter((is_end | (pl.len() <= most)).over("group"))


def _bands(
    tallies: Tallies,
    name: str,
    plan: Plan,
    keys: UnitKeys,
    path: Path,
    points: pl.DataFrame,
    settings: Settings,
) -> Iterator[pl.DataFrame]:
    """Give pointwise intervals for each curve's height, over its own range of x."""
    group, _ = keys.groups(tallies.keys)
    for (position, series), line in points.group_by("group", "series", maintain_order=True):
        x = np.unique(line["x"].to_numpy())
        places = x[np.unique(np.linspace(0, len(x) - 1, _BAND_POINTS).astype(int))]
        units = tallies.take(np.flatnonzero(group == position))
        its_plan = _at_thresholds(plan, places) if path.x == "threshold" else plan
        rows = informing(units, basis_of(plan, name), Basis())
        heights = _heights(units, its_plan, path, places, _evidence(rows, path, line, places))
        found = intervals(keys.samples(units.keys), heights, settings)
        band = {"series": series, "x": places, "low": found.ci_low[0], "high": found.ci_high[0]}
        yield pl.DataFrame(band, nan_to_null=True).drop_nulls()


def _at_thresholds(plan: Plan, thresholds: Array) -> Plan:
    """Plan the same curve at a few thresholds, which spares each resample all its other points."""

    def coarse(summary: Summary) -> Summary:
        if not isinstance(summary, Ranked):
            return summary
        return replace(summary, derive=_rounded_down, options=tuple(thresholds))

    def formula(groups: Groups[Any]) -> Any:
        rows, classes, size = groups.rows, groups.vocabulary, groups.size
        return plan.formula(Groups(rows, classes, size, lambda summary: groups[coarse(summary)]))

    return plan.beside(formula)


def _rounded_down(rows: Table, *thresholds: float) -> Table:
    scores, *others = rows.columns
    rounded = np.array([-np.inf, *thresholds])[np.searchsorted(thresholds, scores, side="right")]
    return rows._replace(columns=(rounded, *others))


def _heights(
    units: Tallies, plan: Plan, path: Path, places: Array, evidence: Sequence[Evidence]
) -> Estimand:
    def heights(results: list[Curve]) -> Array:
        (curves,) = results
        x, y = (np.split(curves.fields[name], curves.offsets[1:-1]) for name in path[:2])
        return np.array([_at(places, *each, path) for each in zip(x, y, strict=True)])[:, None]

    def statistic(cells: Array, lots: Lots) -> Statistic:
        return pooled_results(units, [plan], cells, lots).then(heights)

    ranges = np.array([each.range for each in evidence])
    has_rows = np.broadcast_to(units.rows[:, None] > 0, (len(units.rows), len(places)))
    return Estimand(statistic, ranges, has_rows, evidence, units.sizes())


def _evidence(rows: Informing, path: Path, line: pl.DataFrame, places: Array) -> list[Evidence]:
    """Say what a curve's height rests on at each place. Two sides are positives and negatives."""
    # A threshold curve's heights are metrics, and those of other curves are shares.
    scale = METRICS[path.y].scale if path.y in METRICS else Scale(range=UNIT, basis=Basis("count"))
    if (path.x == "threshold" and path.y in _SIDES) or path.y == "precision":
        rows = rows._replace(sides=rows.sides @ np.array(_SIDES[path.y])[:, None])
    used = pl.lit(1.0)  # The part of those rows that a point of the curve is a share of.
    if path.y == "precision" and "recall" in line.columns:
        used = (pl.col("recall") / pl.col("precision")).fill_nan(1)
    elif path.y == "risk":
        used = pl.col("coverage")
    elif path.y == "frequency":
        used = pl.col("n") / pl.col("n").sum()
    x, parts = line.sort("x").select("x", used.alias("used")).to_numpy().T
    nature = scale.basis.nature
    return [Evidence(nature, scale.range, [rows], each) for each in np.interp(places, x, parts)]


def _at(places: Array, x: Array, y: Array, path: Path) -> Array:
    """Read one curve's height at some places."""
    defined = np.isfinite(x) & np.isfinite(y)
    x, y = x[defined], y[defined]
    if not len(x):
        return np.full(len(places), np.nan)
    if x[0] > x[-1]:
        x, y = x[::-1], y[::-1]
    if path.is_stepped:
        return np.asarray(y[np.searchsorted(x, places).clip(max=len(x) - 1)])
    return np.asarray(np.interp(places, x, y))
