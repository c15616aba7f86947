"""A kernel that indexes by a class code refuses one beyond its classes, whoever made the code."""

import numpy as np
import pytest

from polars_eval import kernels

TRUTH = np.array([1, 3], np.uint8)


def test_wins_are_not_written_beyond_the_classes():
    with pytest.raises(IndexError):
        kernels.curves.wins_over_classes(np.array([0, 2]), np.array([0.2, 0.8]), TRUTH, None, 1, 2)


def test_a_truth_is_not_read_beyond_its_belief():
    with pytest.raises(IndexError):
        kernels.beliefs.places(np.full((2, 2), 0.5), TRUTH)
