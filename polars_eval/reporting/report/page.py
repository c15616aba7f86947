"""The report's HTML. Every function takes plain text and escapes it, and gives markup."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import AbstractContextManager
from functools import cache
from html import escape
from importlib.resources import files
from typing import TYPE_CHECKING, NewType

import polars as pl

from polars_eval.reporting.plot import style
from polars_eval.reporting.tables import layout
from polars_eval.support.errors import import_extra

if TYPE_CHECKING:
    from altair import TopLevelMixin

Html = NewType("Html", str)

# Vega compiles its expressions, hence the eval. Nothing may be fetched.
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; "
    "img-src data:"
)


def words(tag: str, content: str, kind: str = "") -> Html:
    return element(tag, [Html(escape(content))], kind)


def element(tag: str, children: Iterable[Html], kind: str = "") -> Html:
    attribute = f' class="{kind}"' if kind else ""
    return Html(f"<{tag}{attribute}>{' '.join(children)}</{tag}>\n")


def note(content: str) -> Html:
    return words("p", content, "note")


def section(title: str, meaning: str, *children: Html) -> Html:
    return element("section", [words("h2", title), note(meaning), *children])


def figures(children: Iterable[Html]) -> Html:
    return element("div", children, "figures")


def _figure(title: str, meaning: str, body: str, wide: bool) -> Html:
    caption = [element("figcaption", [words("h3", title), note(meaning)])] if title else []
    return element("figure", [*caption, Html(body)], "wide" if wide else "")


def chart(title: str, meaning: str, picture: TopLevelMixin, *, wide: bool = False) -> Html:
    spec = picture.to_dict(validate=False)
    del spec["title"]  # The caption takes its place, because it wraps on a narrow screen.
    written = style.script_safe(json.dumps(spec, separators=(",", ":")))
    body = f'<div class="chart"></div><script type="application/json">{written}</script>'
    return _figure(title, meaning, body, wide)


def table(
    title: str, meaning: str, frame: pl.DataFrame, labels: int, *, wide: bool = False
) -> Html:
    """Give a table whose columns are labels on the left, then figures."""
    built = layout(frame).cols_align("right", list(range(labels, frame.width)))
    return _figure(title, meaning, built.as_raw_html(), wide)


def unchecked() -> AbstractContextManager[None]:
    """Stop Altair from checking each part of a chart against its schema, which is slow."""
    context: AbstractContextManager[None] = style.alt.utils.schemapi.debug_mode(False)
    return context


@cache
def libraries() -> str:
    """Give the source of Vega, Vega-Lite and Vega-Embed, in the versions that Altair writes for."""
    version = ".".join(style.alt.SCHEMA_VERSION.split(".")[:2])
    return str(import_extra("vl_convert", "report").javascript_bundle(vl_version=version))


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def document(title: str, children: Iterable[Html]) -> str:
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<link rel="icon" href="data:,">
{words("title", title)}<style>{_asset("page.css")}</style>
</head>
<body>
{element("main", [words("h1", title), *children])}<script>{libraries()}</script>
<script>{{{_asset("page.js")}}}</script>
</body>
</html>
"""
