"""One unit's truth and predictions through time."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from polars_eval.expressions.declare import to_expr
from polars_eval.reporting import text
from polars_eval.reporting.plot import confusions, periods, style
from polars_eval.reporting.plot.style import alt
from polars_eval.reporting.tallied import Confusions
from polars_eval.scoring.columns import expand, schema_of
from polars_eval.scoring.frames import checked_schema
from polars_eval.scoring.kinds import PredictionKind, default_bundle, prediction_kind
from polars_eval.scoring.score import score
from polars_eval.support.errors import Blame, InputError
from polars_eval.support.types import Column

_MOST_STEPS = 700
_STEP = "\0step"


def timeline(
    frame: pl.DataFrame | pl.LazyFrame,
    prediction: Column,
    *,
    truth: Column,
    at: Column,
    kind: PredictionKind | None = None,
    title: str | None = None,
    **options: Any,
) -> alt.LayerChart:
    """Draw one unit's truth against its predictions. Filter the frame to that unit first.

    Each class has a lane, and a regression has two lines. Rows without a truth leave a gap. Over
    700 steps are cut into 700 equal spans, each showing its most common pair of labels or its
    means.

    Parameters
    ----------
    kind
        As in `report`: `"label"` or `"regression"`, say, if whole numbers mislead.
    **options
        Those of `confusion_matrix`.

    Examples
    --------
    >>> df = pl.DataFrame({"t": [1, 2, 3], "y": ["a", "a", "b"], "p": ["a", "a", "a"]})
    >>> chart = pe.plot.timeline(df, "p", truth="y", at="t")
    >>> chart.data.select("start", "end", "truth", "predicted").rows()
    [(1.0, 3.0, 'a', 'a'), (3.0, 4.0, 'b', 'a')]
    """
    schema = checked_schema(frame)
    with Blame("timeline"):
        time, *_ = expand(schema, [at, truth, prediction])
        ((name, dtype),) = schema_of(schema, [time]).items()
        periods.require_time(name, dtype)
        times = frame.lazy().select(time).drop_nulls().collect().to_series()
        if len(repeated := times.filter(times.is_duplicated())):
            raise InputError(
                f"column {name!r} holds {text.key(repeated[0])} more than once. Filter the frame "
                'to one unit and one model, as in `.filter(household="h01", config="full")`.'
            )
    kind = kind or prediction_kind(frame, prediction, truth=truth, **options)
    bundle = default_bundle(frame, prediction, truth=truth, kind=kind, **options)
    steps = Steps(frame.lazy(), time)
    title = title or "Truth and prediction over time"
    if kind == "regression":
        return draw_lines(steps, bundle, prediction, truth, options.get("weight"), title)
    return draw_lanes(steps, bundle, title)


class Steps:
    """Rows with the number of the step in which each falls. Steps are equal, and few."""

    def __init__(self, frame: pl.LazyFrame, at: pl.Expr) -> None:
        self.dtype = frame.select(at).collect_schema().dtypes()[0]
        place = periods.position(at, self.dtype)
        frame = frame.filter(place.is_finite())
        places = frame.select(place.unique().sort()).collect().to_series().to_numpy()
        self.origin = float(places[0]) if len(places) else 0.0
        gaps = np.diff(places)
        usual = float(np.median(gaps)) if len(gaps) else 1.0
        self.length = max(usual, float(gaps.sum()) / _MOST_STEPS)
        self.is_pooled = bool((gaps < self.length * (1 - 1e-6)).any())
        step = ((place - self.origin) / self.length + 1e-6).floor().cast(pl.Int64)
        self.rows = frame.with_columns(step.alias(_STEP))

    def start(self, step: pl.Expr) -> pl.Expr:
        return step * self.length + self.origin

    def axis(self) -> alt.X:
        return periods.axis("start", self.dtype, "Time")

    def tooltip(self) -> alt.Tooltip:
        if self.dtype.is_numeric():
            return alt.Tooltip("start:Q", title="From")
        return alt.Tooltip("start:T", title="From", format="%Y-%m-%d %H:%M:%S", formatType="utc")


def draw_lanes(
    steps: Steps, bundle: pl.Expr, title: str, *, is_part: bool = False
) -> alt.LayerChart:
    found = Confusions.of(steps.rows, bundle, _STEP, is_part=is_part)
    cells, names = confusions.named(found)
    step, pair = pl.col("step"), ["truth", "predicted"]
    commonest = (
        cells.with_columns(step=found.keys[_STEP].gather(cells["group"]))
        .filter(pl.col("count") > 0)
        .sort("step", "count", descending=[False, True], maintain_order=True)
        .unique("step", keep="first", maintain_order=True)
    )
    run = pl.struct(*pair, offset=step - pl.int_range(pl.len())).rle_id().alias("run")
    outcome = (
        pl.when(pl.col("predicted") == names[-1])
        .then(pl.lit("Abstained"))
        .when(pl.col("predicted") == pl.col("truth"))
        .then(pl.lit("Right"))
        .otherwise(pl.lit("Wrong"))
    )
    runs = (
        commonest.group_by(run, maintain_order=True)
        .agg(pl.first(*pair), start=steps.start(step.min()), end=steps.start(step.max() + 1))
        .select("start", "end", *pair, outcome=outcome, layer=pl.lit("Truth"))
    )
    lane = 26 if len(names) <= 12 else 14
    lanes: dict[str, Any] = {
        "title": "Class",
        "scale": style.ordered(names),
        "axis": alt.Axis(ticks=False, domain=False, labelLimit=100),
    }
    colours: dict[str, Any] = {
        "title": None,
        "scale": alt.Scale(
            domain=["Truth", "Right", "Wrong", "Abstained"],
            range=[style.PALE, style.BLUE, style.VERMILION, "black"],
        ),
        "legend": alt.Legend(orient="bottom", columns=2),
    }
    tooltip = [steps.tooltip(), *style.tips(truth="Truth", predicted="Predicted")]
    base = alt.Chart().encode(x=steps.axis(), x2="end", tooltip=tooltip)
    subtitle = "The most common pair of labels in each span" if steps.is_pooled else ""
    return style.layered(
        base.mark_bar(height=lane - 3).encode(
            y=alt.Y("truth:N", **lanes), color=alt.Color("layer:N", **colours)
        ),
        base.mark_bar(height=lane // 3).encode(
            y=alt.Y("predicted:N", **lanes), color=alt.Color("outcome:N", **colours)
        ),
        data=style.source(runs),
        title=style.heading(title, subtitle),
        width=style.WIDE,
        height=lane * len(names),
    )


def draw_lines(
    steps: Steps,
    bundle: pl.Expr,
    prediction: Column,
    truth: Column,
    weight: Column | None,
    title: str,
) -> alt.LayerChart:
    actual, predicted = (to_expr(column).cast(pl.Float64) for column in (truth, prediction))
    weights = pl.lit(1.0) if weight is None else to_expr(weight)
    weights = pl.when(actual.is_not_null(), predicted.is_not_null(), weights > 0).then(weights)
    means = score(
        steps.rows,
        by=_STEP,
        mae=bundle.struct.field("mae"),  # Checks the rows.
        Truth=(actual * weights).sum() / weights.sum(),
        Prediction=(predicted * weights).sum() / weights.sum(),
    ).collect()
    rows = (
        means.drop_nulls("mae")
        .select("Truth", "Prediction", start=steps.start(pl.col(_STEP)))
        .unpivot(index="start", variable_name="series")
    )
    base = alt.Chart().encode(
        x=steps.axis(),
        y=alt.Y("value:Q", title="Value", scale=alt.Scale(zero=False)),
        tooltip=[steps.tooltip(), *style.tips(series="Line"), *style.number_tips(value="Value")],
        **style.series_colour(["Truth", "Prediction"]),
    )
    return style.layered(
        base.mark_line(strokeWidth=1.2),
        base.mark_circle(size=8, opacity=1, aria=False),
        data=style.source(rows),
        title=style.heading(title, "The mean of each span" if steps.is_pooled else ""),
        width=style.WIDE,
        height=220,
    )
