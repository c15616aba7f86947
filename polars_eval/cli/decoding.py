"""Turn a file's bytes into text, in the encoding that the user names."""

import gzip
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from polars_eval.support.errors import InputError

ENCODING_FIX = "Name its encoding, as in --encoding cp1252 or --encoding utf-16."


def is_utf8(encoding: str) -> bool:
    return encoding.lower() in ("utf-8", "utf8")


@contextmanager
def decoded(path: str, encoding: str) -> Iterator[IO[str]]:
    opener = gzip.open if path.lower().endswith(".gz") else open
    codec = "utf-8-sig" if is_utf8(encoding) else encoding  # This one drops a byte-order mark.
    try:
        with opener(path, "rt", encoding=codec) as text:
            yield text
    except (UnicodeError, LookupError, EOFError, gzip.BadGzipFile) as error:
        raise InputError(f"cannot read {path!r} as {encoding}: {error}. {ENCODING_FIX}") from error


@contextmanager
def as_utf8(path: str, encoding: str) -> Iterator[str]:
    """Give the path of the file, or of a temporary copy if it is in another encoding."""
    if is_utf8(encoding):
        yield path
        return
    with TemporaryDirectory() as folder:
        copy = Path(folder, "copy.csv")
        with decoded(path, encoding) as text, copy.open("w", encoding="utf-8") as target:
            shutil.copyfileobj(text, target)
        yield str(copy)
