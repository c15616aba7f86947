"""The options of an interval."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from polars_eval.support import limits, options

Method: TypeAlias = Literal["auto", "percentile", "basic", "bca", "expanded", "studentized"]

DEFAULT_METHOD: Method = "auto"


@dataclass(frozen=True)
class Settings:
    """How an interval is made."""

    resamples: int = 2000
    confidence: float = 0.95
    method: Method = DEFAULT_METHOD
    seed: int = 0

    def __post_init__(self) -> None:
        options.whole_number("resamples", self.resamples, 100, limits.RESAMPLES)
        options.share("confidence", self.confidence, ends=False)
        options.one_of("method", self.method, get_args(Method))
        options.whole_number("seed", self.seed, 0)

    @property
    def tail(self) -> float:
        return (1 - self.confidence) / 2
