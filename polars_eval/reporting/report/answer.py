"""The top of a report: the verdict, the scores and the comparison."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from polars_eval.expressions.catalogue import METRICS
from polars_eval.reporting import text
from polars_eval.reporting.plot.forests import forest
from polars_eval.reporting.report import glossary, page
from polars_eval.reporting.report.findings import Findings
from polars_eval.reporting.report.glossary import counted, entry, in_prose
from polars_eval.reporting.report.page import Html

_Row = Mapping[str, Any]


def noun(findings: Findings) -> str:
    return glossary.unit_noun(findings.study.units)


def overview(findings: Findings) -> Html:
    study, rows = findings.study, findings.counts["rows"]
    parts = [counted(rows[0] if study.is_wide else int(rows.sum()), "row")]
    if study.has_units:
        units = findings.units.keys.select(study.units).n_unique()
        parts.append(counted(units, noun(findings)))
    if study.has_arms:
        parts.append(counted(len(findings.arms), "model"))
    if findings.days and study.period:
        span = findings.days.keys[study.period]
        if span.null_count() < len(span):
            parts.append(f"{text.key(span.min())} to {text.key(span.max())}")
    scored = f"{text.series(study.predictions)} against {study.truth}"
    return page.note(" · ".join([scored, *parts]))


def _interval(findings: Findings, row: _Row) -> str:
    if row["ci_low"] is None:
        return "too little data for an interval"
    ends = text.interval(row["ci_low"], row["ci_high"], signed="difference" in row)
    return f"{text.percent(findings.settings.confidence)} interval {ends}"


def _judged(row: _Row) -> str | None:
    """Say "better" or "worse" where the interval settles it."""
    direction = METRICS[row["metric"]].scale.direction
    if direction is None or not row["excludes_zero"]:
        return None
    return "better" if (row["ci_low"] > 0) == (direction == "higher") else "worse"


def verdict(findings: Findings) -> Html:
    comparison = findings.fair_comparison
    if comparison is None or findings.lead in findings.withheld:
        paragraphs = list(_standings(findings))
    else:
        parts = comparison.partition_by("arm", maintain_order=True)
        paragraphs = [_verdict(findings, part.to_dicts()) for part in parts]
    if comparison is not None and findings.withheld:
        unfair = text.series([in_prose(metric) for metric in findings.withheld])
        warning = (
            f"The models are not compared on {unfair}: some predictions are missing, and a model "
            'could gain by withholding its hard rows. To compare anyway, pass missing="skip".'
        )
        paragraphs.append(page.words("p", warning))
    return page.element("div", paragraphs, "answer")


def _standings(findings: Findings) -> Iterator[Html]:
    rows = findings.scores.filter(metric=findings.lead).to_dicts()
    for name, row in zip(findings.names, rows, strict=True):
        whose = f" of {name}" if findings.study.has_arms else ""
        value = "undefined" if row["estimate"] is None else text.number(row["estimate"])
        claim = page.words("strong", f"{entry(findings.lead).title}{whose} is {value}")
        yield page.element("p", [claim, page.words("span", f"({_interval(findings, row)}).")])


def _verdict(findings: Findings, rows: list[dict[str, Any]]) -> Html:
    lead, *others = rows
    model, reference = findings.name(lead["arm"]), text.key(findings.reference)
    score, outcome = in_prose(findings.lead), _judged(lead)
    claim = f"{model} is {outcome} than {reference} on {score}."
    if outcome is None:
        claim = f"It is not clear whether {model} is better than {reference} on {score}."
    difference = text.number(lead["difference"], signed=True)
    details = [f"The difference is {difference} ({_interval(findings, lead)})."]
    if findings.study.has_units:
        units = counted(lead["n_units"], noun(findings))
        details.append(
            f"It is better in {lead['better']:,} of {units}, and worse in {lead['worse']:,}."
        )
    if lead["n_unpaired"]:
        details.append(
            f"Left out for lack of a model: {counted(lead['n_unpaired'], noun(findings))}."
        )
    for word in "better", "worse":
        if clear := [in_prose(row["metric"]) for row in others if _judged(row) == word]:
            details.append(f"It is clearly {word} on {text.series(clear)}.")
    return page.element("p", [page.words("strong", claim), page.words("span", " ".join(details))])


def scores(findings: Findings) -> Html:
    level = text.percent(findings.settings.confidence)
    meaning = (
        f"Each score is over all rows, with a {level} interval from resampling whole "
        f"{noun(findings)}s."
        if findings.study.has_units
        else f"Each score has a {level} interval that takes the rows as independent. If they come "
        "in groups, such as homes or patients, it is too narrow: pass those as the unit."
    )
    parts = findings.scores.partition_by("metric", maintain_order=True)
    cards = page.element("div", (_card(findings, part) for part in parts), "cards")
    choices = [page.note(note.replace("`", "")) for note in findings.study.notes]
    return page.section("Scores", meaning, cards, *choices)


def _card(findings: Findings, rows: pl.DataFrame) -> Html:
    metric = rows["metric"][0]
    title, meaning = entry(metric)
    lines = []
    for name, row in zip(findings.names, rows.to_dicts(), strict=True):
        cells = [
            page.words("b", text.number(row["estimate"])),
            page.words("span", text.interval(row["ci_low"], row["ci_high"])),
            *([page.words("span", name, "model")] if findings.study.has_arms else []),
        ]
        lines.append(page.element("div", cells, "score"))
    if direction := METRICS[metric].scale.direction:
        meaning += f" {direction.capitalize()} is better."
    return page.element("div", [page.words("h3", title), *lines, page.note(meaning)], "card")


def comparison(findings: Findings) -> Iterator[Html]:
    result = findings.fair_comparison
    if result is None or result.is_empty():
        return
    reference, units = text.key(findings.reference), f"{noun(findings)}s"
    titled = result.with_columns(
        metric=pl.Series([entry(metric).title for metric in result["metric"]]),
        arm=pl.Series([findings.name(arm) for arm in result["arm"]]),
    )
    figures = [
        page.table(
            f"{part['arm'][0]} minus {reference}",
            f"Better and worse count {units}." if findings.study.has_units else "",
            _differences(part, findings.study.has_units),
            labels=1,
            wide=True,
        )
        for part in titled.partition_by("arm", maintain_order=True)
    ]
    meaning = "A grey interval includes zero, so that difference could be chance."
    figures.append(page.chart("Differences", meaning, forest(titled), wide=True))
    paired = units if findings.study.has_units else "rows"
    yield page.section(
        f"Comparison with {reference}",
        f"The models are compared on the same {paired}, with the same resamples.",
        page.figures(figures),
    )


def _differences(rows: pl.DataFrame, has_units: bool) -> pl.DataFrame:
    ends = rows.select("ci_low", "ci_high").iter_rows()
    return rows.select(
        Score="metric",
        Difference=pl.Series([text.number(value, signed=True) for value in rows["difference"]]),
        Interval=pl.Series([text.interval(*pair, signed=True) for pair in ends]),
        **({"Better": "better", "Worse": "worse"} if has_units else {}),
    )


def row_counts(findings: Findings) -> Html:
    counts = findings.counts.drop("arm")
    columns = {
        name.capitalize(): [f"{count:,}" for count in counts[name]] for name in counts.columns
    }
    models = {"Model": findings.names} if findings.study.has_arms else {}
    meaning = (
        "Unlabelled rows have no truth or no weight, and are skipped. Missing rows have a truth "
        "but no prediction"
    )
    if findings.study.kind == "regression":
        meaning += ", and are skipped too."
    else:
        meaning += (
            ". On abstained rows the model declined to give a label. Scores of labels count both "
            "as not right; scores of probabilities skip the missing ones."
        )
    body = page.table("", "", pl.DataFrame(models | columns), len(models), wide=True)
    return page.section("Rows", meaning, page.figures([body]))
