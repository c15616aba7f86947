"""A regression's predictions against the truth. These are drawn for the report."""

from __future__ import annotations

import polars as pl

from polars_eval.reporting.density import Grid
from polars_eval.reporting.plot import style
from polars_eval.reporting.plot.style import alt


def draw_pairs(grid: Grid, title: str) -> alt.LayerChart:
    """Draw the `weight` of each cell of `predicted` and `actual` values."""
    cells, width, span = grid
    predicted, actual = pl.col("predicted"), pl.col("actual")
    share = pl.col("weight").round_sig_figs(3)
    rows = cells.select(predicted, actual, right=predicted + width, top=actual + width, share=share)
    scale = alt.Scale(domain=span, nice=False, zero=False)
    shade = alt.Color(
        "share:Q",
        scale=alt.Scale(range=["#d5e6f2", "#00426b"], interpolate="lab"),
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
    return style.layered(
        squares,
        style.guide(span, span),
        title=style.heading(title),
        width=style.WIDTH,
        height=style.HEIGHT,
    )


def draw_errors(grid: Grid, title: str) -> alt.LayerChart:
    """Draw the `weight` of each `error` for each `series`."""
    rows = grid.cells.select("series", "error", "weight", end=pl.col("error") + grid.width)
    histogram = alt.Chart(style.source(rows)).mark_rect(opacity=0.55)
    histogram = histogram.encode(
        x=alt.X("error:Q", title="Prediction minus truth", axis=alt.Axis(tickCount=5)),
        y=alt.Y("weight:Q", title="Share of rows", axis=alt.Axis(format="%", tickCount=5)),
        x2="end",
        y2=alt.datum(0),
        tooltip=style.number_tips(error="Error from", end="To", weight="Share"),
        **style.series_colour(rows["series"]),
    )
    zero = alt.Chart(pl.DataFrame({"error": [0.0]}))
    return style.layered(
        histogram,
        zero.mark_rule(color=style.GREY, strokeDash=[4, 4]).encode(x="error:Q"),
        title=style.heading(title),
        width=style.WIDTH,
        height=style.HEIGHT,
    )
