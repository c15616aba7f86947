"""Run the examples in docstrings and guides with `pl` and `pe` in scope, in an empty folder."""

import polars as pl
import pytest

import polars_eval as pe


@pytest.fixture(autouse=True)
def _doctest_setting(request, doctest_namespace):
    if isinstance(request.node, pytest.DoctestItem):
        doctest_namespace.update(pl=pl, pe=pe)
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
