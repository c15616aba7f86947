"""What a report reads: its columns, and the metrics of them."""

from collections.abc import Iterator, Mapping, Sequence
from inspect import signature
from typing import Any

import numpy as np
import polars as pl

from polars_eval.expressions.calls import name_of
from polars_eval.expressions.catalogue import METRICS
from polars_eval.expressions.declare import FUNCTIONS
from polars_eval.inference.bootstrap import FIGURES
from polars_eval.inference.dependence import Unit, columns_of, renamed
from polars_eval.reporting import text
from polars_eval.reporting.plot import periods
from polars_eval.scoring import kinds
from polars_eval.scoring.columns import expand
from polars_eval.scoring.frames import checked_schema
from polars_eval.scoring.kinds import BUNDLES, PredictionKind, default_bundle
from polars_eval.support import options as check
from polars_eval.support.errors import InputError
from polars_eval.support.types import Column, Columns

DEALT_UNITS = 1_000
_BATCH_ROWS = 1 << 19
_COLUMN_OPTIONS = ("reported", "weight")


class Study:
    """A frame cut down to the columns that a report reads, each known by a name.

    `stacked` rows always have one prediction column, an arm and a unit. Several prediction
    columns become arms; a lone model's arm is constant; and rows without a unit are dealt out.
    """

    def __init__(
        self,
        frame: pl.DataFrame | pl.LazyFrame,
        columns: Mapping[str, Columns | None],
        unit: Unit,
        kind: PredictionKind | None,
        every: periods.Every | None,
        options: Mapping[str, Any],
    ) -> None:
        self._source, self._exprs = checked_schema(frame), dict[str, pl.Expr]()
        self.predictions = self._add(columns["prediction"])
        self.units = self._add(columns_of(unit))
        self.truth, arm, self.at = (
            self._one(role, columns[role]) for role in ("truth", "arm", "at")
        )
        self.options: dict[str, Any] = {
            name: self._one(name, value) if name in _COLUMN_OPTIONS else value
            for name, value in options.items()
            if value is not None
        }
        if not self.predictions or not self.truth:
            raise InputError("`truth` and `prediction` must each name a column.")
        if self.is_wide and (arm or "reported" in self.options):
            raise InputError(
                "several prediction columns are several models, so they take no `arm` or "
                "`reported`. If they are one model's classes, join them with `pe.belief`."
            )
        if arm in ("metric", *FIGURES):  # The scores have columns of these names, beside the arm.
            expr, arm = self._exprs[arm], self._unused("model")
            self._exprs[arm] = expr
        self.frame = frame.lazy().select(**self._exprs)
        self.has_arms = bool(arm) or self.is_wide
        self.has_units = bool(self.units)
        self._given_arm = arm
        self.arm = arm or self._unused("model")
        self.units = self.units or [self._unused("unit")]
        self.unit = renamed(unit, self.units)
        self.every = every
        self.period = self._add_period()
        self.notes: list[str] = []
        """What was chosen for the user, and how to overrule it."""
        self.kind = kind or self._guess_kind()
        if self.kind == "label" and "threshold" not in self.options:
            outcomes = [self.truth, *self.predictions]
            whole = kinds.whole_floats(self.frame, outcomes, truth=self.truth)
            self.frame = self.frame.cast(dict.fromkeys(whole, pl.Int64))
        self._average = self._choose_average()
        self.bundle = self.bundle_of(self.predictions[0])

    @property
    def is_wide(self) -> bool:
        return len(self.predictions) > 1

    def _guess_kind(self) -> PredictionKind:
        guess = kinds.guess_kind(self.frame, self.predictions, truth=self.truth, **self.options)
        kind = guess.unless_close()
        self.notes.append(kinds.kind_note(kind))
        return kind

    def _choose_average(self) -> str | None:
        if self.kind != "label":
            return None
        options = self.options
        average = kinds.chosen_average(self.frame, self.predictions, truth=self.truth, **options)
        if average:
            self.notes.append(kinds.average_note())
        return average

    def _unused(self, name: str) -> str:
        return text.distinct([*{*self._source, *self._exprs}, name])[-1]

    def _add(self, columns: Columns | None) -> list[str]:
        names = []
        for expr in expand(self._source, columns):
            name = name_of(expr)
            while not self._exprs.setdefault(name, expr).meta.eq(expr):
                name = self._unused(name)
            names.append(name)
        return list(dict.fromkeys(names))

    def _one(self, role: str, column: Columns | None) -> str:
        """Add a column and give its name, which is empty if there is none."""
        names = self._add(column)
        if len(names) > 1:
            raise InputError(f"`{role}` must be one column, got {names}.")
        return "".join(names)

    def _add_period(self) -> str | None:
        if not self.at:
            if self.every is not None:
                raise InputError("`every` is the length of a period of `at`, so pass that too.")
            return None
        dtype = self.frame.collect_schema()[self.at]
        periods.require_time(self.at, dtype)
        if dtype.is_numeric() and self.every is None:
            return None
        name = self._unused("period")
        period = periods.period_of(pl.col(self.at), dtype, self.every)
        self.frame = self.frame.with_columns(period.alias(name))
        return name

    def batches(self, seed: int) -> Iterator[pl.DataFrame]:
        """Read the frame. Without units, rows are dealt at random into a thousand."""
        random, seen = np.random.default_rng(seed), 0
        for batch in self.frame.collect_batches(chunk_size=_BATCH_ROWS, engine="streaming"):
            dealt = []
            if not self.has_units:
                hands = random.integers(0, DEALT_UNITS, batch.height)
                first = np.arange(seen, DEALT_UNITS)[: batch.height]  # Few rows are one each.
                hands[: len(first)] = first
                dealt.append(pl.Series(self.units[0], hands))
            seen += batch.height
            yield batch.with_columns(dealt)

    def blank(self) -> pl.DataFrame:
        """Give a batch of no rows."""
        dealt = {} if self.has_units else {self.units[0]: pl.Int64()}
        return pl.DataFrame(schema={**self.frame.collect_schema(), **dealt})

    def stacked(self, batch: pl.DataFrame) -> pl.DataFrame:
        if self._given_arm:
            return batch
        models, first = pl.Enum(self.predictions), self.predictions[0]
        parts = [
            batch.with_columns(
                self._widened(batch, name).alias(first), pl.lit(name, models).alias(self.arm)
            )
            for name in self.predictions
        ]
        return pl.concat(parts, how="vertical_relaxed")

    def _widened(self, batch: pl.DataFrame, name: str) -> pl.Series:
        """Keep a Float32 0.7 at 0.7 beside models of other types, so that it reaches 0.7."""
        column, is_mixed = batch[name], len(set(batch.select(self.predictions).dtypes)) > 1
        if is_mixed and self.kind == "probability" and column.dtype in (pl.Float16, pl.Float32):
            return column.cast(pl.String).cast(pl.Float64)
        return column

    def rows_of(self, arm: pl.Series) -> pl.LazyFrame:
        """Give one model's rows, with its prediction in the first prediction column."""
        if self._given_arm:
            return self.frame.filter(matching(arm.alias(self.arm).to_frame()))
        return self.frame.with_columns(pl.col(arm.item()).alias(self.predictions[0]))

    def bundle_of(self, prediction: Column) -> pl.Expr:
        options: dict[str, Any] = {"average": self._average, **self.options}
        return default_bundle(self.frame, prediction, truth=self.truth, kind=self.kind, **options)

    def beyond_bundle(self, prediction: Column, names: Sequence[str]) -> dict[str, pl.Expr]:
        """Give those of the named scores that are not fields of the bundle."""
        fields = METRICS[BUNDLES[self.kind]].fields
        return {name: self._metric(name, prediction) for name in names if not fields.get(name)}

    def _metric(self, name: str, prediction: Column) -> pl.Expr:
        check.one_of("metrics", name, [name for name in METRICS if _needs_only_truth(name)])
        if "label" in METRICS[name].takes:
            prediction = self.options.get("reported", prediction)
        takes = signature(FUNCTIONS[name]).parameters
        binding = ["weight", *(["min_confidence"] if "label" in METRICS[name].takes else [])]
        if ignored := [each for each in binding if each in self.options and each not in takes]:
            raise InputError(f"{name} does not take `{ignored[0]}`. Leave one of them out.")
        options = {option: value for option, value in self.options.items() if option in takes}
        return FUNCTIONS[name](prediction, truth=self.truth, **options)


def _needs_only_truth(name: str) -> bool:
    parameters = signature(METRICS[name].define).parameters.values()
    required = [each.name for each in parameters if each.default is each.empty]
    return METRICS[name].returns == "number" and required[1:] == ["truth"]


def matching(keys: pl.DataFrame) -> list[pl.Expr]:
    """Test for the keys in a frame's first row, in a form that scans can skip data by."""
    return [pl.col(key.name) == pl.lit(key[0], key.dtype) for key in keys]
