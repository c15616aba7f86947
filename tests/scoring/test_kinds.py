import numpy as np
import polars as pl
import pytest

import polars_eval as pe
from polars_eval.scoring.kinds import chosen_average, default_bundle, guess_kind, prediction_kind

rng = np.random.default_rng(0)


def classifier(classes, rows, accuracy):
    truth = rng.integers(0, classes, rows)
    return truth, np.where(rng.random(rows) < accuracy, truth, rng.integers(0, classes, rows))


def counts(mean, rows):
    rate = rng.gamma(4, mean / 4, rows)
    return rng.poisson(rate), rate.round().astype(int)


@pytest.mark.parametrize(
    ("truth", "prediction", "kind"),
    [
        (["a", "b"], [[0.5, 0.5]] * 2, "belief"),
        (["a", "b"], ["a", "a"], "label"),
        ([1, 7], [1, 3], "label"),
        ([0.0, 1.0], [1, 1], "label"),
        ([True, False], [0.2, 0.4], "probability"),
        ([0.0, 1.0], [0.2, 0.4], "probability"),
        ([0, 1], [-2.0, 3.0], "probability"),  # Logits, which scoring then refuses.
        ([1, 2], [0.2, 0.4], "probability"),  # Scoring then asks for `positive=`.
        ([0, 0, 1, 2], [0.1, 0.2, 0.4, 0.9], "regression"),  # Rare events and their rates.
        ([0, 5], [0.2, 4.4], "regression"),
        ([0, 0], [0.2, 4.4], "regression"),
        ([0.1, 0.5], [0.2, 0.4], "regression"),
        ([0.5, 7.0], [1, 7], "regression"),
        ([1, 2, 3, 4], [2, 2, 3, 4], "regression"),
        ([1, 2, 3, 4, 5] * 9, [2, 3, 4, 5, 4] * 9, "label"),
        (range(60, 180), range(61, 181), "regression"),
        ([*range(10)] * 9, [*range(50, 60)] * 9, "regression"),
        (range(1000), [each + (each % 4 == 0) for each in range(1000)], "label"),
        (*classifier(10, 200, 0.2), "label"),
        (*classifier(1000, 1000, 0.3), "label"),
        (*classifier(1000, 20_000, 0.75), "label"),
        (*classifier(1000, 20_000, 0.01), "label"),
        (*counts(3, 100), "regression"),
        (*counts(3, 20_000), "regression"),
        (*counts(500, 100), "regression"),
    ],
)
def test_the_kind_of_a_prediction(truth, prediction, kind):
    assert prediction_kind(pl.DataFrame({"y": truth, "p": prediction}), "p", truth="y") == kind


@pytest.mark.parametrize("options", [{"abstain": -1}, {"average": "micro"}, {"positive": 3}])
def test_a_classifiers_option_makes_integers_labels(options):
    frame = pl.DataFrame({"y": range(30), "p": range(1, 31)})
    assert prediction_kind(frame, "p", truth="y", **options) == "label"


@pytest.mark.parametrize(
    ("truth", "prediction", "is_close"),
    [
        ([0.0, 0.5, 1.0], [0.2, 0.4, 0.9], True),
        ([0.0, 0.5, 1.0], [0.2, 0.4, 1.9], False),
        ([0.0, 0.25, 1.0], [0.2, 0.4, 0.9], False),
        (*classifier(10, 200, 0.9), False),
        (*classifier(100, 200, 0.9), True),
        (*counts(500, 100), True),
        (np.arange(30), np.arange(30.0), True),
        (np.arange(30), np.arange(30) + 0.5, False),
    ],
)
def test_a_close_guess_is_refused_by_the_report(truth, prediction, is_close):
    frame = pl.DataFrame({"y": truth, "p": prediction})
    assert bool(guess_kind(frame, "p", truth="y").doubt) == is_close
    if is_close:
        with pytest.raises(pe.InputError, match='kind="regression"'):
            pe.report(frame, truth="y", prediction="p", unit="y")


def test_floats_are_labels_where_there_are_three_classes():
    frame = pl.DataFrame({"y": [1, 2], "p": [1.0, 1.0]})
    assert prediction_kind(frame, "p", truth="y", classes=[1, 2, 3]) == "label"
    assert prediction_kind(frame, "p", truth="y", classes=[1, 2]) == "probability"


def test_one_model_of_measurements_settles_the_kind_of_all():
    frame = pl.DataFrame({"y": [0, 2, 2], "none": None, "whole": 2, "mean": 1.3})
    assert prediction_kind(frame, ["none", "whole"], truth="y") == "label"
    assert prediction_kind(frame, ["none", "whole", "mean"], truth="y") == "regression"


@pytest.mark.parametrize(
    ("last_row", "options", "average"),
    [
        ({}, {}, None),
        ({"y": 2}, {}, "macro"),
        ({"b": -1}, {}, "macro"),
        ({"b": -1}, {"abstain": -1}, None),
        ({"y": 2, "b": None}, {}, "macro"),
        ({"y": None, "b": 2}, {}, None),
        ({"y": 2, "w": 0}, {"weight": "w"}, None),
        ({"said": 2}, {"reported": "said"}, "macro"),
        ({"y": 2}, {"average": "micro"}, None),
        ({"y": 2}, {"positive": 2}, None),
        ({"y": 2}, {"classes": [0, 1, 2]}, None),
    ],
)
def test_the_average_is_chosen_from_every_labelled_row(last_row, options, average):
    usual = dict.fromkeys(["y", "a", "b", "said", "w"], 1)
    many = pl.DataFrame(usual).sample(150_000, with_replacement=True)
    frame = pl.concat([many, pl.DataFrame([usual | last_row], many.schema)])
    assert chosen_average(frame.lazy(), ["a", "b"], truth="y", **options) == average


def test_a_belief_with_a_positive_class_is_scored_as_its_probability():
    frame = pl.DataFrame({"y": ["a", "b"], "p": [{"a": 0.75, "b": 0.25}] * 2})
    bundle = default_bundle(frame, "p", truth="y", positive="a")
    assert frame.eval.score(bundle)["precision"].item() == 0.5


def test_an_option_that_the_bundle_lacks_is_not_ignored():
    with pytest.raises(pe.InputError, match="`abstain` does not apply to a regression"):
        default_bundle(pl.DataFrame({"y": [0.5], "p": [2.5]}), "p", truth="y", abstain="?")
