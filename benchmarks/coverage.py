"""How often an interval holds the truth: `python -m benchmarks.coverage`.

The truth is the metric over all of a cell's studies together. An interval that is null makes no
claim, and is left out. The run is seeded, and prints the tables of docs/intervals.md.
"""

import argparse
import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import optimize, stats

import polars_eval as pe
from benchmarks import studies


def _metrics(*names, **options):
    return {name: partial(getattr(pe, name), truth="y", **options) for name in names}


def _detection(field):
    options = {"changed": "y", "at": "at", "within": "unit", "max_delay": "1d"}
    return lambda alerts: pe.detection_metrics(alerts, **options).struct.field(field)


LABELS = _metrics("accuracy", "f1", "mcc", "balanced_accuracy")
SCORES = LABELS | _metrics("log_loss", "roc_auc", "average_precision")
NUMBERS = _metrics("mae", "r2", "median_absolute_error")
DETECTION = {name: _detection(name) for name in ("recall", "false_positives_per_person_day")}
CALIBRATION = _metrics("calibration_error", "classwise_calibration_error")
MAE = _metrics("mae")


class Cell(NamedTuple):
    """A kind of study: the row of the promise that it tests, and how to simulate it."""

    promise: str
    case: str
    simulate: Callable
    metrics: dict
    truth: float | None = None


def _homes(promise, units, shape):
    for simulate, metrics in (studies.classifiers, SCORES), (studies.regressors, NUMBERS):
        yield Cell(promise, f"{units} units", partial(simulate, units=units, shape=shape), metrics)


def cells():
    for units in 8, 12, 30, 100:
        yield from _homes("8 or more ordinary units", units, "ordinary")
    for units in 2, 3, 4, 7:
        yield from _homes("2 to 7 units of like size", units, "alike")
    yield from _homes("One unit with half the rows", 12, "one large")
    rare = "1 to 10 errors or events in all"
    for count in 1, 3, 10:
        simulate = partial(studies.rare_errors, errors=count)
        yield Cell(rare, f"{count} errors", simulate, LABELS | _metrics("recall"))
        yield Cell(rare, f"{count} events", partial(studies.alerts, events=count), DETECTION)
    for count in 2, 5, 20:
        simulate = partial(studies.few_positives, positives=count)
        yield Cell("2 to 20 positives", f"{count} positives", simulate, _metrics("roc_auc"))
    yield Cell("Two very bad units among twenty", "", studies.bad_units, LABELS)
    for units in 30, 100, 256, 257, 512, 513, 2000:
        simulate = partial(studies.log_normal, units=units)
        yield Cell("A log-normal loss, sigma 1", f"{units} units", simulate, MAE, np.exp(0.5))
    for case, shift, truth in ("perfect", 0, 0.0), ("shifted", 0.3, None):
        simulate = partial(studies.calibration, shift=shift)
        yield Cell("Calibration error", case, simulate, CALIBRATION, truth)
    for r in 0, 0.5, 0.7, 0.9:
        simulate = partial(studies.series, correlation=r)
        yield Cell("A year of days, autocorrelation up to 0.9", f"r = {r}", simulate, MAE)
    for units, sigma in (10, 1), (30, 1.5), (100, 2):
        simulate = partial(studies.log_normal, units=units, sigma=sigma)
        promise = f"Harder: a log-normal loss, sigma {sigma}, {units} units"
        yield Cell(promise, "", simulate, MAE, np.exp(sigma**2 / 2))
    for days, r in (21, 0.5), (60, 0.9), (365, 0.97):
        simulate = partial(studies.series, correlation=r, days=days)
        yield Cell(f"Harder: {days} days, autocorrelation {r}", "", simulate, MAE)


