"""Make the API reference show each metric as users call it."""

import griffe


class MetricsReturnExpressions(griffe.Extension):
    """`@metric` turns a function that returns a `Definition` into one that returns `pl.Expr`."""

    def on_function_instance(self, *, func: griffe.Function, **_: object) -> None:
        if any(each.callable_path.endswith("declare.metric") for each in func.decorators):
            func.returns = "pl.Expr"
