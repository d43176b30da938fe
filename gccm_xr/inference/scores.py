"""Detrended normal scores: what the link test sees of a variable."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from gccm_xr.data.cross_products import CrossProducts
from gccm_xr.data.trend import Trend


def quantiles(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct values, the normal score of each one's middle rank, and where each value is."""
    levels, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return levels, ndtri((np.cumsum(counts) - counts / 2) / len(values)), inverse


def normal_scores(values: np.ndarray) -> np.ndarray:
    _, scores, inverse = quantiles(values)
    return scores[inverse]


class Scores:
    """Fitted to a sample, and applied to any value by interpolating the sample's quantiles."""

    def __init__(self, values: np.ndarray, covariates: Sequence[np.ndarray]) -> None:
        self._levels, self._scores, inverse = quantiles(values)
        self.of_sample = self._scores[inverse]
        sums = CrossProducts.of([self.of_sample, *covariates])
        self.trend = Trend.fit(sums)
        self.varies = sums.unexplained() > 1e-12 * sums.products[0, 0]

    def __call__(self, values: np.ndarray, covariates: Sequence[np.ndarray]) -> np.ndarray:
        return self.trend(np.interp(values, self._levels, self._scores), covariates)
