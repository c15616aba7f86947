"""One batch of a metric's columns: which rows count, their weights, and checked numbers."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, NoReturn, Self, TypeAlias, TypeVar, overload

import numpy as np
import polars as pl

from polars_eval.core import buffers, limits
from polars_eval.core.errors import InputError
from polars_eval.core.types import Array, Column, Columns
from polars_eval.core.vocabulary import Vocabulary

T = TypeVar("T")

Scope: TypeAlias = Literal["labelled", "scored"]
"""Rows with a truth and a positive weight; and those of them that have a prediction too."""

LARGEST = float(np.finfo(np.float64).max)
PROBABILITY_SLACK = 1e-6
_WEIGHT_RULE = (
    f"a weight must be finite and not negative, and at most {limits.WEIGHT:g}. "
    "Use 0 or null to skip a row, and scale huge weights down."
)


class once(Generic[T]):  # noqa: N801
    """A cached property. The standard one takes a lock across all instances before Python 3.12."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute = compute
        self.__doc__ = compute.__doc__

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type) -> T: ...
    def __get__(self, instance: object, owner: type) -> T | Self:
        if instance is None:
            return self
        value = instance.__dict__[self.compute.__name__] = self.compute(instance)
        return value


class Term(NamedTuple):
    """A function of the rows, with its options. Equal terms are computed once per batch.

    The function must be defined at module level, so that it is the same one in every call.
    """

    function: Callable[..., Array]
    options: tuple[Hashable, ...] = ()


@dataclass(frozen=True)
class Inputs:
    """The columns that a metric reads, and the options that say how to read them."""

    prediction: Column
    truth: Column
    weight: Column | None = None

    def required(self, scope: Scope) -> tuple[Columns, ...]:
        """Name the columns that must not be null for a row to be in scope."""
        labelled = (self.truth,) if self.weight is None else (self.truth, self.weight)
        return labelled if scope == "labelled" else (*labelled, self.prediction)

    def prepare(self, column: str, expr: pl.Expr, dtype: pl.DataType) -> pl.Expr:  # noqa: ARG002
        """Adjust an input column in Polars, before it is read."""
        return expr

    def plain_column(self, term: Term) -> Column | None:  # noqa: ARG002
        """Name the column that a term just repeats, if other terms are sure to check it."""
        return None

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
        for key, name in names.items():
            if len(columns[key]) != self.height:
                raise InputError(
                    f"columns {name!r} and {self.name(inputs.prediction)!r} differ in length. "
                    "Apply any `.filter`, `.drop_nulls` or `.head` to the frame, or to both."
                )
        self._terms: dict[Term, Array] = {}
        self._scopes: dict[Scope, tuple[Array | None, Array | None]] = {}
        self.vocabulary = self.plan() if vocabulary is None else vocabulary

    def plan(self) -> Vocabulary:
        """Check the columns' types, and give the classes that are known before any row."""
        return Vocabulary(closed=True)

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

    def numbers(
        self,
        column: Column,
        keep: Array | None,
        low: float = -LARGEST,
        high: float = LARGEST,
        rule: str = "values must be finite. Replace it with null to skip the row.",
        harmless: float = 1,
    ) -> Array:
        """Read a column as Float64, and require that kept rows lie from `low` to `high`."""
        values = self.unchecked(column, keep, harmless)
        self.require_between(column, values, low, high, rule)
        return values

    def unchecked(self, column: Column, keep: Array | None, harmless: float = 1) -> Array:
        """Read a column as Float64, with a harmless value in the rows that are not kept."""
        series = self.column(column)
        dtype = series.dtype
        if not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
            raise InputError(
                f"column {self.name(column)!r} is {dtype}, where numbers belong. "
                "Pass a numeric column, or convert this one with `.cast(pl.Float64)`."
            )
        values = buffers.floats(series)
        if keep is None:
            return values
        values = values if values.flags.owndata and values.flags.writeable else values.copy()
        values[np.flatnonzero(~keep)] = harmless
        return values

    def require_between(
        self, column: Column, values: Array, low: float, high: float, rule: str
    ) -> tuple[float, float]:
        """Refuse NaN and values outside a closed range. Gives the least and the greatest."""
        least, greatest = values.min(initial=np.inf), values.max(initial=-np.inf)
        if not (least >= low and greatest <= high):
            self.refuse(column, ~((values >= low) & (values <= high)), rule)
        return least, greatest

    def probabilities(self, column: Column, keep: Array | None) -> Array:
        """Read a column of probabilities, clipping those that rounding has pushed out."""
        values = self.unchecked(column, keep)
        rule = (
            "a probability must be between 0 and 1. If these are logits, apply a sigmoid; "
            "if they are percentages, divide by 100."
        )
        slack = PROBABILITY_SLACK
        least, greatest = self.require_between(column, values, -slack, 1 + slack, rule)
        return values if least >= 0 and greatest <= 1 else values.clip(0, 1)

    def refuse(self, column: Columns, bad: Array, rule: str) -> NoReturn:
        """Raise for the first flagged row, showing its value as the user has it."""
        self.refuse_value(column, self.column(column)[int(np.argmax(bad))], rule)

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
        return masked(rows, term, scope, 0)
    return np.asarray(values * (weights if values.ndim == 1 else weights[:, None]))


def _skipped(rows: Rows[Any], scope: Scope) -> Array:
    return np.flatnonzero(~rows[Term(in_scope, (scope,))])


def masked(rows: Rows[Any], term: Term, scope: Scope, neutral: float) -> Array:
    """Give a term, with a neutral value in the rows that are out of scope."""
    if rows.keep(scope) is None:
        return rows[term]
    values = rows[term].copy()
    values[rows[Term(_skipped, (scope,))]] = neutral
    return values
