"""Every metric in the catalogue, and some of them on every kind of input and interface.

One thing varies at a time from a base case. Each cell is compared with its fastest peer or,
where there is none, with a grouped sum of the columns that it reads.
"""

import inspect
import os
import re
import warnings
from itertools import chain
from pathlib import Path
from statistics import geometric_mean

import duckdb
import numpy as np
import polars as pl

from benchmarks import peers
from benchmarks.harness import Case, Contender, table
from benchmarks.settings import Setting, answer, class_names, frame_of, query, usual_kind
from tests.catalogue_cases import CASES, COLUMNS

LOOPED_GROUPS = 30


BASE = Setting()
SMALL = Setting(rows=1000, groups=1, interface="eager select")
ANY = r"^(f1-prob|log_loss-|roc_auc-score|r2-|mae-|macro_f1-label)"
CLASSES = r"^(log_loss-belief|macro_f1-label|state_metrics-belief)"
VARIATIONS = {
    "10M rows, 35,000 groups": (Setting(rows=10_000_000, groups=35_000), ANY),
    "`select`": (Setting(groups=1, interface="select"), ANY),
    "`select`, 10M rows": (Setting(rows=10_000_000, groups=1, interface="select"), ANY),
    "eager `group_by`": (Setting(interface="eager group_by"), ANY),
    "`over`": (Setting(interface="over"), ANY),
    "`score`": (Setting(interface="score"), ANY),
    "`bootstrap` of 100 units": (Setting(groups=100, interface="bootstrap"), ANY),
    "`compare` of 100 units": (Setting(groups=100, interface="compare"), ANY),
    "100 groups": (Setting(groups=100), ANY),
    "1M groups of 4 rows": (Setting(rows=4_000_000, groups=1_000_000), ANY),
    "shuffled keys": (Setting(shuffled=True), ANY),
    "String keys": (Setting(key=pl.String), ANY),
    "Date keys": (Setting(key=pl.Date), ANY),
    "2 classes": (Setting(classes=2), CLASSES),
    "100 classes": (Setting(classes=100), CLASSES),
    "1,000 classes, 100,000 rows": (Setting(rows=100_000, groups=350, classes=1000), CLASSES),
    "1,000 classes, 2M rows, one group": (
        Setting(2_000_000, 1, "select", classes=1000, belief="none", labels="integer"),
        "^macro_f1-label",
    ),
    "List beliefs": (Setting(belief="List"), "^(log_loss|state_metrics)-belief"),
    "Struct beliefs": (Setting(belief="Struct"), "^(log_loss|state_metrics)-belief"),
    "Float32": (Setting(floats=pl.Float32), ANY),
    "Enum labels": (Setting(labels="Enum"), CLASSES),
    "Categorical labels": (Setting(labels="Categorical"), CLASSES),
    "integer labels": (Setting(labels="integer"), CLASSES),
    "weights": (Setting(weights=True), ANY),
    "10% nulls": (Setting(nulls=True), ANY),
    "heavy ties": (Setting(ties=True), r"^(roc_auc-score|average_precision-score|median_abs)"),
    "1,000 chunks": (Setting(storage="chunked"), ANY),
    "a sliced frame": (Setting(storage="sliced"), ANY),
}


# The file, the metric, then the columns of the group, the prediction and the truth.
PUBLISHED = [
    ("NAB, by series", "nab_anomaly/scores.parquet", "roc_auc-score",
     "series", "numenta", "in_window"),
    ("Dreem, by night", "dreem_sleep/epochs.parquet", "cohen_kappa-label",
     "record", "chambon", "consensus"),
    ("NFL, by season", "fivethirtyeight_forecasts/nfl_elo.parquet", "log_loss-probability",
     "season", "elo_prob1", "result1"),
]  # fmt: skip


def _looped(frame, setting, function, arrays):
    """Call a function per group, on only the first groups where there are many."""
    some = min(setting.groups, LOOPED_GROUPS)
    homes = frame.filter(pl.col("home").is_in(frame["home"].unique().sort().head(some).implode()))
    parts = [arrays(part) for part in homes.sort("home").partition_by("home")]

    def run():
        with warnings.catch_warnings(action="ignore"):
            return [function(*columns, **weight) for columns, weight in parts]

    return Contender(run, np.asarray, setting.groups / some)


