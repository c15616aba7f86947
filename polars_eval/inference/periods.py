"""Choose how many consecutive periods to resample together."""

import numpy as np

from polars_eval.inference.resampling import Resampling, denoised, subtract
from polars_eval.support.types import Array

FEWEST_BLOCKS = 6
_STEP = 1.2  # Lengths are rounded up to powers of this, so that scores can share their draws.
_QUIET_LAGS = 5


def block_lengths(resampling: Resampling) -> Array:
    """Give each series a length, from the autocorrelation of how far each period pulls it."""
    design = resampling.design
    periods = design.units
    # One more copy might not move a median at all. This many move any score by about its error.
    draws = design.repeated(resampling.block, int(periods**0.5), is_exact=False)
    pulls = np.nan_to_num(subtract(resampling.on(draws), resampling.estimate), posinf=0, neginf=0)
    largest = abs(pulls).max(axis=0)
    pulls = denoised(design.centred(pulls), largest) / largest
    spectrum = np.fft.rfft(pulls, 2 * periods, axis=0)
    covariances = np.fft.irfft(abs(spectrum) ** 2, axis=0)[:periods]
    correlations = np.nan_to_num(covariances / covariances[0])
    first = correlations[1].clip(0, 0.999)
    # Politis and White aim at the least squared error of a variance, which is too short to cover.
    lengths = np.fmax(_politis_white(correlations), 20 * first / (1 - first**2)).round().clip(1)
    rounded = (_STEP ** np.ceil(np.log(lengths) / np.log(_STEP))).round()
    return np.asarray(rounded.clip(1, periods // FEWEST_BLOCKS), np.int64)


def _politis_white(correlations: Array) -> Array:
    """Give the stationary bootstrap's best length, from `correlations[lag, series]`.

    This is Politis and White (2004), as corrected by Patton, Politis and White (2009).
    """
    periods = len(correlations)
    most = min(int(np.ceil(periods**0.5)) + _QUIET_LAGS, periods - 1)
    lagged, lags = correlations[1 : most + 1], np.arange(1, most + 1)[:, None]
    is_quiet = abs(lagged) < 2 * np.sqrt(np.log10(periods) / periods)
    stays_quiet = np.lib.stride_tricks.sliding_window_view(is_quiet, _QUIET_LAGS, 0).all(axis=2)
    reach = np.where(stays_quiet.any(axis=0), 2 * stays_quiet.argmax(axis=0) + 2, most).clip(
        1, most
    )
    weighted = lagged * (2 - 2 * lags / reach).clip(0, 1)
    ratio = 2 * (lags * weighted).sum(axis=0) / (1 + 2 * weighted.sum(axis=0))
    return np.asarray(np.cbrt(ratio**2 * periods))
