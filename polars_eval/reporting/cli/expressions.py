"""From the names and options of metrics to their expressions."""

import json
from inspect import Parameter, signature
from typing import Any

import polars as pl

from polars_eval.core.declare import FUNCTIONS
from polars_eval.core.errors import InputError, suggest
from polars_eval.reporting.bundles import default_bundle
from polars_eval.reporting.cli.dataset import Dataset
from polars_eval.reporting.cli.options import Metrics, split, without_none


def expressions(dataset: Dataset, metrics: Metrics) -> list[pl.Expr]:
    """Give each metric the options that it takes. An option that none takes is an error."""
    prediction, truth = dataset.prediction(), dataset.data.truth
    options = dataset.options() | _options(metrics)
    names = list(dict.fromkeys(name for each in metrics.metric or [] for name in split(each)))
    if not names:
        options.pop("at", None)
        return [default_bundle(dataset.frame, prediction, truth=truth, **options)]
    chosen = {name: _arguments(name, {"truth": truth, **options}) for name in names}
    for option in sorted(options.keys() - {"at"}):
        lacking = [name for name in names if option not in chosen[name]]
        if lacking == names or (lacking and option == "weight"):
            raise InputError(f"`{option}=` does not apply to {', '.join(lacking)}. Leave it out.")
    return [FUNCTIONS[name](prediction, **arguments) for name, arguments in chosen.items()]


def _options(metrics: Metrics) -> dict[str, Any]:
    options = without_none(vars(metrics) | {"within": split(metrics.within) or None})
    for name in ("metric", "by", "option"):
        options.pop(name, None)
    for name in options.keys() & {"tolerance", "max_delay"}:
        options[name] = _value(options[name])
    for setting in metrics.option or []:
        name, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--option must be like NAME=VALUE, got {setting!r}.")
        options[name.replace("-", "_")] = _value(value)
    return options


def _value(text: str) -> object:
    """Read a number, true, false or a list as JSON, and anything else as text."""
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        return text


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
