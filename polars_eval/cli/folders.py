"""The columns that Hive folders, such as `household=007/`, give to the files in them."""

from collections.abc import Collection, Iterable
from pathlib import PurePath
from urllib.parse import unquote

import polars as pl

from polars_eval.cli.cells import are_plain_integers
from polars_eval.support.errors import InputError

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def folder_values(path: str) -> dict[str, str | None]:
    """Give the keys and values in the names of a file's folders."""
    parts = (part.partition("=") for part in PurePath(path).parent.parts)
    return {
        key: None if value == _HIVE_NULL else unquote(value)
        for key, equals, value in parts
        if equals and key
    }


def hive_schema(paths: Iterable[str]) -> dict[str, pl.DataType]:
    """Type the keys in folders' names. Left to itself, Polars reads `home=007` as `home=7`."""
    values: dict[str, set[str | None]] = {}
    for path in paths:
        for key, value in folder_values(path).items():
            values.setdefault(key, set()).add(value)
    texts = [pl.Series(key, list(seen), pl.String) for key, seen in values.items()]
    return {each.name: pl.Int64() if are_plain_integers(each) else pl.String() for each in texts}


def require_own_columns(paths: list[str], used: Collection[str]) -> None:
    """Refuse Parquet files in which a cluster's Hive scan would replace a column that is used."""
    types = hive_schema(paths)
    if not types.keys() & set(used) or "://" in paths[0]:
        return
    first = pl.scan_parquet(paths[0], glob=False, hive_partitioning=False)
    own, values = first.collect_schema(), folder_values(paths[0])
    if types.keys() <= own.keys():  # The folders add nothing, so their names are not read.
        return
    for name in values.keys() & own.keys() & set(used):
        named = pl.lit(values[name], pl.String).cast(own[name], strict=False)
        if first.select(pl.col(name).ne_missing(named).any()).collect().item():
            raise InputError(
                f"{paths[0]!r} has a column {name!r} and a folder of that name, which a cluster "
                "would read in its place. Rename the folder, or leave out --scheduler."
            )
