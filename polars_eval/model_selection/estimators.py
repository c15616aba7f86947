"""Fit and query any object with `fit` and `predict`. scikit-learn is never imported."""

import sys
from collections.abc import Sequence
from copy import deepcopy
from inspect import Parameter, signature
from typing import Any, Protocol, TypeAlias

import numpy as np
import polars as pl

from polars_eval.support.errors import InputError
from polars_eval.support.types import Array, Label

PREDICTED = "<predicted>"
"""The column of what `predict` gave."""
PROBABILITIES = "<predict_proba>"
DECISIONS = "<decision_function>"
"""The columns of what the methods of these names gave, as Structs with a field per class."""

Features: TypeAlias = Array | pl.DataFrame


class Estimator(Protocol):
    """A model in the manner of scikit-learn."""

    def fit(self, features: Any, target: Any, /) -> Any: ...
    def predict(self, features: Any, /) -> Any: ...


def require_estimator(model: object, *methods: str) -> None:
    if isinstance(model, type):
        raise InputError(f"the model is a class. Pass an instance, as in `{model.__name__}()`.")
    for method in methods:
        if not callable(getattr(model, method, None)):
            raise InputError(f"a model needs a `{method}` method, and {model!r:.60} has none.")


def is_classifier(model: object, predicts: pl.DataType) -> bool:
    """Say whether `predict` gives labels, which must not be mistaken for probabilities."""
    return hasattr(model, "classes_") or not (predicts.is_float() or predicts.is_nested())


def fresh(model: Any) -> Any:
    """Copy a model. One from scikit-learn forgets any earlier fit."""
    return model.__sklearn_clone__() if hasattr(model, "__sklearn_clone__") else deepcopy(model)


def as_features(columns: pl.DataFrame, model: Any, as_frame: bool | None) -> Features:
    """Give a Float64 matrix with NaN for null, unless the model needs names or other types."""
    if as_frame is None:
        as_frame = _picks_columns(model) or not all(map(_is_number, columns.dtypes))
    if as_frame:
        return columns
    return np.column_stack([_to_numpy(column) for column in columns])


def _picks_columns(model: Any) -> bool:
    parameters = model.get_params() if hasattr(model, "get_params") else {}
    return any(name.rpartition("__")[2] == "transformers" for name in parameters)


def _is_number(dtype: Any) -> bool:
    inner = dtype.inner if isinstance(dtype, pl.Array) else dtype
    return bool(inner.is_numeric() or inner == pl.Boolean)


def _to_numpy(column: pl.Series) -> Array:
    if isinstance(column.dtype, pl.Array):
        return column.cast(pl.Array(pl.Float64, column.dtype.size)).to_numpy()
    return (column.cast(pl.Float64) if _is_number(column.dtype) else column).to_numpy()


def as_target(columns: pl.DataFrame) -> Array:
    """Give a vector for one target and a matrix for several, which the model may write to."""
    plain = columns.cast({pl.selectors.decimal(): pl.Float64})
    return (plain.to_series() if plain.width == 1 else plain).to_numpy(writable=True)


def weight_keyword(model: Any) -> str:
    """Name the argument of `fit` that takes weights to the model, or to a pipeline's last step."""
    sklearn = sys.modules.get("sklearn")
    if sklearn and sklearn.get_config().get("enable_metadata_routing"):
        return "sample_weight"
    parameters = signature(model.fit).parameters
    if "sample_weight" in parameters:
        return "sample_weight"
    if not any(each.kind is Parameter.VAR_KEYWORD for each in parameters.values()):
        raise InputError(
            f"`{type(model).__name__}.fit` takes no `sample_weight`, so it would ignore `weight`. "
            "To weight the scores alone, pass `weight=` to each metric instead."
        )
    if isinstance(getattr(model, "steps", None), list):
        name, last = model.steps[-1]
        return f"{name}__{weight_keyword(last)}"
    wrapped = [getattr(model, name, None) for name in ("estimator", "regressor")]
    inner = next((each for each in wrapped if hasattr(each, "fit")), None)
    return "sample_weight" if inner is None else weight_keyword(inner)


def field_name(label: Label) -> str:
    return label if isinstance(label, str) else str(int(label))


def classes_in(column: pl.Series) -> list[Label]:
    """List a column's labels as NumPy sorts them, which is the order of `predict_proba`."""
    return sorted(column.drop_nulls().unique().to_list())


def _in_order(labels: Sequence[Label], dtype: pl.DataType) -> list[Label]:
    """Sort labels as a column of this type would, since ordinal metrics read their order."""
    scale = dtype.categories if isinstance(dtype, pl.Enum) else ()
    places = {label: place for place, label in enumerate(scale)}
    return sorted(labels, key=lambda each: (places.get(each, -1), isinstance(each, str), each))


def predict(model: Any, features: Features, targets: int) -> list[pl.Series]:
    """Give what `predict` says for each target."""
    values = np.asarray(model.predict(features))
    shape = (len(features), targets)
    if values.shape != shape and (targets > 1 or values.shape != shape[:1]):
        raise InputError(
            f"`{type(model).__name__}.predict` gave shape {values.shape} for {shape[0]:,} rows. "
            f"It must give one value per row for each of the {targets} target columns."
        )
    columns = values.reshape(shape).T
    return [pl.Series(PREDICTED, c.tolist() if c.dtype == object else c) for c in columns]


def predict_classes(
    model: Any, features: Features, fitted_on: pl.DataFrame, classes: Sequence[Sequence[Label]]
) -> list[pl.Series]:
    """Give a Struct of probabilities, or else of decision values, for each target.

    It has a field for each of the target's `classes`, even those that the model never saw.
    """
    name = PROBABILITIES if hasattr(model, "predict_proba") else DECISIONS
    values = getattr(model, name[1:-1])(features)
    seen = getattr(model, "classes_", None)
    if fitted_on.width == 1:
        values, seen = [values], None if seen is None else [seen]
    elif not isinstance(values, list):  # One column for each of several yes-or-no targets.
        values, seen = np.asarray(values).T, [[0, 1]] * fitted_on.width
    seen = map(classes_in, fitted_on) if seen is None else seen
    seen = [np.asarray(own).tolist() for own in seen]
    return [
        _by_class(name, np.asarray(matrix, np.float64), own, _in_order([*wanted, *own], dtype))
        for matrix, own, wanted, dtype in zip(values, seen, classes, fitted_on.dtypes, strict=True)
    ]


def _by_class(name: str, matrix: Array, seen: list[Label], classes: Sequence[Label]) -> pl.Series:
    if matrix.ndim == 1:
        matrix = np.column_stack([1 - matrix if name == PROBABILITIES else -matrix, matrix])
    if matrix.shape[1] != len(seen):
        raise InputError(
            f"`{name[1:-1]}` gave {matrix.shape[1]} columns for {len(seen)} classes. "
            "Give the model a `classes_` attribute that names the class of each column."
        )
    never = np.full(len(matrix), 0.0 if name == PROBABILITIES else -np.inf)
    fields = dict.fromkeys(map(field_name, classes), never)
    fields.update(zip(map(field_name, seen), matrix.T, strict=True))
    return pl.DataFrame(fields).to_struct(name)