def _peers(case, setting, frame):
    name, (prediction, truth) = str(case), COLUMNS[case.kind]
    interface = "group_by" if setting.interface == "score" else setting.interface
    weight = {"weight": "leverage"} if setting.weights else {}
    found = {}
    for peer, functions in ("polarbearings", peers.POLARBEARINGS), ("polars-ds", peers.POLARS_DS):
        function = functions.get(name)
        if peer == "polars-ds" and setting.groups == 1 and not function:
            function = peers.POLARS_DS_UNGROUPED.get(name)
        if function and (
            not weight
            or (peer == "polarbearings" and "weight" in inspect.signature(function).parameters)
        ):
            # The peers do not all skip rows with a null truth, so those are dropped for them.
            rows = frame.lazy().drop_nulls(truth) if setting.nulls else frame
            scale = 1
            if setting.groups >= 1_000_000 and case.metric.needs_order:
                rows, scale = frame.head(frame.height // 50), 50
            found[peer] = query(rows, interface, lambda f=function: f(truth, prediction, **weight))
            found[peer].scale = scale
    if name in peers.DUCKDB and not weight and "group_by" in interface:
        columns = frame.select("home", truth, prediction).to_arrow()
        where = f"WHERE {truth} IS NOT NULL" if setting.nulls else ""
        sql = f"SELECT home, {peers.DUCKDB[name]} AS x FROM rows {where} GROUP BY home"
        found["DuckDB"] = Contender(
            lambda: duckdb.from_arrow(columns).query("rows", sql).pl(), answer
        )
    if name in peers.RAPIDSTATS and not weight and setting.groups == 1:
        found["rapidstats"] = Contender(
            lambda: peers.RAPIDSTATS[name](frame[truth], frame[prediction]), float
        )
    if name in peers.SCIKIT_LEARN and (setting.groups == 1 or not found):

        def arrays(part):
            part = part.drop_nulls(truth)
            coded = [
                part.get_column(f"{c}_code", default=part[c]).to_numpy()
                for c in (truth, prediction)
            ]
            return coded, {"sample_weight": part["leverage"].to_numpy()} if weight else {}

        found["scikit-learn"] = _looped(frame, setting, peers.SCIKIT_LEARN[name], arrays)
    return found


def _reading(case, setting, frame):
    """Sum each column that a metric reads, in the same groups."""
    names = {name for name in case.arguments.values() if isinstance(name, str) and name in frame}
    columns = [pl.col(f"{name}_code" if f"{name}_code" in frame else name) for name in names]
    sums = [(c.arr.sum() if "belief" in str(c) else c.to_physical()).sum() for c in columns]
    lazy = frame.lazy()
    summing = lazy.select(sums) if setting.groups == 1 else lazy.group_by("home").agg(sums)
    return {"summing its columns": Contender(summing.collect)}


def cell(case, setting, title):
    frame = frame_of(setting)
    changes = {"weight": "leverage"} if setting.weights else {}
    arguments = case.arguments
    if "classes" in arguments:
        changes["classes"] = class_names(setting)
    ours = query(frame, setting.interface, case.builder(**changes))
    resampled = setting.interface in ("bootstrap", "compare")
    rivals = {} if resampled else _peers(case, setting, frame)
    if setting == SMALL:
        rivals = {peer: rivals[peer] for peer in rivals.keys() & {"scikit-learn"}}
    tolerance = 1e-3 if setting.floats == pl.Float32 else 1e-6
    return Case(
        title, ours, rivals or _reading(case, setting, frame), tolerance=tolerance, patience=0.3
    )


def _published(only):
    """Real data, where POLARS_EVAL_DATA names its folder, under the sweep's column names."""
    folder = os.environ.get("POLARS_EVAL_DATA")
    for title, file, name, *columns in PUBLISHED if folder else []:
        case = next(case for case in CASES if str(case) == name)
        names = dict(zip(columns, ["home", *COLUMNS[case.kind]], strict=True))
        frame = pl.read_parquet(Path(folder, file), columns=columns).rename(names).drop_nulls()
        if "flag" in frame:
            frame = frame.filter(pl.col("flag").cast(float) != 0.5).cast({"flag": bool})
        setting = Setting(frame.height, frame["home"].n_unique())
        ours = query(frame, setting.interface, case.builder())
        if re.search(only, title := f"`{case.name}`: {title}"):
            yield Case(title, ours, _peers(case, setting, frame), patience=0.3)


def _cells(cases, setting, suffix, only):
    titles = ((case, f"`{case.name}` of a {case.kind}{suffix}") for case in cases)
    return (cell(case, setting, title) for case, title in titles if re.search(only, title))


def _summary(ratios):
    compiled = [each for each in ratios if each.peer != "scikit-learn"]
    for title, cells in ("with a peer", ratios), ("whose peer is not scikit-learn", compiled):
        if values := [each.ratio for each in cells]:
            slow = sum(value < 0.9 for value in values)
            mean = f"geometric mean {geometric_mean(values):.2f}x, lowest {min(values):.2f}x"
            print(f"\n{len(values)} cells {title}: {mean}, {slow} under 0.9x.")


def run(only):
    # Each metric on every kind of prediction for which there is a peer, or else on its usual one.
    known = peers.POLARBEARINGS | peers.POLARS_DS | peers.SCIKIT_LEARN | peers.DUCKDB
    with_peer = {case.name for case in CASES if str(case) in known}
    cases = [
        c for c in CASES if str(c) in known or (c.name not in with_peer and c.kind == usual_kind(c))
    ]
    ratios = table(
        "Every metric: 1M rows, 3,500 groups, lazy `group_by`", _cells(cases, BASE, "", only)
    )
    _summary(ratios)
    varied = (
        each
        for name, (setting, pattern) in VARIATIONS.items()
        for each in _cells(
            [c for c in CASES if re.search(pattern, str(c))], setting, f": {name}", only
        )
    )
    more = table("One thing varied", chain(varied, _published(only)))
    _summary(more)
    small = [case for case in cases if str(case) in peers.SCIKIT_LEARN]
    last = table("1,000 rows, beside scikit-learn", _cells(small, SMALL, ": 1,000 rows", only))
    _summary(last)
    print("\n### All cells")
    _summary(ratios + more + last)
