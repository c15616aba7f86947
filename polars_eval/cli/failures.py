"""Turn what users can mend into a message and an exit status, with no traceback."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields

import polars as pl

from polars_eval.cli import BAD_INPUT
from polars_eval.cli.options import Data, Metrics, Resampling
from polars_eval.cli.terminal import note
from polars_eval.support.errors import InputError

_OPTIONS = {
    *(field.name for group in (Data, Metrics, Resampling) for field in fields(group)),
    *("unit", "arm", "reference", "summary", "strata", "missing", "every"),
}
_CLOCK = "Write times with their offsets, as in 02:30+01:00, or leave out --time-zone."


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # As after `| head`. Typer ends quietly.
    except (InputError, pl.exceptions.PolarsError, OSError, ModuleNotFoundError) as error:
        cause = re.split(r"\n+(?:Resolved plan|This error occurred)", str(error))[0]
        note(in_command_words(cause), heading="Error")
        raise SystemExit(BAD_INPUT) from error


def in_command_words(message: str) -> str:
    """Name a fix as an option of the command, where the library names it as Python."""

    def option(match: re.Match[str]) -> str:
        name, equals, value = match.groups()
        if name in _OPTIONS:
            plain = re.sub(r"""[\['"\]]|(?<=,) """, "", value)
            return f"--{name.replace('_', '-')} {plain}".strip()
        unquoted = value.strip('"') or "VALUE"
        return f"--option {name}={unquoted}" if equals else match[0]

    message = message.replace("convert it with `.fill_nan(None)`", "pass --nan-is-null")
    message = message.replace("Cast it to an integer if it holds", "Pass --kind label if it holds")
    message = re.sub(
        r"(?:Please|You may be able to) use `(?:ambiguous|non_exis).*", _CLOCK, message
    )
    message = re.sub(r"that key, as in `by=pl\.col.*`", "that column in the file", message)
    return re.sub(r"`([a-z_]+)(=?)((?<==)[^`]*|)`", option, message)
