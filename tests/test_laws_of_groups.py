"""A group's value depends on that group's rows alone, for every metric and kind of input."""

import pickle
import subprocess
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_eval as pe
from tests.catalogue_cases import CASES, CLASSES, assert_same, sample

ENGINES = "in-memory", "streaming"
EARLY, ALSO_EARLY, LATE = CLASSES  # The late class sorts first, so it moves the others' places.
CODES = {ALSO_EARLY: 1, EARLY: 2, LATE: 0, "an unseen class": -3, "the last class": 7}


def with_other_types(frame):
    """Add the labels as integers and as an Enum, and the beliefs as Lists."""
    return frame.with_columns(
        pl.col("state", "label").replace_strict(CODES, default=None).name.suffix("_code"),
        pl.col("flag", "alert").cast(pl.Int8).name.suffix("_code"),
        pl.col("belief", "other_belief").arr.to_list().name.suffix("_list"),
        state_enum=pl.col("state").cast(pl.Enum(CLASSES), strict=False),
    )


class Variant(NamedTuple):
    """A metric with one choice of columns and options."""

    title: str
    build: Callable[[], pl.Expr]
    never_negative: frozenset[str] = frozenset()
    """The fields that cannot be below zero, with "" for a lone number."""
    takes_any_class: bool = False

    def __str__(self):
        return self.title


def variant(case, title="", columns=None, **changes):
    arguments = case.arguments | changes
    if case.name == "mean_gamma_deviance":  # It refuses zeros.
        columns = {"amount": "upper"}
    for name, value in arguments.items():
        if isinstance(value, str):
            arguments[name] = (columns or {}).get(value, value)
    scales = case.metric.fields or {"": case.metric.scale}
    return Variant(
        f"{case}-{title}".rstrip("-"),
        case.builder(**arguments),
        frozenset(name for name, scale in scales.items() if scale and scale.range[0] == 0),
        case.kind == "label" and "costs" not in arguments and title != "enum",
    )


def on_integers(case, title, columns):
    changes = {"classes": None} if "classes" in case.arguments else {}
    if "positive" in case.arguments:
        changes["positive"] = CODES[case.arguments["positive"]]
    if "costs" in case.arguments:
        changes["costs"] = {a: {b: 1 + a for b in range(3) if b != a} for a in range(3)}
    if case.name == "classification_metrics":
        changes["average"] = "macro"
    return variant(case, title, columns, **changes)


@pe.define_metric(range=(0, float("inf")))
def shortfall(truth, prediction):
    return (truth - prediction).clip(0)


def cases(kind, names):
    return [case for case in CASES if case.kind == kind and case.name in names.split()]


def all_variants():
    """List every case, and the other options and types on a metric of each way of tallying."""
    yield from map(variant, CASES)
    first_kinds = {case.name: case for case in reversed(CASES) if "weight" in case.parameters}
    for case in reversed(first_kinds.values()):
        yield variant(case, "weighted", weight="weight")
    by_class = "accuracy f1 mcc confusion_matrix per_class_recall classification_metrics "
    labels = by_class + "balanced_accuracy cohen_kappa expected_cost state_metrics binary_metrics"
    for case in cases("label", labels + " transition_timing"):
        yield on_integers(case, "integers", {"state": "state_code", "label": "label_code"})
    for case in cases("label", by_class + "macro_f1 cohen_kappa"):
        yield variant(case, "enum", {"state": "state_enum"})
    lists = {"state": "state_code", "belief": "belief_list", "other_belief": "other_belief_list"}
    of_beliefs = "log_loss brier roc_auc classwise_calibration_error top_k_accuracy jensen_shannon"
    for case in cases("belief", f"{by_class}{of_beliefs} state_metrics brier_skill"):
        yield on_integers(case, "lists", lists)
    flags = {"state": "flag_code", "label": "alert_code"}
    for case in cases("label", "recall specificity classification_metrics"):
        binary = {"average": "binary"} if "average" in case.arguments else {}
        yield variant(case, "binary", flags, weight="weight", **binary)
        for average in "macro", "micro", "weighted":
            yield variant(case, f"{average}-average", average=average, weight="weight")
    for weight in None, "weight":
        build = partial(shortfall, "forecast", truth="amount", weight=weight)
        yield Variant(f"custom-{weight}", build, frozenset([""]))


VARIANTS = list(all_variants())
OF_NUMBERS = [each for each in VARIANTS if "-number" in each.title or "custom" in each.title]


def over(variants):
    return pytest.mark.parametrize("each", variants, ids=str)


