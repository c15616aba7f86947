"""The mean of the folds' scores, with a confidence interval."""

from collections.abc import Sequence

import numpy as np
import polars as pl

_DIGITS = 12  # Scores that differ only by rounding are equal.


def summary(
    folds: pl.DataFrame, strategy: str, ranges: Sequence[tuple[float, float]], confidence: float
) -> pl.DataFrame:
    """Give a row per target and metric. `ranges` has the least and greatest score of each."""
    from scipy.special import stdtrit  # Slow to import.

    test, train = pl.col("test"), pl.col("train")
    table = folds.group_by("target", "metric", maintain_order=True).agg(
        mean=test.mean(),
        sd=test.std().fill_nan(None),
        train_mean=train.mean(),
        train_sd=train.std().fill_nan(None),
        n_undefined=test.null_count().cast(pl.Int64),
        strategy=pl.lit(strategy),
        n_splits=pl.len().cast(pl.Int64),
        std_error=_corrected_standard_error(test),
    )
    freedom = (table["n_splits"] - table["n_undefined"] - 1).to_numpy()
    reach = stdtrit(freedom, (1 + confidence) / 2) * table["std_error"].to_numpy()
    ends = np.clip(table["mean"].to_numpy() + np.array([-reach, reach]), *np.transpose(ranges))
    low, high = (pl.Series(end, nan_to_null=True) for end in ends)
    return table.with_columns(ci_low=low, ci_high=high)


def _corrected_standard_error(score: pl.Expr) -> pl.Expr:
    """Nadeau and Bengio's (2003) standard error, which allows for shared training rows."""
    overlap = pl.col("n_test").sum() / pl.col("n_train").sum()
    variance = score.var() * (1 / score.count() + overlap)
    # Equal scores, as when every fold is perfect, show no spread. A point would claim certainty.
    varies = score.drop_nulls().round_sig_figs(_DIGITS).n_unique() > 1
    return pl.when(varies).then(variance.sqrt()).fill_nan(None)
