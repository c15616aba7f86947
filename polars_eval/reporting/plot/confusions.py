"""Which classes are taken for which."""

from __future__ import annotations

from typing import Any

import polars as pl

from polars_eval.reporting import text
from polars_eval.reporting.plot import style
from polars_eval.reporting.plot.style import alt
from polars_eval.reporting.tallied import Confusions
from polars_eval.scoring.kinds import default_bundle, prediction_kind
from polars_eval.support.errors import InputError
from polars_eval.support.types import Column, Label

ABSTAINED = "(abstained)"
_MOST_CLASSES = 50
_NUMBERED_CLASSES = 12


def confusion_matrix(
    frame: pl.DataFrame | pl.LazyFrame,
    prediction: Column,
    *,
    truth: Column,
    title: str | None = None,
    **options: Any,
) -> alt.LayerChart:
    """Draw, for each true class, the share of its rows that got each label or an abstention.

    Of over 50 classes, the most common are drawn and the rest are pooled.

    Parameters
    ----------
    **options
        `classes`, `positive`, `threshold`, `reported`, `abstain`, `min_confidence` and `weight`,
        as the prediction's bundle takes them.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["a", "a", "b"], "p": ["a", None, "b"]})
    >>> pe.plot.confusion_matrix(df, "p", truth="y").data.filter(truth="a").rows()
    [('a', 'a', 1, 0.5), ('a', 'b', 0, 0.0), ('a', '(abstained)', 1, 0.5)]
    """
    kind = prediction_kind(frame, prediction, truth=truth, **options)
    if kind == "regression" and _are_integers(frame, truth, prediction):
        kind = "label"  # Asking for this picture says that they are classes.
    if kind == "regression":
        raise InputError(
            "confusion_matrix: the truth and the prediction look like measurements. "
            "If they are classes, pass `classes=` or `positive=`."
        )
    bundle = default_bundle(frame, prediction, truth=truth, kind=kind, **options)
    return draw(Confusions.of(frame, bundle), title or "Confusion matrix")


def _are_integers(frame: pl.DataFrame | pl.LazyFrame, *columns: Column) -> bool:
    schemas = (frame.lazy().select(column).collect_schema() for column in columns)
    return all(dtype.is_integer() for schema in schemas for dtype in schema.dtypes())


def named(found: Confusions) -> tuple[pl.DataFrame, list[str]]:
    """Write the labels of confusion cells as text. The names end with that of an abstention."""
    _, cells, labels = found
    support = cells.group_by("truth").agg(pl.col("count").sum())
    common = set(support.sort("count", "truth", descending=[True, False])["truth"][:_MOST_CLASSES])
    shown = labels if len(labels) <= _MOST_CLASSES else [each for each in labels if each in common]
    pooled = ["(other)"] if len(shown) < len(labels) else []
    names = text.distinct([*map(text.key, shown), *pooled, ABSTAINED])
    name_of: dict[Label | None, str] = dict.fromkeys(labels, names[-len(pooled) - 1])
    name_of.update(zip(shown, names, strict=False))
    name_of[None] = names[-1]
    written = [
        pl.Series(column, [name_of[label] for label in cells[column]], pl.String)
        for column in ("truth", "predicted")
    ]
    return cells.with_columns(written), names


def draw(found: Confusions, title: str) -> alt.LayerChart:
    cells, names = named(found)
    columns = pl.Series("predicted", names).to_frame()
    grid = columns.head(-1).rename({"predicted": "truth"})
    grid = grid.join(columns, how="cross", maintain_order="left_right")
    counts = cells.group_by("truth", "predicted").agg(pl.col("count").sum())
    count = pl.col("count").fill_null(0)
    rows = grid.join(counts, on=["truth", "predicted"], how="left", maintain_order="left")
    rows = rows.with_columns(count, share=(count / count.sum().over("truth")).fill_nan(0))

    is_numbered = len(names) <= _NUMBERED_CLASSES + 1
    side = 56 if len(names) <= 4 else 36 if is_numbered else 14
    axis: dict[str, Any] = {"ticks": False, "domain": False, "labelLimit": 100}
    base = alt.Chart().encode(
        x=alt.X("predicted:N", title="Predicted", scale=style.ordered(names)).axis(
            labelAngle=-45 if is_numbered else -90, **axis
        ),
        y=alt.Y("truth:N", title="Truth", scale=style.ordered(names[:-1])).axis(**axis),
        tooltip=[
            *style.tips(truth="Truth", predicted="Predicted"),
            alt.Tooltip("count:Q", title="Count", format=",.2~f"),
            alt.Tooltip("share:Q", title="Share of the true class", format=".1%"),
        ],
    )
    legend = alt.Legend(title="Share of the true class", format="%", orient="bottom")
    shade = alt.Color(
        "share:Q",
        scale=alt.Scale(domain=[0, 1], range=["#f4f8fb", "#00426b"], interpolate="lab"),
        legend=None if is_numbered else legend,
    )
    layers = [base.mark_rect(stroke="white").encode(color=shade)]
    if is_numbered:
        percent = "datum.share < 0.005 ? '\\u003c1' : format(100 * datum.share, '.0f')"
        numbers = base.transform_filter("datum.count > 0").transform_calculate(percent=percent)
        ink = alt.condition("datum.share > 0.55", alt.value("white"), alt.value("black"))
        layers.append(numbers.mark_text(fontSize=11).encode(text="percent:N", color=ink))
    return style.layered(
        *layers,
        data=style.source(rows),
        title=style.heading(title, "Percent of each true class"),
        width=side * len(names),
        height=side * max(len(names) - 1, 1),
        usermeta={
            "least": (20 if is_numbered else 10) * len(names),
            "most": round(1.5 * side) * len(names),
        },
    )