def ordinary(rows, seed=0, nulls=False):
    # Sums of these weights round, unlike those of integers.
    weights = np.random.default_rng(seed).uniform(0.1, 3, rows)
    return sample(rows, seed, nulls).with_columns(weight=weights, step=pl.int_range(rows))


def awkward():
    """Make stretches of rows, each longer than a window, after which a running sum is not exact."""
    stretch = pl.col("step") // 5

    def during(stretches, **columns):
        return [
            pl.when(stretch.is_in(stretches)).then(value).otherwise(name).alias(name)
            for name, value in columns.items()
        ]

    certain = pl.concat_arr((pl.col("state") == label).cast(pl.Float64) for label in CLASSES)
    two_classes = {name: pl.col(name).replace(LATE, EARLY) for name in ("state", "label")}
    perfect = {"forecast": "amount", "label": "state", "alert": "flag", "belief": certain}
    perfect |= {"probability": pl.col("flag").cast(pl.Float64)}
    return with_other_types(
        ordinary(45)
        .with_columns(during(range(7), **two_classes))
        .with_columns(during([1], amount=0.0, flag=False))
        .with_columns(during([2], **perfect))
        .with_columns(during([4], weight=0.0))
        .with_columns(during([5], forecast=None, label=None, probability=None, belief=None))
        .with_columns(during([6], state=pl.lit(ALSO_EARLY), flag=True, amount=0.7))
        .with_columns(during([8], amount=None, state=None, flag=None))
        .with_columns(upper=pl.col("forecast") + 1)
    )


AWKWARD = awkward()


def rolling(frame):
    return frame.lazy().rolling("step", period="4i")


def rolling_before(frame):
    """Leave out each row itself, so that the first window, and one after a gap, is empty."""
    sparse = frame.lazy().with_columns(pl.col("step") + 10 * (pl.col("step") >= 38))
    return sparse.rolling("step", period="4i", closed="left")


def dynamic(frame):
    return frame.lazy().group_by_dynamic("step", every="2i", period="4i")


def members(windows, frame):
    rows = windows(frame.with_row_index("row")).agg("row").collect(engine="in-memory")["row"]
    return rows.to_list()


def copied(frame, windows):
    """Give each window a copy of its rows, so that windows become groups that share nothing."""
    numbers = [number for number, rows in enumerate(windows) for _ in rows]
    return frame[[row for rows in windows for row in rows]].with_columns(window=pl.Series(numbers))


@cache
def awkward_copies():
    """Give the rows of every distinct window, and the place among them of each kind's windows."""
    kinds = {kind: members(kind, AWKWARD) for kind in (rolling, rolling_before, dynamic)}
    distinct = sorted({tuple(rows) for windows in kinds.values() for rows in windows})
    assert distinct[0] == ()
    places = {kind: [distinct.index(tuple(rows)) for rows in kinds[kind]] for kind in kinds}
    return copied(AWKWARD, distinct), places


def opened(frame):
    return frame.unnest(pl.selectors.struct())


def by_window(copies, expr):
    """Score disjoint groups, which a later law shows to equal their rows scored alone."""
    return copies.eval.score(expr, by="window").drop("window")


def in_windows(windows, frame, expr, engine):
    return opened(windows(frame).agg(expr).collect(engine=engine).drop("step"))


def assert_zeros_are_exact(each, found, expected):
    """A score that can be negative is left out: there, a zero may be a difference that rounds."""
    for name in each.never_negative:
        ours, theirs = (frame[name] if name else frame[:, 0] for frame in (found, expected))
        if theirs.dtype.is_float():
            assert ours.filter(theirs == 0).to_list() == [0] * (theirs == 0).sum(), name


def assert_close(found, expected, tolerance):
    assert_frame_equal(found, expected, rel_tol=tolerance, abs_tol=tolerance)


# Windows


def check_windows(each, *runs):
    expr, (copies, places) = each.build(), awkward_copies()
    alone = pl.concat([opened(AWKWARD.clear().select(expr)), by_window(copies, expr)])
    for windows, engine in runs:
        found, expected = in_windows(windows, AWKWARD, expr, engine), alone[places[windows]]
        assert_same(found, expected)
        assert_zeros_are_exact(each, found, expected)


@over(VARIANTS)
def test_an_overlapping_window_equals_its_rows_scored_alone(each):
    in_memory = [(windows, "in-memory") for windows in (rolling, rolling_before, dynamic)]
    check_windows(each, *in_memory, (dynamic, "streaming"))


# A streaming `rolling` calls Python for each window, so it gets a share of the catalogue.
STREAMED = [
    each
    for number, each in enumerate(VARIANTS)
    if number % 12 == 0 or each.title.startswith(("confusion_matrix-label", "f1-label", "wape"))
]


