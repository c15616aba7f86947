"""Each public function that is no metric, on three sizes of input."""

import re

import polars as pl
from sklearn.linear_model import LinearRegression

import polars_eval as pe
from benchmarks.harness import Contender, best_times
from benchmarks.settings import Setting, class_names, frame_of

SIZES = [1_000, 100_000, 1_000_000]
ROWS_PER_HOME = 250
MAE = pe.mae("forecast", truth="amount")
BINARY = {"prediction": "probability", "truth": "flag"}
CLASSES = class_names(Setting())


def _matches(rows):
    alerts, changes = (rows.filter(name).select("home", "at") for name in ("alert", "flag"))
    return pe.match_events(alerts, changes, at="at", by="home", window="3d")


def _labelled(rows):
    start = pl.col("at").alias("start")
    diary = rows.gather_every(10).select("home", "state", start, end=start + pl.duration(days=8))
    return pe.label_from_intervals(rows.drop("state"), diary, at="at", label="state", by="home")


def _cross_validated(rows):
    metric = pe.mae("prediction", truth="amount")
    options = {"features": "forecast", "target": "amount", "groups": "home", "folds": 4}
    return pe.cross_validate(LinearRegression(), rows, metrics=metric, **options)


def _curve(name):
    return lambda rows: getattr(pe.plot, name)(rows, **BINARY, unit="home")


CALLS = {
    "belief": lambda rows: rows.select(pe.belief(a="probability", b=1 - pl.col("probability"))),
    "score": lambda rows: pe.score(rows, MAE, by="home"),
    "bootstrap": lambda rows: pe.bootstrap(rows, MAE, unit="home"),
    "bootstrap_expression": lambda rows: rows.group_by("alert").agg(MAE.eval.bootstrap("home")),
    "compare": lambda rows: pe.compare(rows, MAE, unit="home", arm="alert", reference=False),
    "paired_difference": lambda rows: rows.group_by("home").agg(
        pe.paired_difference("forecast", control="amount", resamples=100)
    ),
    "define_metric": lambda rows: rows.group_by("home").agg(
        pe.define_metric(lambda y, p: (p - y).abs(), name="own")("forecast", truth="amount")
    ),
    "criterion_from_summary": lambda rows: rows.select(
        pe.criterion_from_summary(n=pl.col("home") + 9, n_params=2, mse="amount")
    ),
    "match_events": _matches,
    "summarise_events": lambda rows: pe.summarise_events(_matches(rows), by="home"),
    "label_from_intervals": _labelled,
    "with_folds": lambda rows: pe.with_folds(rows, 4, groups="home"),
    "cross_validate": _cross_validated,
    "compare_models": lambda rows: pe.compare_models(
        rows, truth="amount", models=["forecast", "upper"]
    ),
    "table": lambda rows: pe.table(pe.score(rows, MAE, by="state")).as_raw_html(),
    "report": lambda rows: pe.report(
        rows, truth="state", prediction="belief", classes=CLASSES, unit="home"
    ),
    "plot.confusion_matrix": lambda rows: pe.plot.confusion_matrix(rows, "label", truth="state"),
    "plot.forest": lambda rows: pe.plot.forest(pe.bootstrap(rows, MAE, unit="home", by="state")),
    "plot.heat_map": lambda rows: pe.plot.heat_map(
        rows.with_columns(at=pl.int_range(pl.len()) % ROWS_PER_HOME // 10),
        MAE,
        unit="home",
        at=pl.col("at").cast(pl.Date),
    ),
    "plot.timeline": lambda rows: pe.plot.timeline(
        rows, "label", truth="state", at=pl.col("at").cast(pl.Int64)
    ),
    **{f"plot.{name}": _curve(name) for name in pe.plot.__all__ if name.endswith("_curve")},
}


def _milliseconds(call, size):
    rows = frame_of(Setting(rows=size, groups=size // ROWS_PER_HOME))
    return best_times({"ours": Contender(lambda: call(rows))}, patience=3)["ours"] * 1000


def run(only):
    calls = {name: call for name, call in CALLS.items() if re.search(only, name)}
    columns = [[_milliseconds(call, size) for call in calls.values()] for size in SIZES]
    print("\n### Milliseconds for the other functions\n")
    print(f"| Function | {' | '.join(f'{size:,} rows' for size in SIZES)} |\n|---|--:|--:|--:|")
    for name, *times in zip(calls, *columns, strict=True):
        print(f"| `{name}` | {' | '.join(f'{each:,.1f}' for each in times)} |")
