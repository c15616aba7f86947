"""Every metric through every interface and layout of keys, where a slow corner would hide."""

import json
import re
from functools import cache

from typer.testing import CliRunner

from benchmarks import data
from benchmarks.harness import Contender, best_times
from benchmarks.settings import Setting, class_names, frame_of, query, usual_kind
from polars_eval.cli.commands import app
from tests.catalogue_cases import CASES, COLUMNS

SETTINGS = {
    "`group_by`": Setting(),
    "`select`": Setting(interface="select"),
    "`over`": Setting(interface="over"),
    "`score`": Setting(interface="score"),
    "Command": Setting(interface="command"),
    "Shuffled": Setting(shuffled=True),
    "Groups of 4": Setting(groups=250_000),
    "`bootstrap`": Setting(groups=100, interface="bootstrap"),
    "`compare`": Setting(groups=100, interface="compare"),
}


@cache
def _file(setting):
    path = data.folder() / "sweep.parquet"
    frame_of(setting).write_parquet(path)
    return str(path)


def _command(case, setting, arguments):
    """Score a Parquet file in this process, so that starting Python is left out."""
    (_, prediction), *others = arguments.items()
    line = ["score", _file(setting), "--by", "home", "--metric", case.name]
    line += ["--prediction", prediction, "--truth", COLUMNS[case.kind][1]]
    line += ["--output", str(data.folder() / "scores.parquet")]
    for name, value in others:
        if name not in ("truth", "changed"):
            line += ["--option", f"{name}={json.dumps(value)}"]

    def run():
        result = CliRunner().invoke(app, line, catch_exceptions=False)
        assert result.exit_code == 0, result.stderr

    return Contender(run)


def _milliseconds(case, setting):
    """A dash stands for a list, which has no interval and which `over` would copy to each row."""
    if case.metric.returns == "list" and setting.interface in ("over", "bootstrap", "compare"):
        return "-"
    changes = {"classes": class_names(setting)} if "classes" in case.arguments else {}
    if case.name == "expected_cost":  # JSON has only text for keys, so its labels are text.
        names = class_names(setting)
        case = case._replace(kind="label")
        changes = {"costs": {truth: dict.fromkeys(names, 2) for truth in names}}
    if setting.interface == "command":
        ours = _command(case, setting, case.arguments | changes)
    else:
        ours = query(frame_of(setting), setting.interface, case.builder(**changes), resamples=100)
    return f"{best_times({'ours': ours}, patience=1)['ours'] * 1000:,.0f}"


def run(only):
    cases = [case for case in CASES if case.kind == usual_kind(case) and re.search(only, case.name)]
    columns = [[_milliseconds(case, setting) for case in cases] for setting in SETTINGS.values()]
    print("\n### Milliseconds for 1M rows\n")
    print(f"| Metric | {' | '.join(SETTINGS)} |\n|---|{'--:|' * len(SETTINGS)}")
    for case, *times in zip(cases, *columns, strict=True):
        print(f"| `{case.name}` | {' | '.join(times)} |")
