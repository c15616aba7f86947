"""The training and test rows of each fold: dealt here, cut by time, or chosen by the caller."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias, get_args

import numpy as np
import polars as pl

from polars_eval.metrics.time.axis import Axis, Duration, Span, span
from polars_eval.model_selection.estimators import as_features, as_labels, as_target
from polars_eval.model_selection.folds import Splitter, Strategy
from polars_eval.scoring.columns import expand
from polars_eval.scoring.numbering import dense_codes
from polars_eval.support import options
from polars_eval.support.errors import InputError
from polars_eval.support.types import Array, Column

_ALWAYS_TRAINED = -1  # As in scikit-learn's `PredefinedSplit`.


class CrossValidator(Protocol):
    """A splitter in the manner of scikit-learn."""

    def split(self, features: Any, target: Any, groups: Any, /) -> Iterable[tuple[Any, Any]]: ...


class Split(NamedTuple):
    """One fold. Its rows are positions among the labelled rows."""

    fold: int
    test: Array
    train: Array | None = None
    """None is every other row, which spares leave-one-out a list of rows for each row."""

    def training_rows(self, height: int) -> Array:
        return np.delete(np.arange(height), self.test) if self.train is None else self.train


class Labelled(NamedTuple):
    """The rows to split, which `kept` flags in the caller's `frame`."""

    frame: pl.DataFrame
    kept: Array
    features: pl.DataFrame
    targets: pl.DataFrame
    groups: Array | None

    def column(self, option: str, column: Column) -> pl.Series:
        found = expand(self.frame.schema, column)
        if len(found) != 1:
            raise InputError(f"`{option}` gives {len(found)} columns. Name just one.")
        name = self.frame.clear().select(found).columns[0]
        return self.frame.with_columns(found)[name].filter(self.kept)


def row_codes(columns: pl.DataFrame, height: int) -> Array:
    """Number the distinct rows of some columns from 0, in sorted order."""
    if not columns.width:
        return np.zeros(height, np.int64)
    return columns.select(dense_codes(list(map(pl.nth, range(columns.width)))))[:, 0].to_numpy()


def _by_number(folds: Array) -> list[Split]:
    numbers = np.setdiff1d(folds, [_ALWAYS_TRAINED]).tolist()
    return [Split(number, np.flatnonzero(folds == number)) for number in numbers]


@dataclass(frozen=True)
class _Dealt:
    """The folds of `with_folds`."""

    splitter: Splitter
    strategy: str

    def splits(self, rows: Labelled) -> list[Split]:
        height = rows.targets.height
        strata = rows.targets if self.strategy == "stratified" else pl.DataFrame()
        groups = np.zeros(height, np.int64) if rows.groups is None else rows.groups
        return _by_number(self.splitter.assign(groups, row_codes(strata, height)))


@dataclass(frozen=True)
class _Forward:
    """Equally many distinct times in each fold, which is trained on earlier times only."""

    folds: int
    at: Column
    gap: Span | None
    strategy = "forward"

    def splits(self, rows: Labelled) -> list[Split]:
        column = rows.column("at", self.at)
        axis = Axis(column.name, column.dtype)
        ticks, gap = axis.ticks(column), axis.reach(self.gap) if self.gap else 0
        times = np.unique(ticks)
        size = len(times) // (self.folds + 1)
        if not size:
            fix = f"Pass `folds={len(times) - 1}` or fewer." if len(times) > 2 else "Add more rows."
            raise InputError(
                f"'forward' needs at least {self.folds + 1:,} distinct times in {axis.name!r} "
                f"here, got {len(times):,}. {fix}"
            )
        # Training rows come oldest first, which an inner `TimeSeriesSplit` relies on.
        oldest_first, splits = np.argsort(ticks, kind="stable"), []
        for fold, period in enumerate(times[-size * self.folds :].reshape(self.folds, size)):
            test = np.flatnonzero((period[0] <= ticks) & (ticks <= period[-1]))
            past = oldest_first[ticks[oldest_first] < period[0]]
            train = past[period[0] - ticks[past] > gap]
            if not len(train):
                raise InputError(
                    f"`gap` leaves fold {fold}, which starts at {axis.show(period[0])}, no rows "
                    "to train on. Pass a shorter `gap`, or fewer `folds`."
                )
            if rows.groups is not None:
                train = train[~np.isin(rows.groups[train], rows.groups[test])]
                if not len(train):
                    raise InputError(
                        f"every group before fold {fold} is also in it, and a group is never on "
                        "both sides. To predict the future of the same groups, leave out `groups`."
                    )
            splits.append(Split(fold, test, train))
        return splits


