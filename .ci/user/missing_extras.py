"""With no extras installed, each feature that needs one names the command that installs it."""

import subprocess
import sys
from pathlib import Path

import polars as pl

import polars_eval as pe

rows = pl.DataFrame({"home": [1, 1, 2, 2], "y": [0, 1, 0, 1], "p": [0.2, 0.7, 0.6, 0.9]})
rows.write_parquet("rows.parquet")
FEATURES = [
    ("report", lambda: pe.table(rows)),
    ("report", lambda: pe.plot.roc_curve(rows, "p", truth="y")),
    ("report", lambda: pe.report(rows, truth="y", prediction="p", unit="home").save("r.html")),
    ("distributed", lambda: pe.distributed.scan_parquet("rows.parquet", client=None)),
]

for extra, feature in FEATURES:
    message = "no error"
    try:
        feature()
    except ModuleNotFoundError as error:
        message = str(error)
    assert f'pip install "polars-eval[{extra}]"' in message, (extra, message)

program = Path(sys.executable).with_name("polars-eval")
command = subprocess.run([program, "--help"], capture_output=True, text=True, check=False)
assert command.returncode == 2, command
assert 'pip install "polars-eval[cli]"' in command.stderr, command
assert "Traceback" not in command.stderr, command
