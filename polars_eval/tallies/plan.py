"""A metric bound to the types of its columns."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import polars as pl

from polars_eval.inputs.rows import Definition, Rows
from polars_eval.inputs.vocabulary import Vocabulary
from polars_eval.support.caching import once
from polars_eval.support.errors import Blame
from polars_eval.tallies.groups import Groups, Result
from polars_eval.tallies.ordered import KeptRows
from polars_eval.tallies.tally import NO_RUNS, Summary, Tally, Values


class Plan:
    """Learns a metric's tallies and result type by running it on no rows. It never changes.

    `columns` gives the user's name and the type of each column, by the key that batches will
    hold it under. `recipe` is the function and the arguments that make this plan, and is all that
    a pickle holds of it.
    """

    def __init__(
        self,
        name: str,
        definition: Definition,
        columns: Mapping[str, tuple[str, pl.DataType]],
        recipe: tuple[Callable[..., "Plan"], tuple[Any, ...]],
    ) -> None:
        self.name, self.columns, self._recipe = name, columns, recipe
        self.inputs, self.formula = definition
        self._names = {key: shown for key, (shown, _) in columns.items()}
        empty = {key: pl.Series(dtype=dtype) for key, (_, dtype) in columns.items()}
        with Blame(name):
            self.rows: Rows[Any] = self.inputs.rows(self.inputs, empty, self._names)
        asked: dict[Summary, None] = {}
        values = Values(self._of_no_rows)

        def note(summary: Summary) -> Any:
            asked[summary] = None
            return values[summary]

        self.dtype = self.finish(self.rows.vocabulary, 0, note).dtype
        self.summaries = list(asked)
        self.tallies = list(dict.fromkeys(summary.tally for summary in asked))

    def __reduce__(self) -> tuple[Any, ...]:
        return self._recipe

    def _of_no_rows(self, tally: Tally) -> Any:
        """Give a tally's settled state for no groups."""
        state = tally.grow(None, 0, len(self.rows.vocabulary))
        arrays = [self.rows[term] for term in tally.terms]  # Checks the columns' types.
        if isinstance(tally, KeptRows):
            tally.add(state, NO_RUNS, arrays)
        return tally.settle(state, NO_RUNS.slots)

    def beside(self, formula: Callable[[Any], Result]) -> "Plan":
        """Plan another formula over the same rows, read by the same rules."""
        definition = Definition(self.inputs, formula)
        return Plan(self.name, definition, self.columns, (Plan.beside, (self, formula)))

    @once
    def counting(self) -> "Plan":
        """The plan that counts the rows which this one scores and misses."""
        return self.beside(Groups.counts)

    @once
    def learns_classes(self) -> bool:
        """Whether its tallies count by classes that only the rows can show."""
        has_lists = any(dtype == pl.List for _, dtype in self.columns.values())
        is_by_class = has_lists or any(tally.is_by_class for tally in self.tallies)
        return is_by_class and not self.rows.vocabulary.closed

    def read(
        self, columns: Mapping[str, pl.Series], vocabulary: Vocabulary | None = None
    ) -> Rows[Any]:
        """Start to read a batch. Without a vocabulary to add to, the batch gets its own."""
        vocabulary = self.rows.vocabulary.fresh() if vocabulary is None else vocabulary
        return self.inputs.rows(self.inputs, columns, self._names, vocabulary)

    def evaluate(
        self, vocabulary: Vocabulary, size: int, fetch: Callable[[Summary], Any]
    ) -> Result:
        """Run the formula on `size` groups, whose summaries `fetch` gives."""
        with Blame(self.name), np.errstate(all="ignore"):
            result: Result = self.formula(Groups(self.rows, vocabulary, size, fetch))
        return result

    def finish(
        self, vocabulary: Vocabulary, size: int, fetch: Callable[[Summary], Any]
    ) -> pl.Series:
        """Run the formula and give its result as a column."""
        result = self.evaluate(vocabulary, size, fetch)
        with Blame(self.name), np.errstate(all="ignore"):  # Lists are built only now.
            return to_series(result)


def to_series(result: Result, name: str = "") -> pl.Series:
    """Make a column, with null for undefined."""
    if isinstance(result, Mapping):
        return pl.DataFrame(list(map(to_series, result.values(), result))).to_struct(name)
    return result().alias(name) if callable(result) else pl.Series(name, result, nan_to_null=True)
