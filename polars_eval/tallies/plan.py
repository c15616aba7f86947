"""A metric bound to the types of its columns."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import polars as pl

from polars_eval.inputs.rows import Definition, Rows
from polars_eval.inputs.vocabulary import Vocabulary
from polars_eval.support.caching import once
from polars_eval.support.errors import Blame
from polars_eval.tallies.dense import Runs, Tally
from polars_eval.tallies.groups import Field, Groups, Result
from polars_eval.tallies.ordered import KeptRows

NO_RUNS = Runs.one_per_group(np.zeros(1, np.int64))


class Plan:
    """Learns a metric's tallies and result type by running it on no rows."""

    def __init__(
        self, name: str, definition: Definition, columns: Mapping[str, tuple[str, pl.DataType]]
    ) -> None:
        self.name = name
        self.inputs, self.formula = definition
        self.tallies: list[Tally] = []
        names = {key: shown for key, (shown, _) in columns.items()}
        empty = {key: pl.Series(dtype=dtype) for key, (_, dtype) in columns.items()}
        with Blame(name):
            self.rows: Rows[Any] = self.inputs.rows(self.inputs, empty, names)
        self.dtype = self.finish(self.rows.vocabulary, 0, self._record).dtype

    def beside(self, formula: Callable[[Any], Result]) -> "Plan":
        """Plan another formula over the same rows, read by the same rules."""
        rows = self.rows
        columns = {key: (rows.names[key], column.dtype) for key, column in rows.columns.items()}
        return Plan(self.name, Definition(self.inputs, formula), columns)

    @once
    def counting(self) -> "Plan":
        """The plan that counts the rows which this one scores and misses."""
        return self.beside(Groups.counts)

    @once
    def learns_classes(self) -> bool:
        """Whether a run adds to its vocabulary, which then belongs to that run alone."""
        vocabulary, columns = self.rows.vocabulary, self.rows.columns.values()
        has_lists = any(column.dtype == pl.List for column in columns)
        return not vocabulary.closed and (vocabulary.has_encoded or has_lists)

    def _record(self, tally: Tally) -> Any:
        self.tallies.append(tally)
        arrays = [self.rows[term] for term in tally.terms]
        state = tally.grow(None, 0, len(self.rows.vocabulary))
        if isinstance(tally, KeptRows):
            tally.add(state, NO_RUNS, arrays)
        return tally.value(tally.settle(state, NO_RUNS.slots))

    def evaluate(self, vocabulary: Vocabulary, size: int, fetch: Callable[[Tally], Any]) -> Result:
        """Run the formula on `size` groups, whose tallies `fetch` gives."""
        with Blame(self.name), np.errstate(all="ignore"):
            return self._result(vocabulary, size, fetch)

    def finish(self, vocabulary: Vocabulary, size: int, fetch: Callable[[Tally], Any]) -> pl.Series:
        """Run the formula and give its result as a column."""
        with Blame(self.name), np.errstate(all="ignore"):  # Lists are built only here.
            result = self._result(vocabulary, size, fetch)
            if isinstance(result, Mapping):
                fields = [to_series(field, name) for name, field in result.items()]
                return pl.DataFrame(fields).to_struct()
            return to_series(result)

    def _result(self, vocabulary: Vocabulary, size: int, fetch: Callable[[Tally], Any]) -> Result:
        self.rows.confirm(vocabulary)
        return self.formula(Groups(self.rows, vocabulary, size, fetch))


def to_series(field: Field, name: str = "") -> pl.Series:
    """Make a column, with null for undefined."""
    return field().alias(name) if callable(field) else pl.Series(name, field, nan_to_null=True)
