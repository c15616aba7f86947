"""Fit and query any object with `fit` and `predict`. scikit-learn is never imported."""

from collections.abc import Sequence
from copy import deepcopy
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


def require_estimator(model: object, *methods: str, fitted: bool = True) -> None:
    if isinstance(model, type):
        raise InputError(f"the model is a class. Pass an instance, as in `{model.__name__}()`.")
    for method in methods:
        # A stacking model hides `predict` until it is fitted, though its class has the method.
        owners = [model] if fitted else [model, type(model)]
        if not any(callable(getattr(owner, method, None)) for owner in owners):
            raise InputError(f"a model needs a `{method}` method, and {model!r:.60} has none.")


def is_classifier(model: object, predicts: pl.DataType) -> bool:
    """Say whether `predict` gives labels, which must not be mistaken for probabilities."""
    return hasattr(model, "classes_") or not (predicts.is_float() or predicts.is_nested())


def as_labels(column: pl.Series) -> pl.Series:
    """Cast whole floats to integers, since metrics read a float as a probability."""
    if not (column.dtype.is_float() or column.dtype.is_decimal()):
        return column
    whole = column.cast(pl.Int64, strict=False)
    return whole if whole.cast(column.dtype).eq_missing(column).all() else column


def _declares_classes(model: object) -> bool:
    marked = getattr(model, "_estimator_type", None) == "classifier"
    return marked or any(hasattr(model, name) for name in ("classes_", "predict_proba"))


def fresh(model: Any) -> Any:
    """Copy a model. One from scikit-learn forgets any earlier fit."""
    return model.__sklearn_clone__() if hasattr(model, "__sklearn_clone__") else deepcopy(model)


def as_features(columns: pl.DataFrame, model: Any, as_frame: bool | None) -> Features:
    """Give a Float64 matrix with NaN for null, unless the model needs names or other types."""
    if not as_frame and _reads_documents(model):
        return _documents(columns)
    if as_frame is None:
        as_frame = _picks_columns(model) or not all(map(_is_number, columns.dtypes))
    if as_frame:
        return columns
    return np.column_stack([_to_numpy(column) for column in columns])


def _reads_documents(model: Any) -> bool:
    """Say whether `X` goes straight to a text vectoriser, which takes a vector of strings."""
    if hasattr(model, "build_analyzer"):
        return True
    for name in ("steps", "transformer_list", "estimators"):
        if isinstance(parts := getattr(model, name, None), list):
            used = [
                part[1] for part in parts if isinstance(part, tuple) and hasattr(part[1], "fit")
            ]
            return bool(used) and _reads_documents(used[0])
    inner = getattr(model, "estimator", getattr(model, "regressor", None))
    return inner is not None and _reads_documents(inner)


def _documents(columns: pl.DataFrame) -> Array:
    if columns.width != 1:
        raise InputError(
            f"the model's text vectoriser takes one column, got {columns.width}. "
            "Name one in `features`, or put the vectoriser in a `ColumnTransformer`."
        )
    if (text := columns.to_series()).has_nulls():
        raise InputError(
            f"column {text.name!r} holds null, which a text vectoriser cannot read. "
            'Fill it with `.fill_null("")`.'
        )
    return np.fromiter(text.to_list(), object, len(text))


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
    # A sparse matrix has no length.
    shape = (features.shape[0] if hasattr(features, "shape") else len(features), targets)
    if values.shape != shape and (targets > 1 or values.shape != shape[:1]):
        raise InputError(
            f"`{type(model).__name__}.predict` gave shape {values.shape} for {shape[0]:,} rows. "
            f"It must give one value per row for each of the {targets} target columns."
        )
    columns = [as_series(PREDICTED, column) for column in values.reshape(shape).T]
    return list(map(as_labels, columns)) if _declares_classes(model) else columns


def as_series(name: str, values: Array) -> pl.Series:
    return pl.Series(name, values.tolist() if values.dtype == object else values)


def predict_classes(
    model: Any, features: Features, fitted_on: pl.DataFrame, classes: Sequence[Sequence[Label]]
) -> list[pl.Series]:
    """Give a Struct of probabilities, or else of decision values, for each target.

    It has a field for each of the target's `classes`, even those that the model never saw.
    """
    name = PROBABILITIES if hasattr(model, "predict_proba") else DECISIONS
    if name == DECISIONS:
        _refuse_pairwise_decisions(model)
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


def _refuse_pairwise_decisions(model: Any) -> None:
    """Three classes make three pairs, so the shape alone cannot tell pairs from classes."""
    part = model
    while part is not None and getattr(part, "decision_function_shape", None) != "ovo":
        part = _deciding_part(part)
    if part is not None and len(getattr(model, "classes_", ())) > 2:
        raise InputError(
            'with `decision_function_shape="ovo"`, the model scores pairs of classes, not classes. '
            'Give it `decision_function_shape="ovr"`, which predicts the same labels.'
        )


def _deciding_part(model: Any) -> Any:
    """Give the model to which a pipeline, a search or an ensemble hands `decision_function`."""
    if isinstance(getattr(model, "steps", None), list):
        return model.steps[-1][1]
    names = ("best_estimator_", "final_estimator_", "estimator_")
    return next((getattr(model, name) for name in names if hasattr(model, name)), None)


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
