"""Evaluation metrics, honest intervals and model comparison for Polars."""

import pkgutil
import warnings
from importlib import import_module
from typing import Any

from polars_eval import metrics
from polars_eval.core.catalogue import catalogue as catalogue
from polars_eval.core.declare import FUNCTIONS
from polars_eval.core.errors import InputError as InputError

for _module in pkgutil.iter_modules(metrics.__path__):
    try:
        import_module(f"polars_eval.metrics.{_module.name}")
    except Exception as _error:
        warnings.warn(f"metrics.{_module.name} does not import: {_error!r}", stacklevel=1)
globals().update(FUNCTIONS)
import_module("polars_eval.namespaces")

_HOMES = {
    "belief": "metrics.beliefs",
    "define_metric": "metrics.custom",
    "score": "evaluation.scoring",
    "bootstrap": "evaluation.bootstrapping",
    "compare": "evaluation.comparing",
    "paired_difference": "evaluation.paired",
    "match_events": "evaluation.events",
    "summarise_events": "evaluation.events",
    "label_from_intervals": "evaluation.intervals",
    "with_folds": "evaluation.folds",
    "cross_validate": "evaluation.cross_validation",
    "compare_models": "evaluation.model_comparison",
    "table": "reporting.tables",
    "report": "reporting.report",
}
_MODULES = {"datasets": "datasets", "plot": "reporting.plot", "distributed": "distributed"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"polars_eval.{_HOMES[name]}"), name)
    if name in _MODULES:
        return import_module(f"polars_eval.{_MODULES[name]}")
    raise AttributeError(name)
