"""What a finishing formula sees: the tallies of many groups, each as an array."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
import polars as pl

from polars_eval.inputs.rows import (
    Rows,
    Scope,
    Term,
    in_scope,
    masked,
    row_weights,
    weighted,
)
from polars_eval.inputs.vocabulary import Vocabulary
from polars_eval.support.types import Array
from polars_eval.tallies.dense import Maximum, Mean, Moments, Total
from polars_eval.tallies.ordered import KeptRows, Median, Ranked
from polars_eval.tallies.table import Table
from polars_eval.tallies.tally import Summary

RowsT = TypeVar("RowsT", bound=Rows[Any])

Field: TypeAlias = Array | Callable[[], pl.Series]
"""A value per group: floats with NaN for undefined, integers, or a function that builds lists.

Lists are built on demand because resampling has no use for them.
"""

Result: TypeAlias = Field | Mapping[str, Field]


def ratio(numerator: Array | float, denominator: Array) -> Array:
    """Divide, giving NaN (undefined) where the denominator is zero."""
    return np.asarray(numerator / np.where(denominator == 0, np.nan, denominator))


class Groups(Generic[RowsT]):
    """The groups, units or resamples to finish. Every method gives an array with one entry each.

    A formula is first run on no groups, to learn which tallies it asks for. So what it asks for
    may depend on options and types (`rows` is a batch of no rows), but never on the data.
    """

    def __init__(
        self, rows: RowsT, vocabulary: Vocabulary, size: int, fetch: Callable[[Summary], Any]
    ) -> None:
        self.rows = rows
        self.vocabulary = vocabulary
        self.size = size
        self._fetch = fetch

    def __getitem__(self, summary: Summary) -> Any:
        return self._fetch(summary)

    def _array(self, summary: Summary) -> Array:
        return np.asarray(self[summary])

    def undefined(self) -> Array:
        return np.full(self.size, np.nan)

    def count(self, scope: Scope = "scored") -> Array:
        """Count the rows in scope, whatever their weights."""
        return self._array(Total((Term(in_scope, (scope,)),)))

    def missing(self) -> Array:
        """Count the labelled rows that have no prediction."""
        return np.asarray(self.count("labelled") - self.count())

    def counts(self) -> dict[str, Field]:
        """Give the fields that start a bundle."""
        return {"n": self.count().astype(np.int64), "n_missing": self.missing().astype(np.int64)}

    def weight(self, scope: Scope = "scored") -> Array:
        """Sum the weights of the rows in scope."""
        if not self.rows.is_weighted:
            return self.count(scope)
        return self._array(Total((Term(row_weights, (scope,)),)))

    def total(
        self, term: Callable[..., Array], *options: Hashable, scope: Scope = "scored"
    ) -> Array:
        """Sum `term(rows, *options)`, weighted."""
        return self._array(Total((Term(weighted, (Term(term, options), scope)),)))

    def mean(
        self, term: Callable[..., Array], *options: Hashable, scope: Scope = "scored"
    ) -> Array:
        sums = self[Mean((Term(term, options), Term(row_weights, (scope,))))]
        return ratio(sums[:, 0], sums[:, 1])

    def maximum(self, term: Callable[..., Array], *options: Hashable) -> Array:
        largest = self[Maximum((Term(masked, (Term(term, options), "scored", -np.inf)),))]
        return np.where(largest == -np.inf, np.nan, largest)

    def variance(self, term: Callable[..., Array], *options: Hashable) -> Array:
        """Give the weighted mean square about the weighted mean: exactly 0 for a constant."""
        moments = self[Moments((Term(term, options), Term(row_weights, ("scored",))))]
        return ratio(moments[:, 3], moments[:, 0])

    def median(self, term: Callable[..., Array]) -> Array:
        return self._array(Median(kept_terms(term)))

    def ranked(self, *terms: Callable[..., Array] | Term, scope: Scope = "scored") -> Table:
        """Give the terms of each group's rows, sorted by the first. Weights must mean repeats."""
        table: Table = self[Ranked(kept_terms(*terms, scope=scope))]
        return table

    def kept(self, *terms: Callable[..., Array] | Term, scope: Scope = "scored") -> Table:
        """Give the terms of each group's rows, in no set order."""
        table: Table = self[KeptRows(kept_terms(*terms, scope=scope))]
        return table


def kept_terms(*terms: Callable[..., Array] | Term, scope: Scope = "scored") -> tuple[Term, ...]:
    """List the terms of kept rows, which end with the weights."""
    listed = (term if isinstance(term, Term) else Term(term) for term in terms)
    return (*listed, Term(row_weights, (scope,)))
