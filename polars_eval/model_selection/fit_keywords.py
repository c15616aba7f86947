"""The arguments of `fit` that carry weights and groups to the part of a model that uses them."""

import sys
from inspect import Parameter, signature
from typing import Any

from polars_eval.support.errors import InputError


def _routes_metadata() -> bool:
    sklearn = sys.modules.get("sklearn")
    return bool(sklearn and sklearn.get_config().get("enable_metadata_routing"))


def _takes_any_keyword(model: Any) -> bool:
    parameters = signature(model.fit).parameters.values()
    return any(each.kind is Parameter.VAR_KEYWORD for each in parameters)


def _wrapped(model: Any) -> Any:
    wrapped = [getattr(model, name, None) for name in ("estimator", "regressor")]
    return next((each for each in wrapped if hasattr(each, "fit")), None)


def weight_keyword(model: Any) -> str:
    """Name the argument of `fit` that takes weights to the model, or to a pipeline's last step."""
    if _routes_metadata() or "sample_weight" in signature(model.fit).parameters:
        return "sample_weight"
    if not _takes_any_keyword(model):
        raise InputError(
            f"`{type(model).__name__}.fit` takes no `sample_weight`, so it would ignore `weight`. "
            "To weight the scores alone, pass `weight=` to each metric instead."
        )
    if isinstance(getattr(model, "steps", None), list):
        name, last = model.steps[-1]
        return f"{name}__{weight_keyword(last)}"
    inner = _wrapped(model)
    return "sample_weight" if inner is None else weight_keyword(inner)


def _splits_groups(splitter: object) -> bool:
    # scikit-learn's splitters of groups all derive from a class that has the word in its name.
    names = [each.__name__ for each in type(splitter).__mro__]
    return hasattr(splitter, "split") and any("Group" in name for name in names)


def group_keywords(model: Any, has_groups: bool) -> list[str]:
    """Name the arguments of `fit` that take groups to each inner search that asks for them."""
    if not hasattr(model, "fit"):  # A pipeline's step may be "passthrough".
        return []
    splitter = getattr(model, "cv", None)
    needs_groups = _splits_groups(splitter)
    if needs_groups and not has_groups:
        raise InputError(
            f"the model's inner {type(splitter).__name__} needs each row's group. Pass `groups=`."
        )
    if _routes_metadata() and hasattr(model, "get_metadata_routing"):
        # `consumes` overlooks a search in the middle of a pipeline, such as `RFECV`.
        asks = any(map(_splits_groups, model.get_params().values()))
        asks = asks or model.get_metadata_routing().consumes("fit", ["groups"])
        return ["groups"] if asks and has_groups else []
    # Any splitter takes groups, and one from elsewhere has no way to say that it needs them.
    is_custom = hasattr(splitter, "split") and not type(splitter).__module__.startswith("sklearn")
    if needs_groups or (is_custom and has_groups and _passes_groups_on(model)):
        if not _passes_groups_on(model):
            raise _needs_routing(model)
        return ["groups"]
    if isinstance(getattr(model, "steps", None), list):
        return [
            f"{n}__{key}" for n, step in model.steps for key in group_keywords(step, has_groups)
        ]
    members = getattr(model, "estimators", None)  # Of a stacking or a voting model.
    parts = (
        [each[1] for each in members if isinstance(each, tuple)]
        if isinstance(members, list)
        else []
    )
    inner = group_keywords(_wrapped(model), has_groups)
    # A search keeps `groups` for its own splitter, so a search inside it gets none.
    is_kept = "groups" in inner and splitter is not None and _passes_groups_on(model)
    if is_kept or any(group_keywords(part, has_groups) for part in parts):
        raise _needs_routing(model)
    return inner


def _needs_routing(model: Any) -> InputError:
    return InputError(
        f"{type(model).__name__} passes groups to an inner splitter only by metadata routing. "
        "Turn that on with `sklearn.set_config(enable_metadata_routing=True)`."
    )


def _passes_groups_on(model: Any) -> bool:
    """Say whether `fit` hands `groups` to the model's splitter, with no metadata routing."""
    is_search = any(each.__name__ in ("BaseSearchCV", "RFECV") for each in type(model).__mro__)
    if is_search or "groups" in signature(model.fit).parameters:
        return True
    return not type(model).__module__.startswith("sklearn") and _takes_any_keyword(model)
