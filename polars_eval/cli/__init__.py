"""The `polars-eval` command. It reads files, calls the library and shows the result."""

import sys
from io import TextIOWrapper

from polars_eval.support.errors import import_extra

BAD_INPUT = 2


def main() -> None:
    """Run the command, or name the extra that it needs."""
    try:
        import_extra("typer", "cli")
    except ModuleNotFoundError as error:
        print(error, file=sys.stderr)
        sys.exit(BAD_INPUT)
    from polars_eval.cli.commands import app

    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every console has every letter.
    app(prog_name="polars-eval")
