"""Simplex projection: the weighted mean of the target at the nearest states."""

import numpy as np

from gccm_xr.search.estimator import Estimator
from gccm_xr.search.neighbours import Neighbours


class Simplex(Estimator):
    slides = True

    def estimate(self, neighbours: Neighbours) -> np.ndarray:
        return neighbours.weighted_means()
