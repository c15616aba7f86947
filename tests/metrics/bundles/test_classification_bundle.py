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
