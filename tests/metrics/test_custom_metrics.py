"""A user's metric behaves as the built-in one with the same loss does."""

import math
import pickle
import threading

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_eval as pe
from polars_eval.expressions.inspection import find_metric


@pe.define_metric(name="mse", range=(0, math.inf))
def squared(truth, prediction):
    return (truth - prediction) * (truth - prediction)


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    columns = {name: rng.integers(0, 250, 200) for name in ("y", "p", "q")}
    columns["w"] = rng.integers(0, 3, 200)
    holed = [
        pl.Series(k, v, pl.UInt8).scatter(rng.choice(200, 15), None) for k, v in columns.items()
    ]
    return pl.DataFrame(holed).with_columns(
        g=rng.integers(0, 2, 200), unit=rng.integers(0, 12, 200)
    )


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(
    "run",
    [
        lambda frame, expr: frame.select(expr),
        lambda frame, expr: (
            frame.lazy().group_by("g").agg(expr).sort("g").collect(engine="streaming")
        ),
        lambda frame, expr: frame.select(expr.over("g")),
        lambda frame, expr: pe.score(frame, expr, by="g"),
        lambda frame, expr: pe.bootstrap(frame, expr, unit="unit", resamples=100),
        lambda frame, expr: pe.compare(frame, expr, unit="unit", reference="q", resamples=100),
    ],
    ids=["select", "group_by", "over", "score", "bootstrap", "compare"],
)
def test_it_equals_the_built_in_metric(frame, run, weight):
    ours, built_in = (
        each(pl.col("p", "q"), truth="y", weight=weight) for each in (squared, pe.mse)
    )
    assert_frame_equal(run(frame, ours), run(frame, built_in), rel_tol=1e-10)


def test_the_expression_carries_its_definition_but_not_the_users_code(frame):
    lock = threading.Lock()  # It cannot be pickled.

    @pe.define_metric(direction="higher")
    def margin(truth, prediction, price=1):
        """What is left."""
        with lock:
            return price * (truth - prediction)

    expr = pickle.loads(pickle.dumps(margin("p", truth="y", price=3)))
    assert find_metric(expr).call.metric.scale.direction == "higher"
    assert frame.select(expr)["p_margin"].item() == pytest.approx(
        frame.select(pe.bias("p", truth="y")).item() * -3
    )
    assert (margin.__name__, margin.__doc__) == ("margin", "What is left.")
    assert "margin" not in pe.catalogue()["name"]


def test_two_losses_on_the_same_columns_stay_apart():
    over = pe.define_metric(lambda truth, prediction: prediction > truth, name="over")
    under = pe.define_metric(lambda truth, prediction: prediction < truth, name="under")
    frame = pl.DataFrame({"y": [1, 1, 1, 1], "p": [2, 2, 0, 1]})
    assert pe.score(frame, over("p", truth="y"), under("p", truth="y")).row(0) == (0.5, 0.25)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda y, p: (p - y).sqrt(), "loss is nan where 'y' is 3 and 'p' is 2"),
        (lambda y, p: pl.when(p > y).then(1), "loss is None where 'y' is 3"),
        (lambda y, p: p / (y - 3), "loss is inf"),
        (lambda y, p: p - y, "loss is -1.0 .* from 0 to inf"),
        (lambda y, p: (p - y).cast(pl.String), "loss is String"),
        (lambda *_: 1.0, "must return a Polars expression"),
    ],
)
def test_a_bad_loss_is_refused(loss, message):
    cost = pe.define_metric(loss, name="cost", range=(0, math.inf))
    with pytest.raises(pe.InputError, match=f"cost: .*{message}"):
        pl.DataFrame({"y": [None, 4, 3], "p": [0, 5, 2]}).select(cost("p", truth="y"))


def test_a_skipped_row_may_have_any_loss():
    root = pe.define_metric(lambda y, p: (p - y).sqrt(), name="root", range=(1, 5))
    frame = pl.DataFrame({"y": [0, 9, 0], "p": [4, 0, None], "w": [2, 0, 1]})
    assert frame.select(root("p", truth="y", weight="w")).item() == 2


@pytest.mark.parametrize(
    ("takes", "truth", "prediction", "message"),
    [
        ("number", 1, math.nan, "'p' holds NaN"),
        ("number", math.inf, 1, "'y' holds inf"),
        ("number", 1, "one", "where numbers belong"),
        ("probability", 1, 2.5, "logits"),
        ("probability", 2, 0.5, "'y' holds 2"),
        ("label", 1.0, math.nan, "'p' holds NaN"),
    ],
)
def test_inputs_are_checked_even_where_the_loss_hides_them(takes, truth, prediction, message):
    differs = pe.define_metric(lambda y, p: p != y, name="differs", takes=takes)
    with pytest.raises(pe.InputError, match=f"differs: .*{message}"):
        pl.DataFrame({"y": [truth], "p": [prediction]}).select(differs("p", truth="y"))


def test_probabilities_are_clipped():
    root = pe.define_metric(lambda y, p: y * (1 - p).sqrt(), name="root", takes="probability")
    frame = pl.DataFrame({"y": [True, True], "p": [1 + 1e-9, 0.75]})
    assert frame.select(root("p", truth="y")).item() == 0.25


def test_a_loss_on_labels_prices_abstentions():
    @pe.define_metric(takes="label")
    def cost(truth, prediction):
        return pl.when(prediction.is_null()).then(1).otherwise(5 * (prediction != truth))

    frame = pl.DataFrame({"y": ["a", "b", "b", None], "p": ["a", "a", None, "a"]})
    assert frame.select(cost("p", truth="y")).item() == 2
    assert pe.score(frame, cost("p", truth="y")).item() == 2
    unpriced = pe.define_metric(lambda y, p: p != y, name="wrong", takes="label")
    with pytest.raises(pe.InputError, match="loss is None where 'y' is 'b' and 'p' is None"):
        frame.select(unpriced("p", truth="y"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs a name"),
        ({"name": "x", "direction": "down"}, "`direction`"),
        ({"name": "x", "range": (1, 0)}, "`range`"),
        ({"name": "x", "takes": "belief"}, "`takes`"),
    ],
)
def test_a_bad_definition_is_refused(options, message):
    with pytest.raises(pe.InputError, match=message):
        pe.define_metric(lambda y, p: p - y, **options)
