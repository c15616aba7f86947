"""Read the column of times, and derive local days from it."""

import polars as pl

from polars_eval.cli.options import Spelling
from polars_eval.cli.terminal import note
from polars_eval.support.errors import InputError

_OFFSET = r"(:\d\d(?:\.\d+)?) ?(Z|[-+]\d\d(?::?\d\d)?)$"
_NUMBER = r"^-?\d+(\.\d+)?$"
_FEW = 100_000
_CLOCKS = ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M")


def parse(frame: pl.LazyFrame, name: str, spelling: Spelling) -> tuple[pl.Expr, pl.Expr | None]:
    """Give expressions for the times and their local dates. Plain numbers have no dates."""
    at, dtype, zone = pl.col(name), frame.collect_schema()[name], spelling.time_zone
    written = None
    if dtype == pl.String or (spelling.date_format and dtype.is_integer()):
        at, written = _once_per_value(frame, name, spelling)
        dtype = frame.select(at).collect_schema()[name]
    if not isinstance(dtype, pl.Datetime):
        return at, at if dtype == pl.Date else None
    if zone is not None and dtype.time_zone:
        return at.dt.convert_time_zone(zone), at.dt.convert_time_zone(zone).dt.date()
    if zone is not None:
        pl.Series(dtype=pl.Datetime).dt.replace_time_zone(zone)  # Refuses an unknown zone.
        # The clock shows the date, even in the autumn hour that names two instants.
        return at.dt.replace_time_zone(zone), at.dt.date()
    return at, (at if written is None else written).dt.date()


def _once_per_value(
    frame: pl.LazyFrame, name: str, spelling: Spelling
) -> tuple[pl.Expr, pl.Expr | None]:
    """Parse each distinct text once where they are few, as when units share a clock."""
    values = frame.select(name).unique(maintain_order=True).head(_FEW).collect(engine="streaming")
    if values.height == _FEW:
        return _from_text(frame, name, spelling)

    def looked_up(parsed: pl.Expr) -> pl.Expr:
        times = values.select(parsed).to_series()
        return pl.col(name).replace_strict(values[name], times, return_dtype=times.dtype)

    at, written = _from_text(values.lazy(), name, spelling)
    return looked_up(at), None if written is None else looked_up(written)


def _from_text(
    frame: pl.LazyFrame, name: str, spelling: Spelling
) -> tuple[pl.Expr, pl.Expr | None]:
    """Give the times and, if they carry offsets, what the clock showed."""
    text = pl.col(name).cast(pl.String)
    facts = frame.select(
        numbers=text.str.contains(_NUMBER).all(),
        clock=text.str.contains(":").any(),
        offset=text.str.contains(_OFFSET).any(),
        utc=text.str.extract(_OFFSET, 2).str.contains(r"^(Z|.[0:]+)$").all(),
    )
    are_numbers, has_clock, has_offset, is_utc = facts.collect(engine="streaming").row(0)
    # The year comes first or the user says what does: 01/02/2024 is never guessed.
    iso = text.str.replace(r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)", "$1-$2-$3").str.replace("T", " ")
    iso = pl.when(iso.str.contains(r"^\d{4}-")).then(iso)
    written = None
    if spelling.date_format:
        at = _with_format(text, spelling.date_format, has_clock)
    elif are_numbers:
        at = text.cast(pl.Float64)
    elif has_offset:
        at = _first_that_fits(iso, [f"{clock}%#z" for clock in _CLOCKS])
        written = _first_that_fits(iso.str.replace(_OFFSET, "$1"), list(_CLOCKS))
    elif has_clock:
        at = _first_that_fits(iso, [*_CLOCKS, "%Y-%m-%d"])
    else:
        at = iso.str.to_date("%Y-%m-%d", strict=False)
    _require_all(frame, name, at, spelling)
    if has_offset and not is_utc and spelling.time_zone is None:
        note(f"a report shows the times in {name!r} in UTC, unless you pass --time-zone.")
    return at.alias(name), written


def _with_format(text: pl.Expr, date_format: str, has_clock: bool) -> pl.Expr:
    is_time = has_clock or any(code in date_format for code in ("%H", "%I", "%s"))
    at = (text.str.to_datetime if is_time else text.str.to_date)(date_format, strict=False)
    return pl.when(at.dt.year() >= 100).then(at)  # %Y would take 24 for the year 24.


def _first_that_fits(text: pl.Expr, formats: list[str]) -> pl.Expr:
    return pl.coalesce(text.str.to_datetime(each, time_unit="us", strict=False) for each in formats)


def _require_all(frame: pl.LazyFrame, name: str, at: pl.Expr, spelling: Spelling) -> None:
    unread = frame.select(name).filter(at.is_null() & pl.col(name).is_not_null()).head(1)
    for value in unread.collect(engine="streaming").to_series():
        expected = spelling.date_format or "2024-01-31 or 2024-01-31 18:30:00, all spelled alike"
        raise InputError(
            f"column {name!r} holds {value!r}, which is not like {expected}. Say how times are "
            "written, as in --date-format '%d/%m/%Y' or --date-format '%m/%d/%Y %H:%M'."
        )
