"""Curves, each under the name of its expression."""

from __future__ import annotations

from collections.abc import Callable
from statistics import NormalDist
from typing import Any, NamedTuple, Protocol

import polars as pl

from polars_eval.expressions.declare import FUNCTIONS
from polars_eval.inference.settings import Settings
from polars_eval.inference.units import UnitKeys
from polars_eval.reporting import text
from polars_eval.reporting.plot import style
from polars_eval.reporting.plot.style import alt
from polars_eval.reporting.traces import BAND_RESAMPLES, Path, basis_of, traced
from polars_eval.scoring.frames import checked_schema
from polars_eval.scoring.requests import resolve
from polars_eval.scoring.spec import TallySpec
from polars_eval.scoring.tallies import Tallies
from polars_eval.support.types import Column, Columns


class Look(NamedTuple):
    """How a curve is drawn. `detail` is the field that a tooltip adds, with its title."""

    title: str
    path: Path
    x_title: str
    y_title: str
    detail: dict[str, str]
    has_diagonal: bool = False


_THRESHOLD = {"threshold": "Threshold"}
LOOKS = {
    "roc_curve": Look(
        "ROC curve",
        Path("fpr", "tpr"),
        "False positive rate",
        "True positive rate",
        _THRESHOLD,
        has_diagonal=True,
    ),
    "precision_recall_curve": Look(
        "Precision and recall", Path("recall", "precision", True), "Recall", "Precision", _THRESHOLD
    ),
    "det_curve": Look(
        "DET curve", Path("fpr", "fnr"), "False positive rate", "False negative rate", _THRESHOLD
    ),
    "threshold_curve": Look("Scores by threshold", Path("threshold", ""), "Threshold", "Score", {}),
    "reliability_curve": Look(
        "Reliability",
        Path("confidence", "frequency"),
        "Stated probability",
        "Observed frequency",
        {"n": "Rows"},
        has_diagonal=True,
    ),
    "risk_coverage_curve": Look(
        "Risk and coverage",
        Path("coverage", "risk"),
        "Share of rows answered",
        "Error rate among them",
        {"min_confidence": "Least confidence"},
    ),
}

_DET_TICKS = [0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99]


def paths_of(name: str, curve: pl.DataType) -> list[Path]:
    """Give the lines of a curve, of which a threshold curve has one for each metric."""
    path = LOOKS[name].path
    if path.y:
        return [path]
    fields = pl.Series(dtype=curve).explode().struct.fields
    return [path._replace(y=field) for field in fields if field != path.x]


def _encodings(name: str, look: Look) -> tuple[alt.X, alt.Y]:
    axis, scale = alt.Axis(tickCount=5), alt.Scale(domain=[0, 1])
    if name == "det_curve":
        ticks = [NormalDist().inv_cdf(share) for share in _DET_TICKS]
        axis = alt.Axis(values=ticks, labelExpr="format(cumulativeNormal(datum.value), '.1~%')")
        scale = alt.Scale(domain=[ticks[0], -ticks[0]], nice=False)
    free = alt.Scale(zero=True)
    x_scale = alt.Scale(zero=False) if name == "threshold_curve" else scale
    y_scale = free if name in ("threshold_curve", "risk_coverage_curve") else scale
    return (
        alt.X("across:Q", title=look.x_title, scale=x_scale, axis=axis),
        alt.Y("up:Q", title=look.y_title, scale=y_scale, axis=axis),
    )


def draw(
    name: str, points: pl.DataFrame, bands: pl.DataFrame, title: alt.Title, legend: str = ""
) -> alt.LayerChart:
    """Draw what `traced` gives."""
    look = LOOKS[name]
    place = "quantileNormal(clamp(datum.{}, 0.001, 0.999))" if name == "det_curve" else "datum.{}"
    x, y = _encodings(name, look)
    names = points["series"].unique(maintain_order=True)
    is_crowded = len(names) > len(style.PALETTE)
    details = (pl.when(pl.col(field).is_finite()).then(field) for field in look.detail)
    rows = points.select("series", "x", "y", *details).with_row_index("order")
    base = alt.Chart().encode(x=x, y=y, **style.series_colour(names, legend))
    line = base.transform_calculate(across=place.format("x"), up=place.format("y"))
    joined: Any = "step-before" if look.path.is_stepped else "linear"
    tooltip = [
        *(style.tips(series="Curve") if len(names) > 1 else []),
        *style.number_tips(x=look.x_title, y=look.y_title, **look.detail),
    ]
    shows_points = name == "reliability_curve" and not is_crowded
    weight: dict[str, Any] = {"opacity": 0.25, "strokeWidth": 0.7} if is_crowded else {}
    layers = [
        line.mark_line(interpolate=joined, **weight).encode(order="order:Q"),
        line.mark_circle(size=45, opacity=int(shows_points), aria=False).encode(tooltip=tooltip),
    ]
    if bands.height:
        band = base.properties(data=style.source(bands)).transform_calculate(
            across=place.format("x"), up=place.format("low"), top=place.format("high")
        )
        layers.insert(0, band.mark_area(opacity=0.2, interpolate=joined).encode(y2="top"))
    if look.has_diagonal:
        layers.append(style.guide([0.0, 1.0], [0.0, 1.0]))
    return style.layered(
        *layers, data=style.source(rows), title=title, width=style.WIDTH, height=style.HEIGHT
    )


