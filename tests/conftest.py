import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of published data sets, which are not part of the project."""
    folder = os.environ.get("POLARS_EVAL_DATA")
    if not folder:
        pytest.skip("POLARS_EVAL_DATA does not name the folder of published data")
    return Path(folder).resolve()
