import inspect

import polars as pl
import pytest

import polars_eval as pe

FRAME = pl.DataFrame({"y": [0, 1, 1], "p": [0, 1, 0]})


def taking_a_frame_first(module):
    public = {name: getattr(module, name) for name in module.__all__}
    for name, function in public.items():
        if inspect.isfunction(function):
            parameters = list(inspect.signature(function).parameters.values())
            if parameters and "Frame" in str(parameters[0].annotation):
                yield name, function


@pytest.mark.parametrize("frame", [FRAME, FRAME.lazy()])
def test_every_function_that_takes_a_frame_first_is_a_method(frame):
    for module, accessor, known in (pe, frame.eval, "score"), (pe.plot, frame.eval.plot, "forest"):
        functions = dict(taking_a_frame_first(module))
        assert known in functions
        assert set(dir(accessor)) >= set(functions)
        for name, function in functions.items():
            method = getattr(accessor, name)
            assert method.__func__ is function
            assert method.__self__ is frame


def test_every_picture_takes_a_frame_first():
    assert list(dict(taking_a_frame_first(pe.plot))) == pe.plot.__all__


def test_methods_pass_their_arguments_on():
    assert FRAME.eval.compare_models(FRAME[:2], truth="y", models="p").test["recall"].item() == 1
    assert FRAME.lazy().eval.plot.confusion_matrix("p", truth="y").data["count"].sum() == 3


def test_a_mistyped_picture_brings_a_suggestion():
    with pytest.raises(AttributeError, match="Did you mean 'roc_curve'"):
        _ = FRAME.eval.plot.roc_curv
