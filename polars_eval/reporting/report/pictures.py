"""The pictures that fit a report's kind of prediction."""

from collections.abc import Iterator

import polars as pl

from polars_eval.reporting import text
from polars_eval.reporting.density import Residuals
from polars_eval.reporting.plot import confusions, curves, residuals, style
from polars_eval.reporting.report import glossary, page
from polars_eval.reporting.report.findings import Findings
from polars_eval.reporting.report.page import Html

_MOST_PANELS = 4


def pictures(findings: Findings) -> Html:
    if findings.residuals:
        figures = page.figures(_regression(findings, findings.residuals))
        meaning = "Where the predictions fall, and how far off. The outermost 1% is left out."
        return page.section("How it behaves", meaning, figures)
    meaning = "Which classes are taken for which."
    if findings.study.kind != "label":
        level = text.percent(findings.settings.confidence)
        meaning = f"Shaded bands are {level} intervals for the height of a curve at each place."
    figures = page.figures([*_curves(findings), *_confusions(findings)])
    return page.section("How it behaves", meaning, figures)


def titled(findings: Findings, title: str, model: int) -> str:
    return f"{title}: {findings.names[model]}" if findings.study.has_arms else title


def _panels(findings: Findings) -> list[int]:
    """Pick the models that get a picture to themselves."""
    return list(dict.fromkeys([findings.focus, *range(len(findings.arms))]))[:_MOST_PANELS]


def _curves(findings: Findings) -> Iterator[Html]:
    for name in filter(glossary.CURVES.__contains__, findings.plans):
        title, has_many_lines = curves.LOOKS[name].title, name == "threshold_curve"
        points, bands = findings.curve(name, only_focus=has_many_lines)
        if has_many_lines:
            title = titled(findings, title, findings.focus)
            metric = pl.col("series").str.split(" / ").list.last()
            points, bands = points.with_columns(metric), bands.with_columns(metric)
        chart = curves.draw(name, points, bands, style.heading(title))
        yield page.chart(title, glossary.CURVES[name], chart)


def _confusions(findings: Findings) -> Iterator[Html]:
    found = findings.confusions
    meaning = "Of each true class's rows, the percent that got each label."
    for model in _panels(findings):
        title = titled(findings, "Confusion matrix", model)
        chart = confusions.draw(found._replace(cells=found.cells.filter(group=model)), title)
        yield page.chart(title, meaning, chart)


def _regression(findings: Findings, found: Residuals) -> Iterator[Html]:
    if found.pairs.cells is None or found.pairs.cells.is_empty():
        return
    pairs, errors = found.pairs.central(48), found.errors.central(64)
    for model in _panels(findings):
        title = titled(findings, "Truth against prediction", model)
        cells = pairs.cells.filter(pl.col("arm") == findings.arms[model])
        chart = residuals.draw_pairs(pairs._replace(cells=cells), title)
        yield page.chart(title, "A perfect model would lie on the dashed line.", chart)
    names = pl.DataFrame({"arm": findings.arms, "series": findings.names})
    cells = errors.cells.join(names, on="arm", maintain_order="left")
    chart = residuals.draw_errors(errors._replace(cells=cells), "Errors")
    yield page.chart("Errors", "Right of the dashed line, the model says too much.", chart)