class CurvePicture(Protocol):
    def __call__(
        self,
        frame: pl.DataFrame | pl.LazyFrame,
        prediction: Column,
        *,
        truth: Column,
        by: Columns | None = None,
        unit: Columns | None = None,
        confidence: float = 0.95,
        resamples: int = BAND_RESAMPLES,
        seed: int = 0,
        title: str | None = None,
        **options: Any,
    ) -> alt.LayerChart: ...


_DOC = """Draw `pe.{name}`: {y} against {x}.

Long curves are thinned to a few hundred points.

Parameters
----------
prediction
    One column, or several models as in `pl.col("a", "b")`.
by
    Draw a curve for each group. Over 7 curves share one colour, and over 7 groups get no bands.
unit
    Add a band, by resampling these units as `bootstrap` does. It is an interval for the curve's
    height at each place, not for the whole curve at once.
confidence, resamples, seed
    How the band is made.
**options
    Those of `pe.{name}`. A curve that needs order is resampled row by row, so for a band over
    millions of rows, pass `points=` where the curve takes it.

Examples
--------
>>> steps = pe.datasets.households(5, days=2)
>>> chart = pe.plot.{name}(
...     steps, "visitor_probability", truth="visitor", by="config", unit="household"
... )
>>> chart.title.text
{title!r}
"""


def _picture(name: str) -> CurvePicture:
    look = LOOKS[name]

    def picture(
        frame: pl.DataFrame | pl.LazyFrame,
        prediction: Column,
        *,
        truth: Column,
        by: Columns | None = None,
        unit: Columns | None = None,
        confidence: float = 0.95,
        resamples: int = BAND_RESAMPLES,
        seed: int = 0,
        title: str | None = None,
        **options: Any,
    ) -> alt.LayerChart:
        settings = Settings(resamples, confidence, seed=seed)
        curve = FUNCTIONS[name](prediction, truth=truth, **options)
        points, bands, groups = _trace(frame, name, curve, by, unit, settings)
        note = f"{text.percent(confidence)} bands over resampled units" if bands.height else ""
        return draw(name, points, bands, style.heading(title or look.title, note), groups)

    function: Callable[..., alt.LayerChart] = picture
    function.__name__ = function.__qualname__ = name
    axes = {"x": look.x_title.lower(), "y": look.y_title.lower()}
    function.__doc__ = _DOC.format(name=name, title=look.title, **axes)
    return picture


def _trace(
    frame: pl.DataFrame | pl.LazyFrame,
    name: str,
    curve: pl.Expr,
    by: Columns | None,
    unit: Columns | None,
    settings: Settings,
) -> tuple[pl.DataFrame, pl.DataFrame, str]:
    schema = checked_schema(frame)
    keys = UnitKeys(schema, unit, by)
    requests = resolve(schema, [curve], {})
    metrics = [request.metric for request in requests if request.metric]
    spec = (
        TallySpec(schema, keys.by_columns, metrics) if unit is None else keys.spec(schema, metrics)
    )
    plans = list(spec.plans)
    spec.plans += [basis_of(plan, name) for plan in plans]
    tallies = Tallies.of(frame, spec).confirmed()
    if unit is not None:
        keys.check(tallies.keys)
    parts = []
    for request, plan in zip(requests, plans, strict=True):
        both = traced(
            tallies,
            name,
            plan,
            keys,
            paths_of(name, request.dtype),
            None if unit is None else settings,
        )
        model = request.name.removesuffix(f"_{name}") if len(requests) > 1 else ""
        series = pl.concat_str(
            pl.lit(model or None),
            pl.col("series").replace("", None),
            separator=" / ",
            ignore_nulls=True,
        )
        parts.append([each.with_columns(series=series) for each in both])
    points, bands = (pl.concat(each) for each in zip(*parts, strict=True))
    return points, bands, " / ".join(keys.by)


roc_curve = _picture("roc_curve")
precision_recall_curve = _picture("precision_recall_curve")
det_curve = _picture("det_curve")
threshold_curve = _picture("threshold_curve")
reliability_curve = _picture("reliability_curve")
risk_coverage_curve = _picture("risk_coverage_curve")
