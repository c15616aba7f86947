"""A score for each unit on each day."""

from __future__ import annotations

import polars as pl

from polars_eval.expressions.catalogue import Direction
from polars_eval.reporting import text
from polars_eval.reporting.plot import periods, style
from polars_eval.reporting.plot.style import alt
from polars_eval.scoring.columns import expand, schema_of
from polars_eval.scoring.frames import checked_schema
from polars_eval.scoring.requests import resolve
from polars_eval.scoring.score import score
from polars_eval.support import options
from polars_eval.support.errors import Blame, InputError
from polars_eval.support.types import Column, Columns

_NAMED_UNITS = 60


def heat_map(
    frame: pl.DataFrame | pl.LazyFrame,
    metric: pl.Expr,
    *,
    unit: Columns,
    at: Column,
    every: str | float | None = None,
    top: int | None = 40,
    title: str | None = None,
) -> alt.Chart:
    """Draw a metric for each unit and day, with the worst units first and darker for worse.

    Parameters
    ----------
    metric
        An expression that gives one number for a group.
    every
        The period of a cell, such as `"1w"`, or a number for a numeric `at`. By default it is the
        local date.
    top
        How many units to draw, by the mean of their cells; None for all. Over 60 are named only
        in their tooltips.

    Examples
    --------
    >>> steps = pe.datasets.households(5, days=3, configs="full")
    >>> accuracy = pl.col("reported").eval.accuracy("truth", abstain="unknown")
    >>> pe.plot.heat_map(steps, accuracy, unit="household", at="at").data.height
    15
    """
    schema = checked_schema(frame)
    with Blame("heat_map"):
        if top is not None:
            options.whole_number("top", top, 1)
        request, *others = resolve(schema, [metric], {})
        if others or not request.dtype.is_numeric():
            raise InputError(
                "`metric` must give one number. Pick one prediction column, and one field of a "
                'bundle, as in `.struct.field("accuracy")`.'
            )
        units, (time,) = expand(schema, unit), expand(schema, at)
        ((name, dtype),) = schema_of(schema, [time]).items()
        periods.require_time(name, dtype)
        period = periods.period_of(time, dtype, every).alias("period")
    names = [f"unit_{position}" for position in range(len(units))]
    keys = [*map(pl.Expr.alias, units, names), period]
    scores = score(frame.lazy(), by=keys, value=metric).collect()
    cells = scores.select("period", "value", unit=text.keys(scores, names)).drop_nulls()
    scale = request.scale(None)
    direction = scale.direction if scale else None
    means = cells.group_by("unit", maintain_order=True).agg(pl.col("value").mean())
    ranked = worst_first(means, direction)["unit"]
    shown = ranked if top is None else ranked.head(top)
    chart = draw(cells, shown, every, direction, request.name, " / ".join(schema_of(schema, units)))
    end = "worst" if direction else "highest"
    subtitle = f"The {len(shown)} {end} of {len(ranked):,}" if len(shown) < len(ranked) else ""
    chart.title = style.heading(title or f"{request.name} over time", subtitle)
    return chart


def worst_first(scores: pl.DataFrame, direction: Direction) -> pl.DataFrame:
    """Sort by `value`, leaving out the rows that have none."""
    return scores.drop_nulls("value").sort(
        "value", descending=direction != "higher", maintain_order=True
    )


def draw(
    cells: pl.DataFrame,
    units: pl.Series,
    every: periods.Every | None,
    direction: Direction,
    metric_name: str,
    unit_name: str,
) -> alt.Chart:
    """Draw the `value` of each `unit` and `period`, for the given units in their order."""
    period, dtype = pl.col("period"), cells.schema["period"]
    cells = cells.filter(pl.col("unit").is_in(units.implode()))
    rows = cells.select(
        "unit",
        "value",
        period=text.keys(cells, ["period"]),
        start=periods.position(period, dtype),
        end=periods.position(periods.end_of(period, dtype, every), dtype),
    )
    labels = len(units) <= _NAMED_UNITS
    shade = alt.Color(
        "value:Q",
        scale=alt.Scale(scheme="yelloworangebrown", reverse=direction == "higher"),
        legend=alt.Legend(
            title=style.plain(metric_name, "Score"), orient="bottom", gradientLength=160
        ),
    )
    unit_axis = alt.Axis(
        title=style.plain(unit_name, "Unit"),
        labels=labels,
        ticks=False,
        domain=False,
        labelLimit=100,
    )
    chart: alt.Chart = (
        alt.Chart(style.source(rows), title=style.heading(metric_name), width=style.WIDE)
        .properties(height=min(max(len(units), 1) * (22 if len(units) < 15 else 12), 720))
        .mark_rect(aria=False)
        .encode(
            x=periods.axis("start", dtype, "Period" if every else "Day"),
            x2="end",
            y=alt.Y("unit:N", scale=style.ordered(units), axis=unit_axis),
            color=shade,
            tooltip=[*style.tips(unit="Unit", period="From"), *style.number_tips(value="Score")],
        )
    )
    return chart
