"""One batch of a metric's columns: which rows count, their weights, and checked numbers."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from math import isfinite
from typing import Any, Generic, Literal, NamedTuple, NoReturn, TypeAlias, TypeVar

import numpy as np
import polars as pl

from polars_eval.inputs.vocabulary import Vocabulary
from polars_eval.support import buffers, limits
from polars_eval.support.errors import InputError
from polars_eval.support.types import Array, Column, Columns

Scope: TypeAlias = Literal["labelled", "scored"]
"""Rows with a truth and a positive weight; and those of them that have a prediction too."""

LARGEST = float(np.finfo(np.float64).max)
PROBABILITY_SLACK = 1e-6
_FINITE_RULE = "values must be finite. Replace it with null to skip the row."
_WEIGHT_RULE = (
    f"a weight must be finite and not negative, and at most {limits.WEIGHT:g}. "
    "Use 0 or null to skip a row, and scale huge weights down."
)


class Term(NamedTuple):
    """A function of the rows, with its options. Equal terms are computed once per batch.

    The function must be defined at module level, so that it is the same one in every call.
    """

    function: Callable[..., Array]
    options: tuple[Hashable, ...] = ()


class Definition(NamedTuple):
    """A metric with its options chosen: how to read rows, and the formula for their tallies."""

    inputs: "Inputs"
    formula: Callable[[Any], Any]


@dataclass(frozen=True)
class Inputs:
    """The columns that a metric reads, and the options that say how to read them.

    Metrics with equal inputs share their row terms and their tallies.
    """

    prediction: Column
    truth: Column
    weight: Column | None = None

    @property
    def rows(self) -> "type[Rows[Any]]":
        """The class that reads a batch."""
        return Rows

    def define(self, formula: Callable[..., Any], *options: object) -> Definition:
        """Define a metric as `formula(groups, *options)`."""
        return Definition(self, lambda groups: formula(groups, *options))

    def mean(self, term: Callable[..., Array], *options: Hashable) -> Definition:
        """Define a metric as the weighted mean of `term(rows, *options)`."""
        return Definition(self, lambda groups: groups.mean(term, *options))

    def required(self, scope: Scope) -> tuple[Columns, ...]:
        """Name the columns that must not be null for a row to be in scope."""
        labelled = (self.truth,) if self.weight is None else (self.truth, self.weight)
        return labelled if scope == "labelled" else (*labelled, self.prediction)

    def prepare(self, column: str, expr: pl.Expr, dtype: pl.DataType) -> pl.Expr:  # noqa: ARG002
        """Adjust an input column in Polars, before it is read."""
        return expr

    def per_sequence(self) -> Mapping[str, Columns | None]:
        """Name the inputs that are aggregates, each with the columns that tell sequences apart.

        Each row then holds the aggregate of its own sequence within its own group.
        """
        return {}


InputsT = TypeVar("InputsT", bound=Inputs)


class Rows(Generic[InputsT]):
    """A batch of rows. Each column is converted and checked when a term first asks for it.

    Terms are computed for every row, so skipped rows are given a harmless value; their weight
    of zero then removes them. A query is planned by reading a batch of no rows, which is how
    errors that the types show come before any data is read.
    """

    has_small_terms = False
    """Whether unweighted terms are sure to be of modest size, as those of probabilities are."""

    def __init__(
        self,
        inputs: InputsT,
        columns: Mapping[str, pl.Series],
        names: Mapping[str, str],
        vocabulary: Vocabulary | None = None,
    ) -> None:
        self.inputs = inputs
        self.columns = columns
        self.names = names
        self.height = len(self.column(inputs.prediction))
        for key in names:
            if len(columns[key]) != self.height:
                self.refuse_length()
        self._terms: dict[Term, Array] = {}
        self._scopes: dict[Scope, tuple[Array | None, Array | None]] = {}
        self.vocabulary = self.declared_classes() if vocabulary is None else vocabulary

    def declared_classes(self) -> Vocabulary:
        """Check the columns' types, and give the classes that are known before any row."""
        return Vocabulary(closed=True)

    def confirm(self, vocabulary: Vocabulary) -> None:
        """Check the options against the classes of a whole frame."""

    def column(self, column: Columns) -> pl.Series:
        return self.columns[str(column)]

    def name(self, column: Columns) -> str:
        """Give the name by which the user knows a column."""
        return self.names[str(column)]

    def __getitem__(self, term: Term) -> Array:
        if term not in self._terms:
            self._terms[term] = term.function(self, *term.options)
        return self._terms[term]

    @property
    def is_weighted(self) -> bool:
        return self.inputs.weight is not None

    def keep(self, scope: Scope = "scored") -> Array | None:
        """Flag the rows in scope, or give None if all of them are."""
        return self._scope(scope)[0]

    def weights(self, scope: Scope = "scored") -> Array | None:
        """Give weights that are zero out of scope: flags without `weight=`, None if all are 1."""
        return self._scope(scope)[1]

    def present(self, column: Columns) -> Array | None:
        """Flag the rows where a column has a value, or give None if all of them do."""
        return buffers.present(self.column(column))

    def _scope(self, scope: Scope) -> tuple[Array | None, Array | None]:
        if scope not in self._scopes:
            keep = None
            for column in self.inputs.required(scope):
                keep = buffers.both(keep, self.present(column))
            weights = keep
            if self.inputs.weight is not None:
                weights = self.numbers(self.inputs.weight, keep, 0, limits.WEIGHT, _WEIGHT_RULE, 0)
                keep = None if weights.min(initial=1) > 0 else weights > 0
            self._scopes[scope] = keep, weights
        return self._scopes[scope]

    def masked(self, values: Array, scope: Scope, neutral: float = 0) -> Array:
        """Give values with a neutral one in the rows that are out of scope."""
        if self.keep(scope) is None:
            return values
        values = values.copy()
        values[self[Term(_skipped, (scope,))]] = neutral
        return values

    def stored(self, column: Column) -> Array:
        """Read numbers or Booleans in their own type, if NumPy has it. Nulls hold anything."""
        series = self.column(column)
        return buffers.values(series) if buffers.is_plain(series.dtype) else self.floats(column)

    def floats(self, column: Column) -> Array:
        """Read a column as Float64. Nulls hold anything."""
        series = self.column(column)
        dtype = series.dtype
        if not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
            raise InputError(
                f"column {self.name(column)!r} is {dtype}, where numbers belong. "
                "Pass a numeric column, or convert this one with `.cast(pl.Float64)`."
            )
        return buffers.floats(series)

    def fill_skipped(self, values: Array, keep: Array | None, harmless: float) -> Array:
        """Put a harmless value in the rows that are not kept: in place, unless it is a view."""
        if keep is None:
            return values
        values = values if values.flags.owndata and values.flags.writeable else values.copy()
        values[np.flatnonzero(~keep)] = harmless
        return values

    def numbers(
        self,
        column: Column,
        keep: Array | None,
        low: float = -LARGEST,
        high: float = LARGEST,
        rule: str = _FINITE_RULE,
        harmless: float = 1,
    ) -> Array:
        """Read a column as Float64, and require that kept rows lie from `low` to `high`."""
        values = self.unchecked(column, keep, harmless)
        if not (values.min(initial=np.inf) >= low and values.max(initial=-np.inf) <= high):
            self.refuse(column, ~((values >= low) & (values <= high)), rule)
        return values

    def unchecked(self, column: Column, keep: Array | None, harmless: float = 1) -> Array:
        """Read a column as Float64, with a harmless value in the rows that are not kept."""
        return self.fill_skipped(self.floats(column), keep, harmless)

    def require_finite(self, values: Array, *columns: Column) -> None:
        """Check the scored rows of columns whose NaN or infinity would show in these values."""
        if not isfinite(values.sum()):
            for column in columns:
                self.numbers(column, self.keep())

    def probabilities(self, column: Column, keep: Array | None) -> Array:
        """Read a column of probabilities, clipping those that rounding has pushed out."""
        values = self.unchecked(column, keep)
        if values.min(initial=0) >= 0 and values.max(initial=1) <= 1:
            return values
        rule = (
            "a probability must be between 0 and 1. If these are logits, apply a sigmoid; "
            "if they are percentages, divide by 100."
        )
        slack = PROBABILITY_SLACK
        return self.numbers(column, keep, -slack, 1 + slack, rule).clip(0, 1)

    def flags(self, column: Column, keep: Array | None, rule: str) -> Array:
        """Read a column of Booleans, or of 0 and 1. Rows that are not kept hold anything."""
        values = self.stored(column)
        if values.dtype == bool:
            return values
        ones: Array = values == 1
        bad: Array = (values != 0) ^ ones
        self.refuse(column, bad if keep is None else bad & keep, rule)
        return ones

    def refuse(self, column: Columns, bad: Array, rule: str) -> None:
        """Raise for the first flagged row, if there is one, showing its value as it was given."""
        if bad.any():
            self.refuse_value(column, self.column(column)[int(np.argmax(bad))], rule)

    def refuse_length(self) -> NoReturn:
        names = [self.name(self.inputs.truth), *self.names.values()]
        *others, last = map(repr, dict.fromkeys(names))
        raise InputError(
            f"columns {', '.join(others) or last} and {last} differ in length. "
            "Apply any `.filter`, `.drop_nulls` or `.head` to the frame, or to all of them."
        )

    def refuse_value(self, column: Columns, value: object, rule: str) -> NoReturn:
        if value != value:  # noqa: PLR0124
            raise InputError(
                f"column {self.name(column)!r} holds NaN. "
                "If that means missing, convert it with `.fill_nan(None)`."
            )
        raise InputError(f"column {self.name(column)!r} holds {value!r}, but {rule}")


def in_scope(rows: Rows[Any], scope: Scope) -> Array:
    keep = rows.keep(scope)
    return np.ones(rows.height, bool) if keep is None else keep


def row_weights(rows: Rows[Any], scope: Scope) -> Array:
    weights = rows.weights(scope)
    return rows[Term(in_scope, (scope,))] if weights is None else weights


def weighted(rows: Rows[Any], term: Term, scope: Scope) -> Array:
    """Multiply a term by the weights. Flags stay flags where there is no `weight=`."""
    values, weights = rows[term], rows.weights(scope)
    if weights is None:
        return values
    if weights.dtype == bool and values.dtype != bool:
        return rows.masked(values, scope)
    product: Array = values * (weights if values.ndim == 1 else weights[:, None])
    return product


def _skipped(rows: Rows[Any], scope: Scope) -> Array:
    return np.flatnonzero(~rows[Term(in_scope, (scope,))])


def masked(rows: Rows[Any], term: Term, scope: Scope, neutral: float) -> Array:
    return rows.masked(rows[term], scope, neutral)
