import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import jensenshannon

import polars_eval as pe

P = pl.col("p").eval


def index(before, after):
    before, after = (np.maximum(np.divide(side, np.sum(side)), 1e-4) for side in (before, after))
    return np.sum((after - before) * np.log(after / before))


def test_stability_of_numbers_uses_each_groups_baseline_quantiles():
    rng = np.random.default_rng(3)
    old = np.arange(600) < 200
    frame = pl.DataFrame({"g": np.arange(600) % 3, "old": old, "p": rng.normal(1.0 * old).round(1)})
    for key, ours in frame.group_by("g").agg(P.population_stability_index("old", bins=8)).rows():
        sides = [frame.filter(g=key, old=side)["p"].to_numpy() for side in (True, False)]
        edges = np.quantile(sides[0], np.arange(1, 8) / 8)
        counts = (np.bincount(np.searchsorted(edges, side), minlength=8) for side in sides)
        assert ours == pytest.approx(index(*counts))


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(list("abcd"))])
def test_stability_of_categories(dtype):
    frame = pl.DataFrame(
        {
            "old": [1, 1, 0, 0, 0, None],
            "p": ["a", "b", "a", "c", None, "d"],
            "w": [1, 3, 2, 2, 9, 9],
        }
    )
    ours = frame.cast({"p": dtype}).select(P.population_stability_index("old", weight="w")).item()
    assert ours == pytest.approx(index([1, 3, 0], [2, 0, 2]))


@pytest.mark.parametrize("values", [[1.0, 2.0], ["a", "b"], [True, False]])
def test_stability_needs_both_sets_of_rows(values):
    frame = pl.DataFrame({"old": [True, False], "p": values})
    ours = frame.eval.score(psi=P.population_stability_index("old"), by="old")
    assert ours["psi"].to_list() == [None, None]


def test_adverse_impact_ratio():
    frame = pl.DataFrame(
        {"protected": [1, 1, 1, 0, 0, None], "p": [0.7, 0.2, None, 0.9, 0.6, 0.9], "w": range(1, 7)}
    )
    ours = frame.select(P.adverse_impact_ratio("protected", threshold=0.7, weight="w")).item()
    assert ours == pytest.approx((1 / 6) / (4 / 9))


@pytest.mark.parametrize("dtype", [pl.Array(pl.Float64, 3), pl.List(pl.Float64)])
def test_jensen_shannon_matches_scipy(dtype):
    rng = np.random.default_rng(4)
    (p, q), w = rng.multinomial(4, [1 / 3] * 3, (2, 50)) / 4, rng.random(50)
    frame = pl.DataFrame({"p": p, "q": q, "w": w}).cast({"p": dtype})
    frame = frame.with_columns(q=pl.when(pl.row_index() > 0).then("q"))
    expected = np.average(jensenshannon(p, q, 2, axis=1)[1:] ** 2, weights=w[1:])
    assert frame.select(P.jensen_shannon("q", weight="w")).item() == pytest.approx(expected)


def test_jensen_shannon_matches_classes_by_name():
    frame = pl.DataFrame(
        {"p": [{"a": 0.25, "b": 0.75}], "q": [{"b": 0.75, "a": 0.25}], "r": [[0.75, 0.25]]}
    )
    ours = frame.select(q=P.jensen_shannon("q"), r=P.jensen_shannon("r", classes=["b", "a"]))
    assert ours.row(0) == (0, 0)


def test_jensen_shannon_of_probabilities():
    ours = pl.DataFrame({"p": [0.25], "q": [1.0]}).select(P.jensen_shannon("q")).item()
    assert ours == pytest.approx(jensenshannon([0.25, 0.75], [1, 0], 2) ** 2)


@pytest.mark.parametrize(
    ("name", "p", "q", "message"),
    [
        ("jensen_shannon", [0.5, 0.5], 0.5, "only one of columns"),
        ("jensen_shannon", [0.5, 0.5], {"a": 0.5, "b": 0.5}, "classes="),
        ("jensen_shannon", [0.5, 0.5], [0.5, 0.25, 0.25], "2 probabilities are expected"),
        ("jensen_shannon", [0.5, 0.5], [0.5, 0.25], "'q' holds .* must sum to 1"),
        ("jensen_shannon", {"a": 0.5, "b": 0.5}, {"a": 0.5, "c": 0.5}, "named after the classes"),
        ("population_stability_index", 0.5, 2, "Boolean, or 0 and 1"),
        ("population_stability_index", 0.5, "old", "Boolean, or 0 and 1"),
        ("adverse_impact_ratio", 0.5, "women", "Boolean, or 0 and 1"),
    ],
)
def test_bad_input(name, p, q, message):
    with pytest.raises(pe.InputError, match=message):
        pl.DataFrame({"p": [p], "q": [q]}).select(getattr(P, name)("q"))


@pytest.mark.parametrize("bins", [2, 10])
@pytest.mark.parametrize("common", [0, 1])
def test_stability_sees_a_shift_away_from_a_value_that_fills_the_baseline(common, bins):
    values = [common] * 95 + [1 - common] * 5 + [common] * 10 + [1 - common] * 90
    frame = pl.DataFrame({"old": np.arange(200) < 100, "p": values})
    ours = frame.select(P.population_stability_index("old", bins=bins)).item()
    assert ours == pytest.approx(index([95, 5], [10, 90]))
