"""The options that commands share, in groups."""

import csv
import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import wraps
from typing import Annotated, Any, get_args

from typer import Argument, Option

from polars_eval.support.errors import InputError

_MISSING_RULES = ("error", "skip")


def column(description: str) -> Any:
    return Option(metavar="COL", help=description)


def columns(description: str) -> Any:
    return Option(metavar="COL,...", help=description)


def text(metavar: str, description: str) -> Any:
    return Option(metavar=metavar, help=description)


def split(listed: str | None) -> list[str]:
    """Split at commas. A name that holds a comma goes in double quotes."""
    names = next(csv.reader([listed], skipinitialspace=True)) if listed else []
    if listed is not None and not (names and all(names)):
        raise InputError(f"{listed!r} has an empty name. Write names as a,b,c.")
    return names


@dataclass(frozen=True)
class Data:
    """What is scored against what."""

    files: Annotated[
        list[str],
        Argument(metavar="FILE...", help="Parquet, IPC, CSV, NDJSON or xlsx; globs and folders."),
    ]
    truth: Annotated[str, column("The true labels or values.")]
    prediction: Annotated[str, columns("One per model or, with --classes, one per class.")]
    classes: Annotated[str | None, text("A,B,...", "The classes, in the belief's order.")] = None
    reported: Annotated[str | None, column("The label reported beside a belief.")] = None
    abstain: Annotated[str | None, text("LABEL", "The label that abstains.")] = None
    positive: Annotated[str | None, text("LABEL", "The positive class.")] = None
    weight: Annotated[str | None, column("Row weights.")] = None
    at: Annotated[str | None, column("The time of each row.")] = None


@dataclass(frozen=True)
class Scores:
    """Which metrics are computed, and with what options."""

    metric: Annotated[
        list[str] | None, text("NAME", "A metric to compute. Repeat it for several.")
    ] = None
    kind: Annotated[
        str | None, text("NAME", "belief, probability, label or regression, if types mislead.")
    ] = None
    threshold: Annotated[float | None, Option(help="Where a probability turns positive.")] = None
    average: Annotated[str | None, text("NAME", "binary, macro, micro or weighted.")] = None
    bins: Annotated[int | None, Option(help="Bins of a calibration error.")] = None
    min_confidence: Annotated[float | None, Option(help="Abstain below this confidence.")] = None
    n_params: Annotated[int | None, Option(help="The number of fitted parameters.")] = None
    option: Annotated[list[str] | None, text("NAME=VALUE", "Any other option, such as beta=2.")] = (
        None
    )

    def names(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.metric or [] for name in split(each)))

    def given(self) -> dict[str, Any]:
        options = without_none(vars(self) | {"metric": None, "option": None})
        for setting in self.option or []:
            name, equals, value = setting.partition("=")
            if not equals:
                raise InputError(f"--option must be like NAME=VALUE, got {setting!r}.")
            options[name.replace("-", "_")] = from_json(value)
        return options


@dataclass(frozen=True)
class Metrics(Scores):
    """The same for a table, which can have groups and metrics of time."""

    by: Annotated[str | None, columns("Groups. `day` can be the local date of --at.")] = None
    within: Annotated[str | None, columns("What identifies one sequence in time.")] = None
    tolerance: Annotated[str | None, text("TIME", "How far off a transition may be.")] = None
    max_delay: Annotated[str | None, text("TIME", "How late an alert may be.")] = None

    def given(self) -> dict[str, Any]:
        options = super().given() | {"by": None, "within": split(self.within) or None}
        durations = {name: from_json(options.get(name)) for name in ("tolerance", "max_delay")}
        return without_none(options | durations)


@dataclass(frozen=True)
class Resampling:
    """How intervals are made. What is not given keeps the library's default."""

    resamples: Annotated[int | None, Option(help="The number of resamples.")] = None
    confidence: Annotated[float | None, Option(help="The level of intervals, as in 0.95.")] = None
    method: Annotated[str | None, text("NAME", "The kind of interval, such as bca.")] = None
    seed: Annotated[int | None, Option(help="The seed of the draws.")] = None

    def given(self) -> dict[str, Any]:
        return without_none(vars(self))


@dataclass(frozen=True)
class Spelling:
    """How files are written, where that cannot be told from the files."""

    delimiter: Annotated[str | None, text("CHAR", "CSV: what separates fields.")] = None
    quote: Annotated[str | None, text("CHAR", "CSV: what encloses a field, or none.")] = None
    encoding: Annotated[str, text("NAME", "CSV, NDJSON: such as cp1252 or utf-16.")] = "utf-8"
    sheet: Annotated[str | None, text("NAME", "xlsx: the sheet, if not the first.")] = None
    skip_rows: Annotated[int | None, Option(min=0, help="CSV, xlsx: rows above the header.")] = None
    decimal_comma: Annotated[
        bool, Option("--decimal-comma", help="CSV, xlsx: numbers are like 0,5.")
    ] = False
    match_case: Annotated[
        bool, Option("--match-case", help="Take every label exactly as it is spelled.")
    ] = False
    date_format: Annotated[str | None, text("FORMAT", "As in '%d/%m/%Y %H:%M'.")] = None
    time_zone: Annotated[str | None, text("ZONE", "The local zone, as in Europe/Lisbon.")] = None
    nan_is_null: Annotated[bool, Option("--nan-is-null", help="Read NaN as missing.")] = False
    missing: Annotated[
        str | None,
        text(
            "MARK,...",
            "More marks for a missing value, such as -1. In compare and report, the word skip "
            "instead compares arms with nulls or other rows.",
        ),
    ] = None

    def marks(self) -> set[str]:
        """Give the marks for a missing value that the options add, in lower case."""
        return {mark.lower() for mark in split(self.missing)} | (
            {"nan"} if self.nan_is_null else set()
        )

    def without_rule(self) -> tuple["Spelling", str | None]:
        """Take from --missing the word that is a comparison's `missing=`, and is no mark."""
        words = split(self.missing)
        rules = [word for word in words if word in _MISSING_RULES]
        marks = ['"' + word.replace('"', '""') + '"' for word in words if word not in rules]
        return replace(self, missing=",".join(marks) or None), rules[-1] if rules else None


def from_json(text: object) -> object:
    """Read a number, true, false or a list as JSON, and anything else as text."""
    try:
        return json.loads(str(text))
    except json.JSONDecodeError:
        return text


def without_none(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _is_listed(annotation: Any) -> bool:
    return any(str(getattr(each, "metavar", "")).endswith(",...") for each in get_args(annotation))


def _repeatable(parameter: inspect.Parameter) -> inspect.Parameter:
    """Let a list also be given piece by piece, where Typer would keep only the last."""
    return parameter.replace(annotation=Annotated[list[str], get_args(parameter.annotation)[1]])


def grouped_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter as options, and gather them again."""
    groups: dict[str, type] = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        group = parameter.annotation
        if isinstance(group, type) and is_dataclass(group):
            groups[name] = group
            flat.extend(inspect.signature(group).parameters.values())
        else:
            flat.append(parameter)

    lists = [each.name for each in flat if _is_listed(each.annotation)]
    flat = [_repeatable(each) if each.name in lists else each for each in flat]

    @wraps(command)
    def run(**options: Any) -> None:
        options |= {name: ",".join(options[name]) if options[name] else None for name in lists}
        gathered = {
            name: group(**{field.name: options.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        command(**gathered, **options)

    keywords = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in flat]
    vars(run)["__signature__"] = inspect.Signature(keywords)
    run.__annotations__ = {each.name: each.annotation for each in flat}
    return run
