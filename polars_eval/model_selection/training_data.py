"""The rows of a cross-validation: checked, and split into folds."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from polars_eval.expressions.calls import Call, name_of
from polars_eval.expressions.inspection import find_metric, inputs_of, rebuilt
from polars_eval.inputs.rows import Inputs, Rows
from polars_eval.model_selection.estimators import as_labels, classes_in
from polars_eval.model_selection.model_scores import PREDICTION, WEIGHT, named_as
from polars_eval.model_selection.splits import Labelled, Split, Splitting, row_codes
from polars_eval.scoring.columns import expand
from polars_eval.scoring.kinds import BUNDLES, chosen_average
from polars_eval.support.errors import InputError, listing
from polars_eval.support.types import Array, Column, Columns, Label
from polars_eval.tallies.plan import to_series

ROW = "<row>"
_EACH_TARGET = "truth"


class TrainingData:
    """The rows that have a target and a weight, with their groups and their folds."""

    def __init__(
        self,
        frame: pl.DataFrame,
        features: Columns,
        target: Columns,
        weight: Column | None,
        keys: list[pl.Expr],
        splitting: Splitting,
    ) -> None:
        self.frame = frame
        inputs, targets = (frame.select(expand(frame.schema, each)) for each in (features, target))
        _check_roles(inputs.columns, targets.columns)
        rows = frame.with_columns(targets).with_row_index(ROW)
        known = targets.select(pl.all().is_not_null()).to_numpy()
        kept = counted = np.asarray(known.any(axis=1))
        for column in expand(frame.schema, weight):
            given = frame.with_columns(column.alias(WEIGHT))[WEIGHT]
            kept = kept & given.is_not_null().to_numpy()
            weights = checked_weights(given, name_of(column), kept)
            rows, counted = rows.with_columns(weights), weights.to_numpy() > 0
        for floats in targets.select(pl.selectors.float()):
            used = counted & floats.is_not_null().to_numpy()
            _reader(floats, floats.name, kept).numbers("value", used)  # Refuses NaN and infinity.
        self.rows, self.features, self.targets = (f.filter(kept) for f in (rows, inputs, targets))
        self.keys = frame.select(keys).filter(kept) if keys else pl.DataFrame()
        self.counted: Array = counted[kept]
        """Flags the rows of positive weight."""
        self.fitted: Array = (counted & known.all(axis=1))[kept]
        """Flags those of them that have every target."""
        self.group = row_codes(self.keys, self.rows.height)
        groups = self.group if keys else None
        self.splits = splitting.splits(Labelled(frame, kept, self.features, self.targets, groups))
        self._require_weight()

    def training_rows(self, split: Split) -> Array:
        rows = split.training_rows(self.rows.height)
        return np.asarray(rows[self.fitted[rows]])

    def _require_weight(self) -> None:
        for position, split in enumerate(self.splits):
            if not self.fitted[split.test].any():
                held = self.held_out()[position]
                which = "" if held is None else f", which holds out {listing(held)},"
                raise InputError(
                    f"fold {split.fold}{which} has no weight: none of its rows has a positive "
                    "weight and every target. Filter those rows out, or use fewer folds."
                )
        for split in self.splits:
            if not len(self.training_rows(split)):
                raise InputError(
                    f"fold {split.fold} has no row to train on with a positive weight and every "
                    "target. Filter out the rows that lack those, or use fewer folds."
                )

    @cached_property
    def labels(self) -> pl.DataFrame:
        """The targets as a classifier's metrics read them, with whole floats as integers."""
        return pl.DataFrame([as_labels(column) for column in self.targets])

    @cached_property
    def classes(self) -> list[list[Label]]:
        return [classes_in(column) for column in self.targets.filter(self.counted)]

    @cached_property
    def first_rows(self) -> Array:
        """The first row of each group."""
        return np.unique(self.group, return_index=True)[1]

    def held_out(self) -> pl.Series:
        """List the groups of each fold, or give nulls if there are no groups."""
        if not self.keys.width:
            return pl.Series([None] * len(self.splits), dtype=pl.List(pl.String))
        keys = self.keys[self.first_rows]
        label = keys.to_series() if keys.width == 1 else keys.to_struct()
        held = (label.gather(np.unique(self.group[split.test])) for split in self.splits)
        return pl.concat([groups.implode() for groups in held])

    def stand_in(self, target: str) -> list[pl.Expr]:
        """Give the column by which a metric can name whichever target is being scored."""
        taken = self.rows if self.targets.width == 1 else self.targets
        return [] if _EACH_TARGET in taken else [pl.col(target).alias(_EACH_TARGET)]

    def metrics_of(self, target: str, exprs: Sequence[pl.Expr]) -> list[pl.Expr]:
        """Pick the metrics that read one target, or that name none of them."""
        chosen = []
        for expr in (each for given in exprs for each in self._by_truth(given)):
            read = set(expr.meta.root_names()) & set(self.targets.columns)
            if len(read) > 1:
                raise InputError(
                    f"one metric reads the targets {listing(sorted(read))}, which are scored one "
                    "by one. Write a metric for each."
                )
            if read <= {target}:
                chosen.append(self._averaged(expr, target))
        if not chosen:
            raise InputError(
                f"no metric reads the target {target!r}. Add one, or score every target with "
                f'{_EACH_TARGET!r} as the truth, as in `.eval.mse("{_EACH_TARGET}")`.'
            )
        return chosen

    def _averaged(self, expr: pl.Expr, target: str) -> pl.Expr:
        """Give `classification_metrics` the average that the whole target needs, for every fold."""
        found = find_metric(expr)
        if found is None or found.call.metric.name != BUNDLES["label"]:
            return expr
        rows = self.rows.with_columns(self.labels).lazy().filter(pl.Series(self.counted))
        rows = rows.with_columns(self.stand_in(target))
        truth, options = inputs_of(found)["truth"], found.call.options
        # Nothing is fitted yet, but a classifier predicts the labels that it was fitted on.
        average = chosen_average(rows, truth, truth=truth, **options)
        if average is None:
            return expr
        call = Call.of(found.call.metric, {**options, "average": average}, found.call.roles)
        return named_as(expr, rebuilt(found._replace(call=call)))

    def _by_truth(self, expr: pl.Expr) -> list[pl.Expr]:
        """Turn a metric whose truth selects several columns into a metric for each."""
        found = find_metric(expr)
        inputs = inputs_of(found) if found else {}
        if not (found and "truth" in inputs and inputs["truth"].meta.has_multiple_outputs()):
            return [expr]
        # The loss of a custom metric is built from the truth, so it has as many columns.
        schema = pl.Schema({**self.rows.schema, PREDICTION: pl.Float64()})
        several = {
            role: expand(schema, inputs[role]) for role in ("truth", "loss") if role in inputs
        }
        each = [
            rebuilt(found, **dict(zip(several, columns, strict=True)))
            for columns in zip(*several.values(), strict=True)
        ]
        return [named_as(expr, metric) for metric in each]


def _check_roles(features: Sequence[str], targets: Sequence[str]) -> None:
    if not features or not targets:
        raise InputError("`features` and `target` must each name at least one column.")
    if leaked := [name for name in targets if name in features]:
        raise InputError(
            f"{leaked[0]!r} is both a target and a feature. Take it out of `features`."
        )
    if taken := {PREDICTION, "fold"} & set(targets):
        raise InputError(f"the result needs the name {taken.pop()!r}. Rename that target.")


def checked_weights(given: pl.Series, name: str, kept: Array) -> pl.Series:
    """Give Float64 weights, which are zero for a null and on the rows that are not kept."""
    return pl.Series(WEIGHT, _reader(given, name, kept).weights("labelled"))


def _reader(values: pl.Series, name: str, kept: Array) -> Rows[Inputs]:
    """Read a column as metrics do, so that bad values are refused before any fitting."""
    columns = {"value": values, "kept": to_series(np.where(kept, 1, np.nan))}
    return Rows(Inputs("value", "kept", weight="value"), columns, {"value": name})