@dataclass(frozen=True)
class _FromColumn:
    column: Column
    strategy = "column"

    def splits(self, rows: Labelled) -> list[Split]:
        folds = as_labels(rows.column("folds", self.column))
        if not folds.dtype.is_integer():
            raise InputError(
                f"column {folds.name!r} is {folds.dtype}, but `folds` takes whole numbers. For a "
                'fold per value, pass it as `groups=`, with `strategy="leave-one-group-out"`.'
            )
        if folds.has_nulls():
            raise InputError(
                f"column {folds.name!r} holds null on a row that has a target. Filter such rows "
                f"out, or give them the fold {_ALWAYS_TRAINED} to train on them in every fold."
            )
        splits = _by_number(folds.cast(pl.Int64).to_numpy())
        if not splits or folds.n_unique() < 2:
            raise InputError(f"column {folds.name!r} needs at least two fold numbers. Add another.")
        return _with_whole_groups(splits, rows, "Make the column with `with_folds(groups=...)`")


@dataclass(frozen=True)
class _FromSplitter:
    splitter: CrossValidator

    @property
    def strategy(self) -> str:
        return type(self.splitter).__name__

    def splits(self, rows: Labelled) -> list[Split]:
        features, target = as_features(rows.features, None, None), as_target(rows.targets)
        try:
            pairs = self.splitter.split(features, target, rows.groups)
            splits = [self._checked(fold, *pair, rows) for fold, pair in enumerate(pairs)]
        except InputError:
            raise
        except ValueError as error:
            lacks_groups = rows.groups is None and "groups" in str(error)
            fix = "Pass `groups=`." if lacks_groups else "Change the splitter's options."
            raise InputError(f"{self.strategy} cannot split these rows: {error} {fix}") from error
        if not splits:
            raise InputError(f"{self.strategy} gave no splits. Change the splitter's options.")
        return _with_whole_groups(splits, rows, "Use a splitter of groups, such as `GroupKFold`")

    def _checked(self, fold: int, train: Any, test: Any, rows: Labelled) -> Split:
        height, sides = rows.targets.height, [np.asarray(train), np.asarray(test)]
        if len(getattr(self.splitter, "test_fold", ())) == len(rows.kept):
            # A `PredefinedSplit` numbers the frame's rows, those without a target included.
            position = np.cumsum(rows.kept) - 1
            sides = [position[side[rows.kept[side]]] for side in sides]
        train, test = sides
        fit = all(s.dtype.kind in "iu" and ((s >= 0) & (s < height)).all() for s in sides)
        if not fit or np.isin(test, train).any():
            raise InputError(
                f"{self.strategy} must give two lists of row numbers below {height:,} that share "
                f"no row, and did not for fold {fold}. It sees only the rows that have a target."
            )
        rest = Split(fold, np.sort(test))
        is_rest = np.array_equal(train, rest.training_rows(height))
        return rest if is_rest else rest._replace(train=train)


def _with_whole_groups(splits: list[Split], rows: Labelled, fix: str) -> list[Split]:
    if (groups := rows.groups) is not None:
        for split in splits:
            if np.isin(groups[split.test], groups[split.training_rows(len(groups))]).any():
                raise InputError(
                    f"`folds` puts a group on both sides of fold {split.fold}. "
                    f"{fix}, or leave out `groups`."
                )
    return splits


Splitting: TypeAlias = _Dealt | _Forward | _FromColumn | _FromSplitter


def chosen_splitting(
    schema: pl.Schema,
    folds: Any,
    strategy: str | None,
    *,
    has_groups: bool,
    at: Column | None,
    gap: Duration | None,
    seed: int,
) -> Splitting:
    """Check the options of `cross_validate` that say how to split."""
    is_column = isinstance(folds, str | pl.Expr)
    if is_column or hasattr(folds, "split"):
        if isinstance(folds, type):
            raise InputError(f"`folds` is a class. Pass an instance, as in `{folds.__name__}()`.")
        for name, value in {"strategy": strategy, "at": at, "gap": gap}.items():
            if value is not None:
                raise InputError(f"`folds` already says how to split. Leave out `{name}`.")
        return _FromColumn(folds) if is_column else _FromSplitter(folds)
    if isinstance(folds, Iterable):
        raise InputError(
            f"`folds` must be a number, a column's name or a splitter, got {folds!r:.60}. "
            "Add each row's fold number to the frame, and name that column."
        )
    if "fold" in schema and not has_groups:
        raise InputError(
            "the frame already has a column 'fold', which new folds would ignore. "
            'Pass `folds="fold"` to use it, or drop the column.'
        )
    if strategy is not None:
        options.one_of("strategy", strategy, [*get_args(Strategy), "forward"])
    if strategy == "forward" or (strategy is None and at is not None):
        if at is None:
            raise InputError("'forward' needs `at`. Name the column of each row's time.")
        options.whole_number("folds", folds, 2)
        return _Forward(folds, at, None if gap is None else span("gap", gap))
    if at is not None or gap is not None:
        raise InputError('`at` and `gap` split by time. Pass `strategy="forward"` and `at=`.')
    dealt: Any = strategy
    splitter = Splitter.checked(folds, dealt, seed, has_groups, strategy == "stratified")
    return _Dealt(splitter, splitter.strategy)
