"""Sets of units, each of which gets its own intervals."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from polars_eval.inference.designs import Design
from polars_eval.inference.resampling import BLOCK_NUMBERS
from polars_eval.support import limits
from polars_eval.support.batches import group_blocks
from polars_eval.support.types import Array


class Blocking(NamedTuple):
    """Units are consecutive periods, to resample in blocks. The data gives a length of None."""

    length: int | None
    was_asked: bool
    """If not, their type only suggests it, and the named methods take no notice."""


class Batch(NamedTuple):
    """Samples that have the same design, and so share their draws."""

    samples: Array
    units: Array
    """A row of units for each sample."""
    design: Design


class Samples(NamedTuple):
    """Sets of units to resample: sample `s` is units `offsets[s]` to `offsets[s + 1]`."""

    offsets: Array
    strata: Array | None = None
    """A number for each unit, which changes where a new stratum starts."""
    blocking: Blocking | None = None
    factors: Array | None = None
    """Each unit's level of each of some crossed factors: `levels[unit, factor]`."""

    @property
    def sizes(self) -> Array:
        return np.diff(self.offsets)

    def total(self, values: Array) -> Array:
        """Sum each sample's rows of `values[unit, score]`."""
        totals = np.zeros((len(self.sizes), values.shape[1]), np.result_type(values, np.int64))
        filled = self.sizes > 0
        totals[filled] = np.add.reduceat(values, self.offsets[:-1][filled], dtype=totals.dtype)
        return totals

    def spread(self, per_sample: Array) -> Array:
        return np.repeat(per_sample, self.sizes, axis=0)

    def batches(self, kept: Array, drawn: int) -> Iterator[Batch]:
        """Batch the samples that have units, given the numbers that each one keeps and draws."""
        alike: dict[tuple[int | None, tuple[int, ...]], list[int]] = {}
        for sample, (start, stop) in enumerate(pairwise(self.offsets.tolist())):
            if stop > start:
                is_alone = self.factors is not None or kept[sample] > limits.EXACT_ROWS
                key = sample if is_alone else None, self._stratum_sizes(start, stop)
                alike.setdefault(key, []).append(sample)
        for (_, sizes), listed in alike.items():
            design, members = Design(*sizes), np.array(listed)
            for block in group_blocks(kept[members] + drawn, BLOCK_NUMBERS):
                samples = members[block]
                yield Batch(samples, self.offsets[samples, None] + np.arange(design.units), design)

    def _stratum_sizes(self, start: int, stop: int) -> tuple[int, ...]:
        if self.strata is None:
            return (stop - start,)
        return tuple(np.unique(self.strata[start:stop], return_counts=True)[1].tolist())
