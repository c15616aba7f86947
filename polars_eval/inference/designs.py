"""The ways to draw from some units: as they are, in blocks, or dealt into lots."""

from collections.abc import Iterator

import numpy as np

from polars_eval.support import limits
from polars_eval.support.buffers import offsets_of
from polars_eval.support.caching import once
from polars_eval.support.types import Array
from polars_eval.tallies.lots import Lots
from polars_eval.tallies.tally import Draws

JACKKNIFE_UNITS = 1_024
"""Beyond this, the jackknife leaves out random sets of units rather than each in turn."""

_FEWEST_LOTS = 64  # In a stratum. Resampling k lots finds only (k - 1) / k of their variance.


class Design:
    """What is drawn: `units` lots, which lie in consecutive strata of the given sizes.

    `of_units` gives the lot that each of a sample's own units is in, unless each is its own.
    """

    def __init__(self, *sizes: int, of_units: Array | None = None) -> None:
        self.sizes = np.array(sizes)
        self.bounds = offsets_of(self.sizes)
        self.units = sum(sizes)
        self.lots = Lots(None if of_units is None else of_units.astype(np.uint32), self.units)

    def _regrouped(self, sizes: list[int], of_lots: Array) -> "Design":
        of_units = of_lots if self.lots.of_units is None else of_lots[self.lots.of_units]
        return Design(*sizes, of_units=of_units)

    def in_blocks(self, length: int, *, evenly: bool) -> "Design":
        """Join consecutive units: `length` at a time, or into even blocks at least that long."""
        if length == 1:
            return self
        counts = np.maximum(self.sizes // length, 1) if evenly else -(-self.sizes // length)
        firsts, blocks, sizes, starts = (
            np.repeat(each, self.sizes)
            for each in (offsets_of(counts)[:-1], counts, self.sizes, self.bounds[:-1])
        )
        place = np.arange(self.units) - starts
        within = place * blocks // sizes if evenly else place // length
        return self._regrouped(counts.tolist(), firsts + within)

    def dealt(self, seed: int) -> "Design":
        """Deal many units at random into a few hundred lots, each within one stratum.

        Lots that got one unit more are drawn apart, so that every resample has as many units.
        """
        if self.units <= limits.LOTS:
            return self
        generator, of_lots = np.random.default_rng([seed, 1]), []
        sizes: list[int] = []
        for size in self.sizes.tolist():
            lots = min(size, max(size * limits.LOTS // self.units, _FEWEST_LOTS))
            of_lots.append(sum(sizes) + generator.permutation(size) % lots)
            sizes += filter(None, [size % lots, lots - size % lots])
        return self._regrouped(sizes, np.concatenate(of_lots))

    def whole(self, *, is_exact: bool = True) -> Draws:
        """Draw each unit once, which gives the estimate."""
        return Draws(np.arange(self.units)[None], self.units, is_exact)

    def resamples(
        self, resamples: int, seed: int, block: int, *, is_exact: bool = True
    ) -> Iterator[Draws]:
        """Draw with replacement. The size of the blocks does not change the draws."""
        generator = np.random.default_rng(seed)
        low, high = np.repeat([self.bounds[:-1], self.bounds[1:]], self.sizes, axis=1)
        if len(self.sizes) == 1:
            low, high = 0, self.units  # NumPy draws several times faster between scalars.
        for start in range(0, resamples, block):
            shape = min(block, resamples - start), self.units
            if is_exact or len(self.sizes) == 1:
                yield Draws(generator.integers(low, high, shape), self.units, is_exact)
            else:
                places = (generator.random(shape) * (high - low)).astype(np.int64)
                yield Draws(places + low, self.units, is_exact)

    @once
    def left_out(self) -> Array:
        """The units that each step of the jackknife leaves out."""
        each = -(-self.units // JACKKNIFE_UNITS)
        if each == 1:
            return np.arange(self.units)[:, None]
        shuffled = np.random.default_rng(0).permutation(self.units)
        return shuffled[self.units % each :].reshape(-1, each)

    def jackknife(self, block: int) -> Iterator[Draws]:
        for start in range(0, len(self.left_out), block):
            left_out = self.left_out[start : start + block]
            kept = np.ones((len(left_out), self.units), bool)
            np.put_along_axis(kept, left_out, False, axis=1)
            positions = np.broadcast_to(np.arange(self.units), kept.shape)[kept]
            yield Draws(positions.reshape(len(kept), -1), self.units)

    def repeated(self, block: int, times: int = 1, *, is_exact: bool = True) -> Iterator[Draws]:
        """Draw every unit once, and each in turn some more times."""
        every = np.arange(self.units)
        for start in range(0, self.units, block):
            again = every[start : start + block, None].repeat(times, axis=1)
            yield Draws(np.hstack([np.tile(every, (len(again), 1)), again]), self.units, is_exact)

    def centred(self, values: Array) -> Array:
        """Subtract from each unit's row the mean of its stratum."""
        means = np.add.reduceat(values, self.bounds[:-1]) / self.sizes[:, None]
        return np.asarray(values - np.repeat(means, self.sizes, axis=0))
