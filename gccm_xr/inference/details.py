"""Local details: what each unit adds to the coarser units around it.

A smooth map has few independent patches, but its details are nearly independent of each other.
"""

import itertools
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import nnls

from gccm_xr.inference.geometry import Geometry, weighted_sums

_FIRST = 4  # units that have too few before them to have a detail
_FEWEST_TO_MIX, _FEWEST_TO_SCALE = 32, 12
_NOTHING = 1e-6  # of a normal score: what rounding leaves of a map that the terms determine


class Details:
    """The filter that turns one map into its details, and what some `terms` leave of those.

    The terms are fitted to details. Fitted to the map, they would follow its broad patterns by
    chance, and so write their own details into the residuals of every map alike.
    """

    def __init__(
        self, geometry: Geometry, scores: np.ndarray, terms: np.ndarray, guess: np.ndarray
    ) -> None:
        """The filter suits `guess`, a first estimate of the residuals."""
        self.filter, self._terms = whitening(geometry, guess), terms
        filtered = self.filter @ terms
        self._unmixing = _unmixing(filtered)
        self._basis = filtered @ self._unmixing
        self.leverage = np.einsum("ut,ut->u", self._basis, self._basis)
        self.scores, self.explained = scores, self.fitted(scores)
        self.residuals = scores - self.explained
        self.own = self.filter @ self.residuals
        self.varies = bool(self.residuals.std() > _NOTHING)

    def fitted(self, values: np.ndarray, terms: slice = slice(None)) -> np.ndarray:
        """The part of a map that the terms explain, or the share of some of them."""
        weights = self._unmixing @ (self._basis.T @ (self.filter @ values))
        return self._terms[:, terms] @ weights[terms]

    def of(self, maps: np.ndarray) -> np.ndarray:
        """Other maps, as (unit, map), through the same filter and beyond the same terms."""
        filtered = self.filter @ maps
        return filtered - self._basis @ (self._basis.T @ filtered)


def unexplained(values: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Plain least-squares residuals."""
    basis = terms @ _unmixing(terms)
    return values - basis @ (basis.T @ values)


def _unmixing(columns: np.ndarray) -> np.ndarray:
    """The combinations of some columns that are orthonormal, without those that repeat others."""
    products = columns.T @ columns
    scale = 1 / np.sqrt(products.diagonal()).clip(1e-100)
    strength, directions = np.linalg.eigh(products * scale * scale[:, None])
    kept = strength > 1e-12 * strength[-1]
    return scale[:, None] * directions[:, kept] / np.sqrt(strength[kept])


def _scales(n: int, fewest: int) -> list[slice]:
    """Runs of units from coarse to fine, each as long as all before it."""
    stops = [n]
    while stops[0] >= 2 * fewest:
        stops.insert(0, stops[0] // 2)
    return [slice(*bounds) for bounds in itertools.pairwise([_FIRST, *stops])]


def whitening(geometry: Geometry, values: np.ndarray) -> sparse.csr_array:
    """The matrix of each unit less its prediction, in standard deviations of its scale."""
    n, around = len(values), values[geometry.earlier]
    predictions, weights = (around[:, None] @ geometry.predictors)[:, 0], np.zeros(around.shape)
    for scale in _scales(n, _FEWEST_TO_MIX):
        reduced: Any = np.linalg.qr(np.column_stack([predictions[scale], values[scale]]), "r")
        mix = nnls(reduced[:-1, :-1], reduced[:-1, -1], maxiter=1000)[0]
        weights[scale] = geometry.predictors[scale] @ mix
    errors, spread = values - (weights * around).sum(axis=1), np.full((n, 1), np.inf)
    for scale in _scales(n, _FEWEST_TO_SCALE):
        # Ranks jitter by about this much, so a scale with smaller details holds nothing else.
        spread[scale] = np.sqrt(np.mean(errors[scale] ** 2)) + 2 / n**0.5
    units = np.column_stack([np.arange(n), geometry.earlier])
    return weighted_sums(np.column_stack([np.ones(n), -weights]) / spread, units)
