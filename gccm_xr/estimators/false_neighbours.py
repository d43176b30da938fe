"""Whether one more ring pulls a unit and its nearest neighbour apart."""

from dataclasses import dataclass

import numpy as np

from gccm_xr.data.reader import Units
from gccm_xr.search.estimator import Estimator
from gccm_xr.search.neighbours import Neighbours


@dataclass(frozen=True)
class FalseNeighbours(Estimator):
    E: int
    ratio: float  # of the gap in the next ring to the distance
    widest_gap: float

    extra_rings = 1
    in_one_task = True  # so that every E shares one reading of the rings
    scan = False  # a tree finds one neighbour fast, even in many lags

    def values(self, units: Units) -> np.ndarray:
        return units.states[:, self.E, None]

    def estimate(self, neighbours: Neighbours) -> np.ndarray:
        """1 for a false neighbour, 0 for a true one, and NaN if it cannot be judged."""
        indices, distances = neighbours.indices_and_distances()
        gaps = np.abs(neighbours.observed - neighbours.values[indices, 0])
        false = (gaps > self.ratio * distances) | (gaps > self.widest_gap)
        return np.where((distances > 0) & np.isfinite(gaps), false, np.nan)

    def sums(self, estimates: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """The false, and the judged."""
        return np.stack([(estimates == 1).sum(-1), np.isfinite(estimates).sum(-1)], axis=-1)

    @staticmethod
    def score(sums: np.ndarray) -> np.ndarray:
        false, judged = np.moveaxis(sums, -1, 0)
        return false / np.where(judged, judged, np.nan)
