"""Split rows, or whole groups, into folds."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np
import polars as pl

from polars_eval import kernels
from polars_eval.scoring.columns import expand
from polars_eval.scoring.frames import Frame, checked_schema
from polars_eval.scoring.numbering import dense_codes
from polars_eval.support import options
from polars_eval.support.errors import Blame, InputError
from polars_eval.support.types import Array, Columns

Strategy: TypeAlias = Literal["kfold", "stratified", "group-kfold", "leave-one-group-out"]


def with_folds(
    frame: Frame,
    /,
    folds: int = 5,
    *,
    groups: Columns | None = None,
    strategy: Strategy | None = None,
    strata: Columns | None = None,
    seed: int = 0,
) -> Frame:
    """Add a `fold` column, numbered from 0. The rows of a group always share a fold.

    Parameters
    ----------
    frame
        A LazyFrame gives a LazyFrame, and is not read until that is collected.
    folds
        The number of folds. `"leave-one-group-out"` has one per group instead.
    groups
        Columns whose rows must stay together, such as a household. Null is a group like any other.
    strategy
        - `"kfold"`, the default: shuffled, with sizes within one row of each other.
        - `"stratified"`, the default with `strata`: the same, and so is each stratum's share of
          rows. With `groups` too, the strata are as even as whole groups allow.
        - `"group-kfold"`, the default with `groups`: largest group first, into the lightest fold.
        - `"leave-one-group-out"`: a fold per group, in sorted order.
    strata
        Columns whose values are spread evenly over the folds, such as a class.
    seed
        Shuffles the rows. Folds of whole groups depend on neither the seed nor the row order.

    Examples
    --------
    >>> df = pl.DataFrame({"home": ["a", "a", "a", "b", "b", "c"]})
    >>> df.eval.with_folds(2, groups="home")["fold"].to_list()
    [0, 0, 0, 1, 1, 1]
    """
    with Blame("with_folds"):
        schema = checked_schema(frame)
        if "fold" in schema:
            raise InputError("the frame already has a column 'fold'. Drop it, or rename it.")
        if strategy == "forward":
            raise InputError(
                "a column cannot say which rows each 'forward' fold trains on. "
                "Pass that strategy to `cross_validate`."
            )
        keys, layers = expand(schema, groups), expand(schema, strata)
        splitter = Splitter.checked(folds, strategy, seed, bool(keys), bool(layers))

    def assign(codes: pl.Series) -> pl.Series:
        with Blame("with_folds"):
            return pl.Series(splitter.assign(*(each.to_numpy() for each in codes.struct.unnest())))

    codes = pl.struct(groups=dense_codes(keys), strata=dense_codes(layers))
    return frame.with_columns(fold=codes.map_batches(assign, pl.Int64))


@dataclass(frozen=True)
class Splitter:
    """A way of splitting, with its options checked."""

    folds: int
    strategy: Strategy
    seed: int
    has_groups: bool

    @classmethod
    def checked(
        cls, folds: int, strategy: Strategy | None, seed: int, has_groups: bool, has_strata: bool
    ) -> "Splitter":
        if strategy is None:
            strategy = "stratified" if has_strata else "group-kfold" if has_groups else "kfold"
        options.one_of("strategy", strategy, get_args(Strategy))
        options.whole_number("seed", seed, 0)
        if strategy != "leave-one-group-out":
            options.whole_number("folds", folds, 2)
        if "group" in strategy and not has_groups:
            raise InputError(f"{strategy!r} needs `groups`. Name the column of each row's group.")
        if strategy == "kfold" and has_groups:
            raise InputError(
                "'kfold' would put a group on both sides of a split. "
                'Use `strategy="group-kfold"`, or leave out `groups`.'
            )
        if (strategy == "stratified") != has_strata:
            raise InputError(
                '`strategy="stratified"` and `strata` go together. Pass the column to spread '
                "evenly over the folds as `strata=`; `groups` are kept whole instead."
            )
        return cls(folds, strategy, seed, has_groups)

    def assign(self, groups: Array, strata: Array) -> Array:
        """Give each row's fold, from the dense codes of its group and its stratum."""
        if not self.has_groups:
            self._require(len(strata), self.folds, "rows")
            return self._deal_rows(strata)
        sizes = np.bincount(groups)
        if self.strategy == "leave-one-group-out":
            self._require(len(sizes), 2, "groups")
            return groups
        self._require(len(sizes), self.folds, "groups")
        width = strata.max() + 1
        cells, counts = np.unique(groups * width + strata, return_counts=True)
        offsets = np.searchsorted(cells // width, np.arange(len(sizes) + 1))
        largest_first = np.argsort(sizes, kind="stable")[::-1].copy()
        dealt = kernels.folds.deal_groups(largest_first, offsets, cells % width, counts, self.folds)
        return np.asarray(dealt[groups])

    def _deal_rows(self, strata: Array) -> Array:
        shuffled = np.random.default_rng(self.seed).permutation(len(strata))
        order = shuffled[np.argsort(strata[shuffled], kind="stable")]
        folds = np.empty(len(order), np.int64)
        folds[order] = np.arange(len(order)) % self.folds
        return folds

    def _require(self, found: int, needed: int, what: str) -> None:
        if found < needed:
            fix = f"Pass `folds={found}` or fewer." if found > 1 else "Give it more data."
            raise InputError(
                f"{self.strategy!r} needs at least {needed:,} {what} here, got {found:,}. {fix}"
            )
