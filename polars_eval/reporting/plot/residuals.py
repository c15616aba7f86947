"""A regression's predictions against the truth. These are drawn for the report."""

from __future__ import annotations

import polars as pl

from polars_eval.reporting.density import cell_width, coarsened
from polars_eval.reporting.plot import style
from polars_eval.reporting.plot.style import alt

_TAIL = 0.005
_BARS = 60


def draw_pairs(cells: pl.DataFrame, width: float, title: str) -> alt.LayerChart:
    """Draw the `weight` of each cell of `predicted` and `actual` values."""
    predicted, actual, width = pl.col("predicted"), pl.col("actual"), width or 1.0
    rows = cells.sort(predicted, actual).select(
        predicted,
        actual,
        right=predicted + width,
        top=actual + width,
        share=pl.col("weight") / pl.col("weight").sum(),
    )
    ends = rows.select(
        pl.min_horizontal(predicted, actual).min(), pl.max_horizontal("right", "top").max()
    ).row(0)
    span = [0.0, 1.0] if rows.is_empty() else list(ends)
    scale = alt.Scale(domain=span, nice=False, zero=False)
    shade = alt.Color(
        "share:Q",
        scale=alt.Scale(type="sqrt", range=["#d5e6f2", "#00426b"], interpolate="lab"),
        legend=alt.Legend(title="Share of rows", format=".1%", orient="bottom"),
    )
    squares = alt.Chart(style.source(rows)).mark_rect(aria=False)
    squares = squares.encode(
        x=alt.X("predicted:Q", title="Prediction", scale=scale, axis=alt.Axis(tickCount=5)),
        y=alt.Y("actual:Q", title="Truth", scale=scale, axis=alt.Axis(tickCount=5)),
        x2="right",
        y2="top",
        color=shade,
        tooltip=style.number_tips(predicted="Prediction from", actual="Truth from", share="Share"),
    )
    chart: alt.LayerChart = alt.layer(
        squares,
        style.guide(span, span),
        title=style.heading(title),
        width=style.WIDTH,
        height=style.HEIGHT,
    )
    return chart


def draw_errors(cells: pl.DataFrame, width: float, title: str) -> alt.LayerChart:
    """Draw the `weight` of each `error` for each `series`, without the outermost 1%."""
    error, weight = pl.col("error"), pl.col("weight")
    cells = cells.with_columns(weight / weight.sum().over("series")).sort(error)
    below = weight.cum_sum() / weight.sum()
    central = cells.filter(below > _TAIL, below.shift(fill_value=0) < 1 - _TAIL)
    span = central.select(error.max() - error.min()).item() or 0.0
    width = max(width, cell_width(span, _BARS)) or 1.0
    edges = coarsened(central, ["error"], width)["error"]
    bars = coarsened(cells, ["error"], width).filter(error.is_between(edges.min(), edges.max()))
    rows = bars.with_columns(end=error + width).sort("series", error)
    histogram = alt.Chart(style.source(rows)).mark_rect(opacity=0.55)
    histogram = histogram.encode(
        x=alt.X("error:Q", title="Prediction minus truth", axis=alt.Axis(tickCount=5)),
        y=alt.Y("weight:Q", title="Share of rows", axis=alt.Axis(format="%", tickCount=5)),
        x2="end",
        y2=alt.datum(0),
        tooltip=style.number_tips(error="Error from", end="To", weight="Share"),
        **style.series_colour(rows["series"]),
    )
    chart: alt.LayerChart = alt.layer(
        histogram,
        alt.Chart().mark_rule(color=style.GREY, strokeDash=[4, 4]).encode(x=alt.datum(0)),
        title=style.heading(title),
        width=style.WIDTH,
        height=style.HEIGHT,
    )
    return chart
