"""The S-map: a linear fit of the target on the states, weighted towards the nearest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gccm_xr.checks import LARGEST
from gccm_xr.options import MAX_K, Options
from gccm_xr.search.estimator import Estimator
from gccm_xr.search.neighbours import Index
from gccm_xr.search.units import Queries


@dataclass(frozen=True)
class SMap(Estimator):
    theta: float

    most_k = LARGEST  # it may stand for all of a library
    sampled_units = 100_000  # it weighs every member, so its libraries agree sooner
    stacks = False
    complete_states = in_one_task = scan = True

    @classmethod
    def of(cls, options: Options, k: int, n: int) -> Self:
        if MAX_K < k < n:
            raise ValueError(f"k={k} is above the limit of {MAX_K:,}; leave it out to use all")
        return cls(k if k < n else 0, options.theta)

    @classmethod
    def usual_k(cls, options: Options, E: int, n: int) -> int:
        return n

    @classmethod
    def fewest_units(cls, E: int, k: int) -> int:
        return E + 2

    def cost(self, lags: int, targets: int) -> float:
        return (lags + 1) * (lags + targets) / 16

    @classmethod
    def estimate_all(
        cls, variants: Sequence[Self], index: Index, block: Queries
    ) -> list[np.ndarray]:
        return index.linear_fits(block, [variant.theta for variant in variants])
