"""How often each interval method covers the truth: `python -m benchmarks.coverage`.

Each study samples homes from one population, and the truth is the metric over 200,000 of them.
Homes differ in size, in how common the rare class is and, with a long tail of bad homes, in how
well the model works. The study is seeded, and prints the tables of docs/intervals.md.
"""

import argparse
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

import polars_eval as pe
from polars_eval.inference.intervals import Method

METHODS: tuple[Method, ...] = ("percentile", "basic", "bca", "expanded", "studentized")
UNITS = (8, 12, 30, 100)
POPULATION = 200_000
STUDIES_PER_CALL = 250

METRICS: dict[str, Any] = {
    "accuracy": pe.accuracy("old", truth="truth"),
    "balanced accuracy": pe.balanced_accuracy("old", truth="truth"),
    "log loss": pe.log_loss("old", truth="truth"),
    "AUC": pe.roc_auc("old", truth="truth"),
}
LOSSES = pe.log_loss(pl.col("old", "new"), truth="truth")
ACCURACIES = pe.accuracy(pl.col("old", "new"), truth="truth")
POOLED_GAIN, MEAN_GAIN = "log loss, paired", "mean accuracy, paired"


def simulate(studies: int, units: int, seed: Sequence[int]) -> pl.DataFrame:
    """Give the rows of some studies, with an old and a new model's probability of a rare class."""
    random = np.random.default_rng(seed)
    homes = studies * units
    sizes = np.ceil(random.lognormal(np.log(60), 0.6, homes)).astype(np.int64)
    prevalence = random.beta(2, 18, homes)
    skill = 2.8 - random.gamma(2, 0.4, homes)
    gain = random.gamma(2, 0.15, homes) - 0.1
    home = np.repeat(np.arange(homes, dtype=np.uint32), sizes)
    truth = random.random(len(home)) < prevalence[home]
    shared, own = random.standard_normal((2, len(home)))

    def probability(separation: np.ndarray, noise: np.ndarray) -> np.ndarray:
        evidence = separation[home] * (truth - 0.5) + noise
        return np.asarray(1 / (1 + 9 * np.exp(-2 * evidence)))

    old, new = probability(skill, shared), probability(skill + gain, 0.8 * shared + 0.6 * own)
    return pl.DataFrame(
        {"study": home // units, "home": home, "truth": truth, "old": old, "new": new}
    )


def true_values(homes: int) -> dict[str, float]:
    population = simulate(1, homes, [0])
    old, new = pe.score(population, LOSSES).row(0)
    each = pe.score(population, ACCURACIES, by="home")
    return {
        **pe.score(population, **METRICS).row(0, named=True),
        POOLED_GAIN: new - old,
        MEAN_GAIN: each.select((pl.col("new_accuracy") - pl.col("old_accuracy")).mean()).item(),
    }


def study_intervals(rows: pl.DataFrame, method: Method, seed: int) -> Iterator[pl.DataFrame]:
    shared: dict[str, Any] = {"unit": "home", "by": "study", "method": method, "seed": seed}
    yield pe.bootstrap(rows, **METRICS, **shared)
    yield pe.compare(rows, reference="old", **shared | {POOLED_GAIN: LOSSES})
    yield pe.compare(rows, reference="old", summary="mean", **shared | {MEAN_GAIN: ACCURACIES})


def coverage(
    studies: int, units: Sequence[int], methods: Sequence[Method], population: int = POPULATION
) -> pl.DataFrame:
    """Give the coverage and the median width for each method, metric and number of units."""
    parts = []
    for size in units:
        for start in range(0, studies, STUDIES_PER_CALL):
            rows = simulate(min(STUDIES_PER_CALL, studies - start), size, [size, start])
            parts += [
                found.select("metric", "ci_low", "ci_high", method=pl.lit(method), units=size)
                for method in methods
                for found in study_intervals(rows, method, seed=start)
            ]
    truth = pl.col("metric").replace_strict(true_values(population))
    return (
        pl.concat(parts)
        .group_by("method", "metric", "units", maintain_order=True)
        .agg(
            coverage=truth.is_between("ci_low", "ci_high").fill_null(False).mean(),
            width=(pl.col("ci_high") - pl.col("ci_low")).median(),
        )
    )


def markdown(results: pl.DataFrame) -> str:
    """Write a row per metric and method, and a column per number of units."""
    units = results["units"].unique().sort()
    lines = ["| Metric | Method | " + " | ".join(f"{size} units" for size in units) + " |"]
    lines.append("|---|---|" + "---|" * len(units))
    for (metric,), rows in results.group_by("metric", maintain_order=True):
        for (method,), row in rows.group_by("method", maintain_order=True):
            cells = (f"{share:.1%} ({width:.3f})" for *_, share, width in row.iter_rows())
            lines.append(f"| {metric} | `{method}` | " + " | ".join(cells) + " |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=2000)
    parser.add_argument("--units", type=int, nargs="+", default=UNITS)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    given = parser.parse_args()
    print(markdown(coverage(given.studies, given.units, given.methods)))


if __name__ == "__main__":
    main()