@over(STREAMED)
def test_a_streaming_window_equals_its_rows_scored_alone(each):
    check_windows(each, (rolling_before, "streaming"))


SERIES = ordinary(24)
SERIES_WINDOWS = members(rolling, SERIES)
LATER = slice(8, None)  # The windows that start after the extreme rows.


def with_extremes(column, value):
    # Three rows, since a compensated sum happens to recover from one or two.
    extreme = pl.when(pl.col("step").is_in([2, 3, 4])).then(value).otherwise(column)
    return SERIES.with_columns(extreme.alias(column)).with_columns(upper=pl.col("forecast") + 1)


FILLED = [with_extremes("amount", 1e36), with_extremes("forecast", 1e20)]
OUTLYING = with_extremes("amount", pl.col("amount") * 1e4)


@over(OF_NUMBERS)
def test_windows_after_fill_values_are_right_or_refused(each):
    expr = each.build()
    expected = by_window(copied(SERIES, SERIES_WINDOWS), expr)[LATER]
    for frame in FILLED:
        try:
            found = in_windows(rolling, frame, expr, "in-memory")
        except pe.InputError as error:
            if "Tallies.rolling" not in str(error):
                raise
        else:
            assert_close(found[LATER], expected, 1e-6)


@over(OF_NUMBERS)
def test_plain_groups_with_fill_values_are_right_and_never_refused(each):
    expr = each.build()
    for frame, engine in zip(FILLED, ENGINES, strict=True):
        expected = opened(pl.concat(part.select(expr) for part in frame.iter_slices(12)))
        halves = frame.lazy().group_by(half=pl.col("step") // 12).agg(expr).sort("half")
        assert_same(opened(halves.drop("half").collect(engine=engine)), expected)


@over(OF_NUMBERS)
def test_windows_after_ordinary_outliers_are_right_and_never_refused(each):
    expr = each.build()
    expected = by_window(copied(OUTLYING, SERIES_WINDOWS), expr)
    assert_close(in_windows(rolling, OUTLYING, expr, "in-memory"), expected, 1e-5)


@over(OF_NUMBERS)
def test_nearly_perfect_windows_are_never_refused(each):
    nearly = pl.when(pl.col("step") >= 12).then(pl.col("amount") * (1 + 2.0**-52))
    frame = SERIES.with_columns(forecast=nearly.otherwise("forecast"))
    frame = frame.with_columns(upper=pl.col("forecast") + 1)
    found = in_windows(rolling, frame, each.build(), "in-memory")
    assert not any(series.is_nan().any() for series in found.select(pl.selectors.float()))
    if each.title.startswith(("mae-", "mse-", "rmse-", "wape-")):
        assert found[16:, 0].is_between(0, 1e-6).fill_null(False).all()


# Other groups

OWN = with_other_types(
    ordinary(20, seed=1, nulls=True).with_columns(
        pl.col("state", "label").replace(LATE, EARLY), home=pl.lit("own")
    )
)


@cache
def strangers(new_classes):
    """Make groups on other scales, with classes that `OWN` lacks."""
    frame = ordinary(30, seed=2, nulls=True).with_columns(home=pl.col("step") % 2)
    scale = pl.when(pl.col("home") == 0).then(1e12).otherwise(1e-12)
    renamed = {EARLY: "an unseen class", ALSO_EARLY: "the last class"} if new_classes else {}
    return with_other_types(
        frame.with_columns(
            pl.col("amount", "forecast", "upper", "weight") * scale,
            pl.col("state", "label").replace(renamed),
            home=pl.col("home").replace_strict({0: "large", 1: "small"}),
        )
    )


@cache
def among_strangers(new_classes):
    return pl.concat([strangers(new_classes), OWN]).sort("step", maintain_order=True)


@over(VARIANTS)
def test_a_group_is_unchanged_by_other_groups(each):
    expr, frame, is_own = each.build(), among_strangers(each.takes_any_class), pl.col.home == "own"
    expected = opened(OWN.select("home", expr).head(1))
    query = frame.lazy().group_by("home").agg(expr)
    results = [
        *(query.collect(engine=engine) for engine in ENGINES),
        query.filter(is_own).collect(),  # Polars moves this filter ahead of the groups.
        frame.select("home", expr.over("home")),
        frame.eval.score(expr, by="home"),
    ]
    for result in results:
        assert_same(opened(result.filter(is_own).head(1)), expected)


@over([each for each in VARIANTS if each.takes_any_class])
def test_a_group_of_one_class_is_unchanged_by_the_classes_of_others(each):
    expr = each.build()
    own = with_other_types(OWN.with_columns(state=pl.lit(EARLY), label=pl.lit(EARLY)))
    usual = strangers(False).with_columns(home="usual " + pl.col("home"))
    frame = pl.concat([strangers(True), usual, own])
    expected = opened(own.select("home", expr).head(1))
    for result in frame.group_by("home").agg(expr), frame.eval.score(expr, by="home"):
        assert_same(opened(result.filter(home="own")), expected)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_third_integer_label_is_refused_rather_than_changing_the_formula(engine):
    frame = pl.DataFrame(
        {"g": [*"aaaaabb"], "y": [1, 1, 1, 0, 0, 2, 0], "p": [1, 0, 0, 0, 0, 2, 1]}
    )
    metrics = pe.classification_metrics("p", truth="y")
    binary = frame.lazy().filter(g="a").group_by("g").agg(metrics)
    assert opened(binary.collect(engine=engine))["recall"].item() == pytest.approx(1 / 3)
    for query in frame.lazy().group_by("g").agg(metrics), frame.lazy().eval.score(metrics, by="g"):
        with pytest.raises(pe.InputError, match='average="macro"') as refusal:
            query.collect(engine=engine)
        assert "classes=" in str(refusal.value)


# Pickling


def wrapped(expr):
    """Put a metric inside another expression, where `score` cannot take it as it stands."""
    dtype = OWN.lazy().select(expr).collect_schema().dtypes()[0]
    if dtype == pl.Struct:
        return expr.struct.with_fields(checked=pl.lit(True))
    return expr.list.reverse() if dtype == pl.List else expr.round(3)


def used(each, expr):
    """Plan and run an expression on other rows, which must leave no trace in it."""
    frame = strangers(each.takes_any_class)
    frame.lazy().group_by("home").agg(expr).explain()
    frame.select(expr)
    return expr


def round_trip(value):
    return pickle.loads(pickle.dumps(value))


@over(VARIANTS)
def test_an_expression_survives_pickling(each):
    expr = each.build()
    expected = OWN.select(expr, wrapped=wrapped(expr))
    fresh = round_trip(each.build())
    bare, inside = round_trip((used(each, expr), wrapped(expr)))
    assert_same(OWN.select(fresh, wrapped=inside), expected)
    assert_same(OWN.eval.score(bare), opened(expected.drop("wrapped")))


IN_ANOTHER_PROCESS = """
import pickle, sys
frame, exprs = pickle.load(sys.stdin.buffer)
results = [frame.group_by("home").agg(expr) for expr in exprs]
import polars_eval as pe
pickle.dump((results, [pe.score(frame, expr, by="home") for expr in exprs]), sys.stdout.buffer)
"""


def test_used_expressions_give_the_same_numbers_in_a_new_process():
    chosen = [each for each in VARIANTS if each.title.endswith(("integers", "lists", "None"))]
    exprs = [form(used(each, each.build())) for each in chosen for form in (wrapped, lambda e: e)]
    unused, planned, run = (pl.col("label", "state").eval.macro_f1("state").round(3) for _ in "abc")
    OWN.lazy().group_by("home").agg(planned).collect_schema()
    strangers(True).select(run)
    exprs += [unused, planned, run]
    command = [sys.executable, "-c", IN_ANOTHER_PROCESS]
    child = subprocess.run(
        command, input=pickle.dumps((OWN, exprs)), capture_output=True, check=False
    )
    assert child.returncode == 0, child.stderr.decode()
    for expr, grouped, scored in zip(exprs, *pickle.loads(child.stdout), strict=True):
        assert_same(grouped, OWN.group_by("home").agg(expr))
        assert_same(scored, OWN.eval.score(expr, by="home"))


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("score", {"by": "home"}),
        ("bootstrap", {"unit": "home", "resamples": 100}),
        (
            "compare",
            {
                "unit": "home",
                "resamples": 100,
                "arm": "alert",
                "reference": False,
                "missing": "skip",
            },
        ),
    ],
)
def test_a_lazy_result_pickles(method, options):
    frame = ordinary(120)
    metrics = (
        pe.macro_f1("label", truth="state"),
        pe.roc_auc("probability", truth="flag"),
        pe.mae("forecast", truth="amount") * 100,
        shortfall("forecast", truth="amount"),
    )
    expected = getattr(pe, method)(frame, *metrics, **options)
    query = getattr(pe, method)(frame.lazy(), *metrics, **options)
    assert_same(round_trip(query).collect(), expected)
    query.collect()
    assert_same(round_trip(query).collect(), expected)
