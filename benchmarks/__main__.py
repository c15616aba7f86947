"""Run benchmark suites and print their tables as Markdown."""

import argparse
import os
import platform
from importlib import import_module

import polars as pl

SUITES = [
    "headline", "cores", "startup", "resampling", "events", "reports",
    "sweep", "interfaces", "functions", "scale",
]  # fmt: skip


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--only", default="", help="run the cases whose name matches this pattern")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"unknown suites {sorted(unknown)}")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Polars {pl.__version__}")
    for suite in arguments.suites or SUITES:
        import_module(f"benchmarks.{suite}").run(arguments.only)


if __name__ == "__main__":
    main()
