"""A call travels as its name and JSON options."""

import json
import math
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

import polars_eval as pe
from polars_eval.expressions import json_options
from polars_eval.expressions.inspection import find_metric

LABELS = st.one_of(st.booleans(), st.integers(), st.text(max_size=3))
OPTIONS = st.recursive(
    st.one_of(st.none(), LABELS, st.floats(allow_nan=False), st.timedeltas()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(LABELS, inner, max_size=3),
    max_leaves=6,
)


@given(OPTIONS)
def test_an_option_comes_back_from_strict_json_with_its_types(option):
    text = json.dumps(json_options.encoded(option), allow_nan=False)
    assert repr(json_options.decoded(json.loads(text))) == repr(option)


def test_a_call_is_plain_data():
    call = find_metric(pe.fbeta("p", truth="y", beta=2, positive="in")).call
    assert json.loads(call.json) == {
        "metric": "fbeta",
        "custom": False,
        "roles": ["prediction", "truth"],
        "options": {"beta": 2, "positive": "in"},
    }


def test_types_that_json_lacks_are_named():
    written = json_options.encoded([math.inf, timedelta(hours=1), {1: 2}])
    assert written == [{"float": "inf"}, {"timedelta": [0, 3600, 0]}, {"mapping": [[1, 2]]}]


def test_an_option_that_is_not_plain_is_refused():
    with pytest.raises(pe.InputError, match="fbeta"):
        pe.fbeta("p", truth="y", beta=object())
