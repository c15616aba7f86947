"""From the names and options of metrics to their expressions."""

from inspect import Parameter, signature
from typing import Any

import polars as pl

from polars_eval.cli.dataset import Dataset
from polars_eval.cli.options import Metrics
from polars_eval.expressions.declare import FUNCTIONS
from polars_eval.scoring.kinds import default_bundle
from polars_eval.support.errors import InputError, suggest


def expressions(dataset: Dataset, metrics: Metrics) -> list[pl.Expr]:
    """Give each metric the options that it takes. An option that none takes is an error."""
    prediction, truth = dataset.prediction(), dataset.data.truth
    options = dataset.options() | metrics.given()
    names = metrics.names()
    if not names:
        options.pop("at", None)
        return [default_bundle(dataset.frame, prediction, truth=truth, **options)]
    chosen = {name: _arguments(name, {"truth": truth, **options}) for name in names}
    for option in sorted(options.keys() - {"at"}):
        lacking = [name for name in names if option not in chosen[name]]
        if lacking == names or (lacking and option == "weight"):
            raise InputError(f"`{option}=` does not apply to {', '.join(lacking)}. Leave it out.")
    return [FUNCTIONS[name](prediction, **arguments) for name, arguments in chosen.items()]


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
