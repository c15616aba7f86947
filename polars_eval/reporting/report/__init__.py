"""One HTML file that says how good a model is, and where it fails."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import polars as pl

from polars_eval.inference.compare import Missing
from polars_eval.inference.dependence import Unit
from polars_eval.inference.settings import DEFAULT_METHOD, Method, Settings
from polars_eval.reporting.files import replacing
from polars_eval.reporting.report import answer, page
from polars_eval.reporting.report.failures import failures
from polars_eval.reporting.report.findings import Findings
from polars_eval.reporting.report.pictures import pictures
from polars_eval.reporting.report.study import Study
from polars_eval.scoring.kinds import PredictionKind
from polars_eval.support import options as check
from polars_eval.support.errors import Blame, import_extra
from polars_eval.support.types import Column, Columns, Label

__all__ = ["Report", "report"]


@dataclass(frozen=True, eq=False)
class Report:
    """A finished report, and the numbers in it. It shows itself in a notebook."""

    html: str = field(repr=False)
    scores: pl.DataFrame
    """The headline scores, as `bootstrap` gives them."""
    comparison: pl.DataFrame | None
    """The differences from the reference, as `compare` gives them."""
    counts: pl.DataFrame
    """The `rows`, and how many were `unlabelled`, `missing` or `abstained`."""

    def save(self, path: str | PathLike[str]) -> Path:
        """Write the report as one HTML file, whole or not at all, and give its path."""
        target = Path(path).expanduser()
        with replacing(target) as draft:
            draft.write_text(self.html, encoding="utf-8")
        return target

    def _repr_html_(self) -> str:
        # A frame keeps the report's styles and scripts apart from the notebook's.
        return (
            '<iframe title="Evaluation report" sandbox="allow-scripts" style="width: 100%; '
            f'height: 80vh; min-height: 600px; border: 0" srcdoc="{escape(self.html)}"></iframe>'
        )


def report(
    frame: pl.DataFrame | pl.LazyFrame,
    /,
    *,
    truth: Column,
    prediction: Columns,
    classes: Sequence[Label] | None = None,
    unit: Unit = None,
    at: Column | None = None,
    arm: Column | None = None,
    reference: object = None,
    metrics: str | Sequence[str] = (),
    kind: PredictionKind | None = None,
    every: str | float | None = None,
    missing: Missing = "error",
    title: str = "Evaluation report",
    resamples: int = 2000,
    confidence: float = 0.95,
    method: Method = DEFAULT_METHOD,
    seed: int = 0,
    **options: Any,
) -> Report:
    """Build a report: scores with intervals, a comparison, pictures, and the worst units and days.

    The frame is read once, in batches, and then once more for one unit's timeline. Memory follows
    the number of units and days, not of rows. Integer labels are first searched for one that is
    neither 0 nor 1, which calls for `average="macro"`. The page says what was chosen.

    Parameters
    ----------
    truth, prediction, classes
        As for any metric. Several prediction columns are several models.
    unit
        The columns that identify what was sampled independently, such as a household. Without
        them the rows are taken as independent, and the report says so.
    at
        The time of each row. It adds the worst days, a heat map and a timeline.
    arm, reference
        The column that says which model a row belongs to, and the model to compare with.
    metrics
        Names of scores to add, such as `"roc_auc"`. One that needs order holds the rows.
    kind
        `"belief"`, `"probability"`, `"label"` or `"regression"`, if the columns mislead.
    every
        A period to use in place of the day, such as `"1w"`, or a number for a numeric `at`.
    missing
        If arms have null predictions, they are not compared on the scores that skip those rows,
        unless this is `"skip"`.
    resamples, confidence, method, seed
        As for `bootstrap`.
    **options
        Those of the prediction's bundle: `reported`, `abstain`, `min_confidence`, `positive`,
        `threshold`, `average`, `bins`, `weight`.

    Examples
    --------
    >>> steps = pe.datasets.households(6, days=2)
    >>> result = pe.report(
    ...     steps, truth="visitor", prediction="visitor_probability", unit="household", arm="config"
    ... )
    >>> result.counts["rows"].to_list()
    [1152, 1152]
    """
    for module in "altair", "great_tables", "vl_convert":
        import_extra(module, "report")
    columns = {"truth": truth, "prediction": prediction, "arm": arm, "at": at}
    extra = [metrics] if isinstance(metrics, str) else list(metrics)
    with Blame("report"):
        check.one_of("missing", missing, get_args(Missing))
        settings = Settings(resamples, confidence, method, seed)
        study = Study(frame, columns, unit, kind, every, {"classes": classes, **options})
        findings = Findings(study, extra, reference, missing, settings)
        sections = _sections(findings)
    scores, counts = findings.scores, findings.counts
    if not study.has_arms:
        scores, counts = scores.drop(study.arm), counts.drop("arm")
    return Report(page.document(title, sections), scores, findings.fair_comparison, counts)


def _sections(findings: Findings) -> list[page.Html]:
    with page.unchecked():
        return [
            answer.overview(findings),
            answer.verdict(findings),
            answer.scores(findings),
            *answer.comparison(findings),
            pictures(findings),
            *failures(findings),
            answer.row_counts(findings),
        ]
