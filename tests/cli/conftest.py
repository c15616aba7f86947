import shlex

import polars as pl
import pytest
from typer.testing import CliRunner

import polars_eval as pe
from polars_eval.cli.commands import app


class Command:
    """Runs `polars-eval` in this process, in an empty folder."""

    def run(self, line, status=0):
        result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def frame(self, line):
        self.run(f"{line} --output result.parquet")
        return pl.read_parquet("result.parquet")

    def error(self, line):
        result = self.run(line, status=2)
        assert result.stdout == ""
        return result.stderr


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command()


@pytest.fixture
def steps(command):  # noqa: ARG001
    """Simulated steps over a clock change, saved as steps.parquet."""
    frame = pe.datasets.households(4, days=11, step="2h", time_zone="Europe/Lisbon")
    frame.write_parquet("steps.parquet")
    return frame
