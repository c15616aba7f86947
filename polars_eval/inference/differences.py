"""Figures that describe paired differences."""

import numpy as np

from polars_eval.inference.intervals import Intervals
from polars_eval.inference.samples import Samples
from polars_eval.support.types import Array
from polars_eval.tallies.groups import ratio


def describe(
    samples: Samples, differences: Array, rounding: Array, found: Intervals
) -> dict[str, Array]:
    """Describe each sample of `differences[unit, score]`, skipping NaN.

    `rounding` is the error that each difference may have, within which there is no spread.
    """
    known = ~np.isnan(differences)
    n = samples.total(known)

    def total(values: Array) -> Array:
        return samples.total(np.where(known, values, 0))

    with np.errstate(all="ignore"):
        mean = ratio(total(differences), n)
        sd = np.sqrt(ratio(total((differences - samples.spread(mean)) ** 2), (n - 1).clip(0)))
        sd[sd <= ratio(total(rounding), n)] = 0
        excludes_zero = (found.ci_low > 0) | (found.ci_high < 0)
        return {
            "difference": found.estimate,
            "ci_low": found.ci_low,
            "ci_high": found.ci_high,
            "excludes_zero": np.where(np.isnan(found.ci_low), np.nan, excludes_zero),
            "effect_size": ratio(mean, sd),
            "mcse": sd / np.sqrt(n),
        }
