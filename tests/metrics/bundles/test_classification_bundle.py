import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

import polars_eval as pe

P = pl.col("p").eval


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("classes", [2, 4])
def test_the_bundle_matches_scikit_learn(classes, weight):
    rng = np.random.default_rng(2)
    belief, y, w = rng.dirichlet([1] * classes, 90), np.arange(90) % classes, rng.random(90)
    p, said = belief[:, 1] if classes == 2 else belief, belief.argmax(axis=1)
    options = {"sample_weight": w if weight else None}
    average = "binary" if classes == 2 else "macro"
    figures = sk.precision_recall_fscore_support(y, said, average=average, **options)
    fit = 2 * 90 * sk.log_loss(y, p, **options)
    expected = {
        "n": 90,
        "n_missing": 0,
        "accuracy": sk.accuracy_score(y, said, **options),
        **dict(zip(["precision", "recall", "f1"], figures, strict=False)),
        "mcc": sk.matthews_corrcoef(y, said, **options),
        "log_loss": fit / 180,
        "roc_auc": sk.roc_auc_score(y, p, multi_class="ovr", **options),
        "aic": fit + 6,
        "aicc": fit + 6 + 24 / 86,
        "bic": fit + 3 * np.log(90),
        "hqc": fit + 6 * np.log(np.log(90)),
        "mdl": fit / 2 + 1.5 * np.log(90),
    }
    frame = pl.DataFrame({"y": y, "p": p, "w": w, "k": 3})
    ours = frame.eval.score(
        P.log_loss("y", weight=weight),
        P.classification_metrics("y", n_params="k", weight=weight),
        ic=P.classification_ic("y", n_params=3, weight=weight),
    )
    assert ours.drop("p_log_loss").row(0, named=True) == pytest.approx(
        expected | {"ic": expected["bic"]}
    )


@pytest.mark.parametrize("dtype", [pl.Int8, pl.Boolean, pl.Float64])
def test_labels_0_and_1_are_binary_whatever_their_type(dtype):
    frame = pl.DataFrame({"y": [1, 1, 1, 0], "p": [1, 0, 0, 0]}).cast(dtype)
    ours = frame.eval.score(P.classification_metrics("y"))
    assert ours["precision", "recall", "aic"].row(0) == (1, 1 / 3, None)


def test_text_labels_are_averaged_and_have_no_probability_figures():
    frame = pl.DataFrame({"y": list("aaab"), "p": list("abbb")})
    ours = frame.eval.score(P.classification_metrics("y", n_params=1))
    assert ours["recall", "log_loss", "roc_auc", "bic"].row(0) == (2 / 3, None, None, None)


def test_reported_labels_give_the_label_figures():
    frame = pl.DataFrame({"y": [1, 1, 0], "p": [0.9, 0.8, 0.1], "said": [1, None, 1]})
    ours = frame.eval.score(P.classification_metrics("y", reported="said"))
    assert ours["accuracy", "recall", "roc_auc"].row(0) == (1 / 3, 0.5, 1)


def test_the_number_of_parameters_must_be_constant():
    frame = pl.DataFrame({"y": [1, 0], "p": [0.9, 0.8], "k": [1, 2]})
    with pytest.raises(pe.InputError, match="constant in a group"):
        frame.select(P.classification_ic("y", n_params="k"))


def recall(frame, **options):
    return frame.select(P.classification_metrics("y", **options).struct.field("recall")).item()


@pytest.mark.parametrize(
    ("y", "p"),
    [([0, 2], [0, 1]), ([0, 1], [0, 2]), ([0.0, 2.0], [0, 1]), ([False, True], [0, -1])],
)
def test_an_integer_label_that_is_not_binary_is_refused(y, p):
    frame = pl.DataFrame({"g": [0, 1], "y": y, "p": p})
    with pytest.raises(pe.InputError, match='average="macro"'):
        frame.group_by("g").agg(P.classification_metrics("y"))
    with pytest.raises(pe.InputError, match='average="macro"'):
        frame.eval.score(P.classification_metrics("y"), by="g")


def test_options_choose_the_formula_for_integer_labels():
    frame = pl.DataFrame({"y": [1, 1, 0, 0], "p": [1, 0, 0, 0]})
    assert recall(frame) == recall(frame, classes=[1, 0]) == 0.5
    assert recall(frame, average="macro") == recall(frame, classes=[0, 1, 2]) == 0.75


def test_an_abstention_is_not_a_third_class():
    frame = pl.DataFrame({"y": [1, 1, 0, 0], "p": [1, -1, 0, 0]})
    assert recall(frame, abstain=-1) == recall(frame, abstain=-1, classes=[-1, 0, 1]) == 0.5


@pytest.mark.parametrize("is_array", [False, True])
@pytest.mark.parametrize(("rest", "expected"), [([], 0.5), ([0.0], 0.75)])
def test_the_length_of_a_belief_chooses_the_formula(is_array, rest, expected):
    beliefs = [[1 - p, p, *rest] for p in (0.9, 0.2, 0.2, 0.2)]
    dtype = pl.Array(pl.Float64, 2 + len(rest)) if is_array else pl.List(pl.Float64)
    assert recall(pl.DataFrame({"y": [1, 1, 0, 0], "p": beliefs}).cast({"p": dtype})) == expected


@pytest.mark.parametrize("other", [[0.5, 0.5], [0.5, 0.25, 0.25]])
def test_a_group_without_beliefs_is_averaged_whatever_the_other_groups_hold(other):
    frame = pl.DataFrame(
        {"g": [0] * 4 + [1], "y": [1, 1, 0, 0, 0], "said": [1, 0, 0, 0, 0]}
    ).with_columns(p=pl.Series([None] * 4 + [other]))
    grouped = frame.eval.score(P.classification_metrics("y", reported="said"), by="g")
    alone = frame.filter(g=0).eval.score(P.classification_metrics("y", reported="said"))
    assert grouped["recall"][0] == alone["recall"][0] == 0.75
