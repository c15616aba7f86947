"""From the names and options of metrics to their expressions."""

from inspect import Parameter, signature
from typing import Any

import polars as pl

from polars_eval.cli.dataset import Dataset
from polars_eval.cli.failures import in_command_words
from polars_eval.cli.options import Metrics
from polars_eval.cli.terminal import note
from polars_eval.expressions.declare import FUNCTIONS
from polars_eval.scoring import kinds
from polars_eval.support.errors import InputError, suggest


def expressions(dataset: Dataset, metrics: Metrics) -> list[pl.Expr]:
    """Give each metric the options that it takes. An option that none takes is an error."""
    prediction, truth = dataset.prediction(), dataset.data.truth
    options = dataset.options() | metrics.given()
    names = metrics.names()
    if not names:
        options.pop("at", None)
        return [_default_bundle(dataset, options)]
    if options.get("kind") == "label":
        del options["kind"]  # It has done its work, by making integers of whole floats.
    chosen = {name: _arguments(name, {"truth": truth, **options}) for name in names}
    for option in sorted(options.keys() - {"at"}):
        lacking = [name for name in names if option not in chosen[name]]
        if lacking == names or (lacking and option == "weight"):
            raise InputError(f"`{option}=` does not apply to {', '.join(lacking)}. Leave it out.")
    if (bundle := kinds.BUNDLES["label"]) in chosen:
        chosen[bundle] |= _average(dataset, options)
    return [FUNCTIONS[name](prediction, **arguments) for name, arguments in chosen.items()]


def _default_bundle(dataset: Dataset, options: dict[str, Any]) -> pl.Expr:
    """Give the bundle that fits the prediction, and say what was chosen for the user."""
    frame, prediction, truth = dataset.frame, dataset.prediction(), dataset.data.truth
    if "kind" not in options:
        guess = kinds.guess_kind(frame, prediction, truth=truth, **options)
        options = options | {"kind": guess.unless_close()}
        if not guess.is_certain:
            note(in_command_words(kinds.kind_note(guess.kind)))
    if options["kind"] == "label":
        options = options | _average(dataset, options)
    return kinds.default_bundle(frame, prediction, truth=truth, **options)


def _average(dataset: Dataset, options: dict[str, Any]) -> dict[str, str]:
    """Give the option that `classification_metrics` needs for these rows, if any, and say so."""
    frame, prediction, truth = dataset.frame, dataset.prediction(), dataset.data.truth
    average = kinds.chosen_average(frame, prediction, truth=truth, **options)
    if average is None:
        return {}
    note(in_command_words(kinds.average_note()))
    return {"average": average}


def _arguments(metric: str, options: dict[str, Any]) -> dict[str, Any]:
    if metric not in FUNCTIONS:
        raise InputError(f"there is no metric {metric!r}. {suggest(metric, sorted(FUNCTIONS))}")
    parameters = dict(list(signature(FUNCTIONS[metric]).parameters.items())[1:])
    if "changed" in parameters:
        options = {"changed": options["truth"], **options}
    for name, parameter in parameters.items():
        if parameter.default is Parameter.empty and name not in options:
            raise InputError(f"{metric} needs `{name}=`.")
    return {name: value for name, value in options.items() if name in parameters}
