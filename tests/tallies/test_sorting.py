"""The sort that shares one large group among threads."""

import numpy as np
import pytest

from polars_eval.support import batches
from polars_eval.tallies.sorting import sorted_in_groups

RANDOM = np.random.default_rng(0)
ROWS = 20_000
KEYS = {
    "uniform": RANDOM.random(ROWS),
    "few values": RANDOM.integers(-1, 2, ROWS).astype(float),
    "last bits differ": 1 + RANDOM.integers(0, 99, ROWS) * 2.0**-52,
    "every size": np.append(RANDOM.normal(size=ROWS - 2) ** 41, [np.inf, -np.inf]),
}


@pytest.mark.parametrize("offsets", [[0, ROWS], [0, 0, 7, 9_000, 9_000, ROWS]])
@pytest.mark.parametrize("name", KEYS)
def test_many_buckets_give_numpys_order(monkeypatch, name, offsets):
    monkeypatch.setattr(batches, "BATCH_ROWS", 1_000)
    keys, group = KEYS[name], np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    found, rows = sorted_in_groups(np.array(offsets), [keys, np.arange(ROWS)])
    np.testing.assert_array_equal(found, keys[np.lexsort([keys, group])])
    np.testing.assert_array_equal(keys[rows], found)
    np.testing.assert_array_equal(np.sort(rows), np.arange(ROWS))
