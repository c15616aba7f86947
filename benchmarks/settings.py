"""The inputs that the sweep varies, and the interfaces that it calls."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import polars as pl

from benchmarks.harness import Contender, by_keys


@dataclass(frozen=True)
class Setting:
    rows: int = 1_000_000
    groups: int = 3_500
    interface: str = "group_by"
    shuffled: bool = False
    key: pl.DataType = pl.Int64
    classes: int = 7
    belief: str = "Array"
    floats: pl.DataType = pl.Float64
    labels: str = "String"
    weights: bool = False
    nulls: bool = False
    ties: bool = False
    storage: str = "whole"


def class_names(setting):
    if setting.labels == "integer":
        return list(range(setting.classes))
    return ["away", *(f"state number {number}" for number in range(1, setting.classes))]


def _classified(setting, random):
    rows, classes, names = setting.rows, setting.classes, class_names(setting)
    state = random.integers(0, classes, rows)
    said = np.where(random.random(rows) < 0.7, state, random.integers(0, classes, rows))
    dtype = {"Enum": pl.Enum(map(str, names)), "Categorical": pl.Categorical}.get(setting.labels)
    labels = pl.Series(names, dtype=dtype)
    columns = {
        "state": labels.gather(state),
        "label": labels.gather(said),
        "state_code": state,
        "label_code": said,
    }
    if setting.belief == "none":
        return columns
    belief = random.random((rows, classes))
    belief[np.arange(rows), said] += 1
    matrix = pl.Series(belief / belief.sum(axis=1, keepdims=True)).cast(
        pl.Array(setting.floats, classes)
    )
    layouts = {"List": matrix.arr.to_list, "Struct": lambda: matrix.arr.to_struct(names)}
    belief = layouts.get(setting.belief, matrix.clone)()
    return columns | {"belief_code": matrix, "belief": belief, "other_belief": belief.reverse()}


def frame_of(setting):
    return _frame(replace(setting, interface=""))


@lru_cache(maxsize=1)
def _frame(setting):
    random, rows = np.random.default_rng(0), setting.rows
    probability, amount = random.uniform(0.001, 0.999, rows), random.gamma(4, size=rows) + 0.5
    forecast = amount * random.uniform(0.6, 1.5, rows)
    if setting.ties:
        probability, amount, forecast = probability.round(1), amount.round(), forecast.round()
    home = np.arange(rows) * setting.groups // rows
    frame = pl.DataFrame(
        {
            "home": random.permutation(home) if setting.shuffled else home,
            "at": pl.Series(np.arange(rows)).cast(pl.Date),
            "flag": random.random(rows) < probability,
            "alert": random.random(rows) < 0.1,
            "probability": probability,
            "other_probability": random.random(rows),
            "amount": amount,
            "forecast": forecast,
            "upper": forecast + 1,
            "one": np.ones(rows),
            "leverage": random.uniform(0, 0.5, rows),
            **_classified(setting, random),
        }
    ).with_columns(pl.col(pl.Float64).cast(setting.floats), pl.col("home").cast(setting.key))
    if setting.nulls:
        known = pl.Series(random.random(rows) > 0.1)
        frame = frame.with_columns(pl.when(known).then(pl.col("flag", "amount", "state")))
    if setting.storage == "chunked":
        return pl.concat(frame.rechunk().iter_slices(rows // 1000), rechunk=False)
    if setting.storage == "sliced":
        return pl.concat([frame.head(13), frame], rechunk=True).slice(13)
    return frame.rechunk()


def query(frame, interface, build, **resampling):
    """Run an expression through an interface. Building it is part of the time."""
    lazy = frame.lazy()
    plain = {
        "group_by": lambda: lazy.group_by("home").agg(x=build()).collect(),
        "eager group_by": lambda: frame.group_by("home").agg(x=build()),
        "select": lambda: lazy.select(x=build()).collect(),
        "eager select": lambda: frame.select(x=build()),
        "over": lambda: lazy.select("home", x=build().over("home")).collect(),
        "score": lambda: frame.eval.score(x=build(), by="home"),
        "bootstrap": lambda: frame.eval.bootstrap(build(), unit="home", **resampling),
        "compare": lambda: frame.eval.compare(
            build(), unit="home", arm="alert", reference=False, **resampling
        ),
    }
    return Contender(plain[interface], answer)


def answer(result):
    return by_keys("home")(result.unique("home")) if "home" in result else by_keys()(result)


def usual_kind(case):
    takes = case.metric.takes
    if case.name == "state_metrics":
        return "belief"
    return "probability" if "probability" in takes else takes[0]
