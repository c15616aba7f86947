"""The error for bad input, and the wording that messages share."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from itertools import islice
from types import ModuleType, TracebackType

from polars_eval.support.other_names import OTHER_NAMES


class InputError(ValueError):
    """Data or an option that cannot be scored. The message names the fix."""

    # Polars rebuilds an exception from its message alone, so the constructor stays plain.
    __module__ = "polars_eval"


class Blame:
    """A context that puts a metric's name before the message of any `InputError`."""

    def __init__(self, metric: str) -> None:
        self.metric = metric

    def __enter__(self) -> None:
        return None

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        if isinstance(error, InputError):
            error.args = (f"{self.metric}: {error}",)


def listing(values: Iterable[object], most: int = 30) -> str:
    """Write values as a Python list, cut short if there are many."""
    shown = [repr(value) for value in islice(values, most + 1)]
    return "[" + ", ".join(shown if len(shown) <= most else [*shown[:most], "..."]) + "]"


def suggest(name: object, known: Iterable[object]) -> str:
    """Offer the known names nearest to a mistyped one or, failing that, all of them."""
    names = {str(each).casefold(): each for each in known}
    typed = str(name).casefold()
    nearest = [e for e in names if typed in OTHER_NAMES.get(e, ())]
    nearest = (
        nearest or [e for e in names if typed.startswith(f"{e}_") or e.endswith(f"_{typed}")][:3]
    )
    nearest = nearest or get_close_matches(typed, names)
    if nearest:
        return f"Did you mean {' or '.join(repr(names[each]) for each in nearest)}?"
    return f"Choose from {listing(names.values())}."


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the command that installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        message = f'This needs {module}. Install it with: pip install "polars-eval[{extra}]"'
        raise ModuleNotFoundError(message, name=error.name) from error
