"""Estimates with their intervals."""

from __future__ import annotations

import polars as pl

from polars_eval.reporting import text
from polars_eval.reporting.plot import style
from polars_eval.reporting.plot.style import alt
from polars_eval.scoring.frames import checked_frame
from polars_eval.support.errors import InputError, listing

_NAMED_ROWS = 60
_ROW_HEIGHT = 20


def forest(result: pl.DataFrame | pl.LazyFrame, *, title: str | None = None) -> alt.FacetChart:
    """Draw the estimates and intervals of `bootstrap`, or the differences of `compare`.

    Each metric has a panel with its own axis. A difference is drawn against a line at zero, and
    is grey where its interval includes zero. Over 60 groups are drawn in order of their
    estimates, and named only in their tooltips.

    Examples
    --------
    >>> steps = pe.datasets.households()
    >>> brier = pl.col("visitor_probability").eval.brier("visitor")
    >>> chart = pe.plot.forest(steps.eval.bootstrap(brier, unit="household", by="config"))
    >>> chart.data["series"].to_list()
    ['full', 'reduced']
    """
    frame = checked_frame(result, "result").lazy().collect()
    is_comparison = "difference" in frame.columns
    rows = _rows(frame, "difference" if is_comparison else "estimate")
    names = rows["series"].unique(maintain_order=True)
    is_named = len(names) <= _NAMED_ROWS
    if not is_named:
        names = rows.sort("estimate", nulls_last=True)["series"]
    axis = alt.Axis(ticks=False, domain=False, labelLimit=140) if is_named else None
    base = alt.Chart().encode(
        y=alt.Y("series:N", title=None, scale=style.ordered(names), axis=axis),
        color=alt.Color("colour:N", scale=None),
        tooltip=[
            *style.tips(metric="Metric", **({"series": "Group"} if any(names) else {})),
            *style.number_tips(estimate="Estimate", low="From", high="To"),
        ],
    )
    x = alt.X(
        "estimate:Q",
        title="Difference from the reference" if is_comparison else "Estimate",
        scale=alt.Scale(zero=is_comparison, padding=10),
        axis=alt.Axis(tickCount=4, titleFontWeight="normal", titleColor=style.GREY),
    )
    layers = [
        base.mark_circle(size=70 if is_named else 8, opacity=1).encode(x=x),
        base.mark_rule(strokeWidth=2 if is_named else 0.5).encode(x="low:Q", x2="high:Q"),
    ]
    if is_comparison:
        layers.append(alt.Chart().mark_rule(color="black").encode(x=alt.datum(0)))
    height = _ROW_HEIGHT * min(max(len(names), 1), _NAMED_ROWS) + 6
    header = alt.Header(
        labelAnchor="start", labelFontWeight="bold", labelFontSize=12, labelPadding=4
    )
    panel = alt.Facet("metric:N", title=None, header=header, sort=alt.SortField("order"))
    default = "Differences, with intervals" if is_comparison else "Scores, with intervals"
    chart: alt.FacetChart = (
        alt.layer(*layers, data=style.source(rows), width=260, height=height)
        .facet(panel, columns=2, title=style.heading(title or default), spacing=18)
        .resolve_scale(x="independent")
    )
    return chart


def _rows(frame: pl.DataFrame, value: str) -> pl.DataFrame:
    if not {"metric", value, "ci_low", "ci_high"} <= set(frame.columns):
        raise InputError(
            f"forest: the frame has the columns {listing(frame.columns)}. "
            "Pass the result of `bootstrap` or `compare`."
        )
    groups = [name for name in frame.columns[: frame.columns.index(value)] if name != "metric"]
    is_clear = pl.col("excludes_zero") if "excludes_zero" in frame.columns else pl.lit(True)
    return (
        frame.select(
            "metric",
            series=text.keys(frame, groups),
            estimate=value,
            low="ci_low",
            high="ci_high",
            colour=pl.when(is_clear).then(pl.lit(style.BLUE)).otherwise(pl.lit(style.GREY)),
        )
        .with_columns(order=pl.int_range(pl.len()))
        .with_columns(pl.col("order").min().over("metric"))
    )
