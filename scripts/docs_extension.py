"""Make the API reference show each metric as users call it."""

import inspect

import griffe


class MetricsReturnExpressions(griffe.Extension):
    """`@metric` turns a function that returns a `Definition` into one that returns `pl.Expr`."""

    def on_function_instance(self, *, func: griffe.Function, **_: object) -> None:
        if any(each.callable_path.endswith("declare.metric") for each in func.decorators):
            func.returns = "pl.Expr"


class MadeFunctions(griffe.Extension):
    """Document functions that a factory makes, whose docstrings exist only once imported."""

    def on_attribute_instance(self, *, attr: griffe.Attribute, **_: object) -> None:
        if attr.docstring or not (
            attr.parent.is_module and isinstance(attr.value, griffe.ExprCall)
        ):
            return
        made = griffe.dynamic_import(attr.path)
        if inspect.isfunction(made) and made.__doc__:
            attr.docstring = griffe.Docstring(
                made.__doc__, parent=attr, parser="numpy", parser_options={"warnings": False}
            )
            attr.value = attr.annotation = None
