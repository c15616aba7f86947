"""Quantiles of Student's t distribution, so that intervals need no SciPy."""

import math
from functools import lru_cache
from statistics import NormalDist

_SERIES_FROM = 2_000
"""The degrees of freedom from which four terms of Fisher's expansion are exact to rounding."""


@lru_cache(maxsize=4096)
def upper_quantile(tail: float, freedom: float) -> float:
    """Give the value that t exceeds with probability `tail`, which is at most a half."""
    z = -NormalDist().inv_cdf(tail)
    if freedom >= _SERIES_FROM:
        return _expansion(z, freedom)
    # The tail is convex and lies above the normal one, so Newton's steps rise to the root.
    t, step = z, math.inf
    while step > 1e-13 * t > 0:
        step = (_tail(t, freedom) - tail) / _density(t, freedom)
        t += step
    return t


def _expansion(z: float, freedom: float) -> float:
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return sum(term / freedom**power for power, term in enumerate(terms))


def _density(t: float, freedom: float) -> float:
    scale = math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2)
    shape = -(freedom + 1) / 2 * math.log1p(t * t / freedom)
    return math.exp(scale + shape) / math.sqrt(freedom * math.pi)


def _tail(t: float, freedom: float) -> float:
    """Sum the incomplete beta function from whichever end loses no digits."""
    front, inner = t * _density(t, freedom), t * t / (freedom + t * t)
    if t < 2:
        return 0.5 - front * _hypergeometric((freedom + 1) / 2, 1.5, inner)
    return front / freedom * _hypergeometric((freedom + 1) / 2, freedom / 2 + 1, 1 - inner)


def _hypergeometric(above: float, below: float, x: float) -> float:
    """Sum Gauss's series 2F1(above, 1; below; x), whose terms are all positive."""
    total = term = 1.0
    while term > 1e-18 * total:
        term *= x * above / below
        total, above, below = total + term, above + 1, below + 1
    return total
