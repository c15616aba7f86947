import numpy as np
import polars as pl
import pytest

import polars_eval as pe

p = pl.col("prediction").eval


class Zero:
    def fit(self, *_):
        pass

    def predict(self, features):
        return np.zeros(len(features))


class Line:
    """Least squares on one feature, which ranks rows as a logistic regression would."""

    def fit(self, features, target):
        self.line = np.polyfit(features[:, 0], target, 1)

    def predict(self, features):
        return np.polyval(self.line, features[:, 0])


def interval(truths, metric, **options):
    frame = pl.DataFrame({"x": 0, "y": truths, "k": range(len(truths))})
    result = pe.cross_validate(
        Zero(), frame, features="x", target="y", metrics=metric, folds="k", **options
    )
    assert result.summary.columns[-4:] == ["n_splits", "std_error", "ci_low", "ci_high"]
    return result.summary.row(0)[-3:]


def test_the_interval_is_the_corrected_resampled_t():
    # The errors have mean 11 and variance 1. Each fold tests 1 row and trains on 2.
    error = (1 / 3 + 1 / 2) ** 0.5
    for confidence, t in (0.95, 4.302653), (0.8, 1.885618):
        found = interval([10, 11, 12], p.mae("y"), confidence=confidence)
        assert found == pytest.approx((error, 11 - t * error, 11 + t * error))


def test_the_interval_stays_in_the_metrics_range():
    assert interval([0, 1, 2], p.mae("y"))[1] == 0


def test_only_folds_with_a_score_count():
    error = (2 * (1 / 2 + 1 / 2)) ** 0.5
    score = pl.col("y").filter(pl.col("y") > 0).mean()
    expected = error, 11 - 12.706205 * error, 11 + 12.706205 * error
    assert interval([10, 0, 12], score) == pytest.approx(expected)
    assert interval([10, 0, 0], score) == (None, None, None)


def test_equal_scores_give_no_interval():
    assert interval([0.3, 0.1 + 0.2, 0.3], p.mae("y")) == (None, None, None)


def test_the_interval_holds_chance_for_a_noise_feature_and_one_label_per_subject():
    rng, subject, held = np.random.default_rng(0), np.arange(200) // 5, 0
    for _ in range(40):
        x = rng.normal(size=40)[subject] + rng.normal(size=200)
        frame = pl.DataFrame({"subject": subject, "x": x, "y": subject % 2})
        options = {"features": "x", "target": "y", "groups": "subject", "strategy": "stratified"}
        summary = pe.cross_validate(Line(), frame, metrics=p.roc_auc("y"), **options).summary
        held += summary["ci_low"].item() <= 0.5 <= summary["ci_high"].item()
    assert held >= 35
