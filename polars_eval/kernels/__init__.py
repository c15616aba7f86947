"""Numba loops: arrays in, arrays out, no Polars.

Importing Numba takes longer than importing Polars, so each module loads on first use. Write
`kernels.tallies.add_totals(...)`, never `from polars_eval.kernels.tallies import ...`.
"""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from polars_eval.kernels import beliefs as beliefs
    from polars_eval.kernels import codes as codes
    from polars_eval.kernels import curves as curves
    from polars_eval.kernels import folds as folds
    from polars_eval.kernels import labelling as labelling
    from polars_eval.kernels import least_squares as least_squares
    from polars_eval.kernels import matching as matching
    from polars_eval.kernels import ranking as ranking
    from polars_eval.kernels import resampling as resampling
    from polars_eval.kernels import selection as selection
    from polars_eval.kernels import sequences as sequences
    from polars_eval.kernels import sorting as sorting
    from polars_eval.kernels import tallies as tallies
else:

    def __getattr__(name: str) -> ModuleType:
        if find_spec(f"{__name__}.{name}") is None:
            raise AttributeError(name)
        return import_module(f"{__name__}.{name}")
