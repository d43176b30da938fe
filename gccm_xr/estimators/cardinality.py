"""Cross mapping cardinality: whether neighbours in one map's states are near in the other's."""

from dataclasses import dataclass

import numpy as np

from gccm_xr.options import Options
from gccm_xr.search.estimator import Estimator
from gccm_xr.search.neighbours import Neighbours


@dataclass(frozen=True)
class Cardinality(Estimator):
    most_ranked: int | None = None  # an even sample of so many candidates stands for all

    stacks = False
    target_states = in_one_task = True

    @classmethod
    def usual_k(cls, options: Options, E: int, n: int) -> int:
        return max(E * E, 4)

    def cost(self, lags: int, targets: int) -> float:
        return 1000

    def estimate(self, neighbours: Neighbours) -> np.ndarray:
        """1 if a unit's neighbours are its nearest in the target too, and 0 by chance."""
        return 1 - 2 * neighbours.ranks_by_values(self.most_ranked)[:, None]

    def sums(self, estimates: np.ndarray, observed: np.ndarray) -> np.ndarray:
        return np.stack([np.nansum(estimates, -1), np.isfinite(estimates).sum(-1)], axis=-1)

    @staticmethod
    def score(sums: np.ndarray) -> np.ndarray:
        """Twice the area under the ranks' distribution, less 1; on a last axis of length 1."""
        total, count = np.split(sums, 2, axis=-1)
        return total / np.where(count, count, np.nan)