def measure(cell, count, **settings):
    """Give each metric's coverage, its width over the true one, and its rate of false verdicts."""
    rows = cell.simulate(np.random.default_rng(list(cell.case.encode()) or 0), count)
    shared = {"unit": "unit", "by": "study", **settings}
    of_a, of_both = (
        {name: metric(models) for name, metric in cell.metrics.items()}
        for models in ("a", pl.col("a", "b"))
    )
    truths = pe.score(rows, **of_a).row(0, named=True)
    truth = pl.col("metric").replace_strict(truths) if cell.truth is None else pl.lit(cell.truth)
    spread = pl.col("estimate").quantile(0.975) - pl.col("estimate").quantile(0.025)
    found = pe.bootstrap(rows, **of_a, **shared).group_by("metric", maintain_order=True)
    verdicts = pe.compare(rows, reference="a", **of_both, **shared).group_by("metric")
    return found.agg(
        covers=truth.is_between("ci_low", "ci_high").mean(),
        width=(pl.col("ci_high") - pl.col("ci_low")).median() / spread,
        null=pl.col("ci_low").is_null().mean(),
    ).join(
        verdicts.agg(false=pl.col("excludes_zero").fill_null(False).mean()),
        on="metric",
        maintain_order="left",
    )


def power(units, count, *, of_labels=False, **settings):
    """Give how often we, and a paired t-test, find a gain that the test finds 80% of the time."""
    limit = stats.t.ppf(0.975, units - 1)
    gain = optimize.brentq(lambda d: stats.nct.sf(limit, units - 1, d) - 0.8, 0, 9) / units**0.5
    random, shape = np.random.default_rng(units), (count, units)
    if of_labels:  # The models disagree on 30% of the cases.
        lead, draw = gain * np.sqrt(0.3 / (1 + gain**2)), random.random(shape)
        a, b = (draw > 0.15 + lead / 2) * 1, ((draw < 0.15 + lead / 2) | (draw > 0.3)) * 1
        metric = pe.accuracy(pl.col("a", "b"), truth=pl.lit(1))
    else:
        a = random.normal(20, 2, shape)
        b, metric = a + random.normal(gain, 1, shape), pe.mae(pl.col("a", "b"), truth=pl.lit(0))
    study, unit = np.indices(shape).reshape(2, -1)
    rows = pl.DataFrame({"study": study, "unit": unit, "a": a.ravel(), "b": b.ravel()})
    found = pe.compare(rows, metric, reference="a", unit="unit", by="study", **settings)
    return (found["ci_low"] > 0).mean(), (stats.ttest_rel(b, a, axis=1).pvalue < 0.05).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=2000)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--only", default="", help="run the studies that match this pattern")
    given = parser.parse_args()
    print(
        "| Study | Case | Metric | Covers | Width | False verdicts | Null |\n|---|---|---|"
        + "--:|" * 4
    )
    parts = []
    for cell in cells():
        if re.search(given.only, f"{cell.promise} {cell.case}"):
            found = measure(cell, given.studies, method=given.method)
            parts.append(found.with_columns(promise=pl.lit(cell.promise)))
            for metric, covers, width, null, false in found.iter_rows():
                figures = f"{covers:.1%} | {width:.2f} | {false:.1%} | {null:.0%}"
                print(f"| {cell.promise} | {cell.case} | {metric} | {figures} |", flush=True)
    print("\n| Study | Least coverage | Greatest width | Most false verdicts |\n|---|--:|--:|--:|")
    for (promise,), rows in pl.concat(parts).group_by("promise", maintain_order=True):
        worst = (
            f"{rows['covers'].min():.1%} | {rows['width'].max():.1f} | {rows['false'].max():.1%}"
        )
        print(f"| {promise} | {worst} |")
    print("\n| Metric | Units | Gain found | By a paired t-test |\n|---|--:|--:|--:|")
    for name, sizes in ("MAE", (3, 5, 8, 12, 30, 100)), ("Accuracy", (100, 400)):
        for units in sizes:
            found = power(units, given.studies, of_labels=name != "MAE", method=given.method)
            print(f"| {name} | {units} | {found[0]:.1%} | {found[1]:.1%} |")


if __name__ == "__main__":
    main()
