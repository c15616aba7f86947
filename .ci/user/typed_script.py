"""A user's script: it scores and bootstraps Parquet with no extras, and passes type checkers."""

import math
from typing import TYPE_CHECKING, assert_type

import polars as pl

import polars_eval as pe

assert "site-packages" in pe.__file__, "This must run on an installed copy"

pe.datasets.households(8, days=2).write_parquet("steps.parquet")
steps = pl.scan_parquet("steps.parquet")
loss = assert_type(pe.log_loss("belief", truth="truth", classes=pe.datasets.STATES), pl.Expr)
accuracy = pe.accuracy("reported", truth="truth", abstain="unknown")

scores = assert_type(pe.score(steps, loss, accuracy, by="config"), pl.LazyFrame).collect()
assert_type(pe.score(steps.collect(), loss), pl.DataFrame)
by_hand = steps.filter(config="full").select((pl.col("reported") == pl.col("truth")).mean())
assert math.isclose(scores["reported_accuracy"][0], by_hand.collect().item())

intervals = assert_type(pe.bootstrap(steps, loss, unit="household"), pl.LazyFrame).collect()
assert intervals["ci_low"].item() < intervals["estimate"].item() < intervals["ci_high"].item()

gain = pe.compare(steps, accuracy, arm="config", reference="reduced", unit="household")
assert assert_type(gain, pl.LazyFrame).collect()["difference"].item() > 0

if TYPE_CHECKING:
    # Strict mypy refuses an ignore that is not needed, so this checks that signatures are seen.
    pe.log_loss("belief", truht="truth")  # type: ignore[call-arg]
