"""What the pictures share: colours, sizes, and safe ways to hand Altair the user's text.

Fields have fixed names, since Vega reads dots and brackets in a name as a path. Altair writes a
chart into a script element as it is, so no `<` of the user's may appear in one.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import polars as pl

from polars_eval.support.errors import import_extra


class _Altair:
    """Imports Altair on first use."""

    def __getattr__(self, name: str) -> Any:
        return getattr(import_extra("altair", "report"), name)


if TYPE_CHECKING:
    import altair as alt
else:
    alt = _Altair()

__all__ = ["alt"]

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
PALETTE = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
BLUE, VERMILION = PALETTE[:2]
GREY, PALE = "#6b7280", "#d1d5db"

WIDTH, HEIGHT, WIDE = 340, 280, 680
NUMBER = ".4~r"

_ALTAIR_ROWS = 5_000


def script_safe(json_text: str) -> str:
    """Rewrite JSON, with the same meaning, so that it cannot end a script element."""
    return json_text.replace("<", "\\u003c")


def source(frame: pl.DataFrame) -> Any:
    """Give a chart's data: the frame itself, or as JSON if Altair would mishandle it."""
    written = frame.write_json()
    if frame.height <= _ALTAIR_ROWS and "<" not in written:
        return frame
    return alt.InlineData(values=script_safe(written), format={"type": "json"})


def literal(words: str) -> Any:
    """Give the user's text for a heading or a scale."""
    return plain(words, "") or alt.ExprRef(expr=script_safe(json.dumps(words)))


def plain(words: str, otherwise: str) -> str:
    """Give the user's text for an axis or a legend, whose titles have no way to be escaped."""
    return words if words.isprintable() and not set(words) & set('<"\\') else otherwise


def ordered(names: Iterable[str], **scale: Any) -> alt.Scale:
    """Give a scale that lists the names in the order in which they first come."""
    return alt.Scale(domain=[literal(name) for name in dict.fromkeys(names)], **scale)


def heading(title: str, subtitle: str = "") -> alt.Title:
    return alt.Title(
        literal(title),
        subtitle=literal(subtitle) if subtitle else alt.Undefined,
        anchor="start",
        subtitleColor=GREY,
    )


def tips(**titles: str) -> list[alt.Tooltip]:
    """Give tooltips for text fields. The titles are our own: one called `image` loads a URL."""
    return [alt.Tooltip(field=name, type="nominal", title=title) for name, title in titles.items()]


def number_tips(**titles: str) -> list[alt.Tooltip]:
    return [
        alt.Tooltip(field=name, type="quantitative", title=title, format=f",{NUMBER}")
        for name, title in titles.items()
    ]


def series_colour(names: Iterable[str], title: str = "") -> dict[str, Any]:
    """Colour the field `series`. One series needs no legend, and very many cannot have one."""
    listed = list(dict.fromkeys(names))
    if not 1 < len(listed) <= len(PALETTE):
        return {"color": alt.value(BLUE), "detail": "series:N"}
    legend = alt.Legend(title=plain(title, "") or None, orient="bottom", columns=3, symbolOpacity=1)
    scale = ordered(listed, range=PALETTE)
    return {"color": alt.Color("series:N", scale=scale, legend=legend)}


def layered(*layers: alt.Chart, **properties: Any) -> alt.LayerChart:
    return alt.LayerChart(layer=list(layers), **properties)


def guide(x: list[float], y: list[float]) -> alt.Chart:
    """Give a dashed line to judge a picture against."""
    line = alt.Chart(pl.DataFrame({"x": x, "y": y}))
    chart: alt.Chart = line.mark_line(color=GREY, strokeDash=[4, 4], strokeWidth=1, aria=False)
    return chart.encode(x="x:Q", y="y:Q")
