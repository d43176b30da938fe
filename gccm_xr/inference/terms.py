"""The ways in which controls may act on a pair of maps, as columns of a regression."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from gccm_xr.data.embedding import Embedding
from gccm_xr.data.space import Tile
from gccm_xr.data.trend import Trend
from gccm_xr.inference.scores import quantiles

FINE_KNOTS = np.array([-2, -1.2, -0.6, 0, 0.6, 1.2, 2])
_KNOTS = np.array([-1.5, -0.5, 0.5, 1.5])
_PRODUCT_KNOTS = _KNOTS, np.array([-1.2, 0, 1.2]), np.array([-1.0, 1])  # ever fewer curves
_RINGS = Embedding(E=4, tau=1, focal=False)
_INDEX_SHARES = np.arange(1, 400, 2) / 400
_MOST_CLASSES, _MOST_PRODUCTS = 120, 100
_UNITS_A_CLASS, _UNITS_A_PRODUCT = 10, 40


def natural_spline(x: np.ndarray, knots: np.ndarray) -> list[np.ndarray]:
    """A basis of curves that are cubic between the knots and straight beyond them."""
    *cubes, last = (past * past * past for past in ((x - k).clip(0) for k in knots))
    cubics = [(cube - last) / (knots[-1] - k) for cube, k in zip(cubes, knots[:-1], strict=True)]
    return [x, *(cubic - cubics[-1] for cubic in cubics[:-1])]


def _classes(levels: list[np.ndarray], n: int) -> list[np.ndarray]:
    """Each control's distinct values if they are few enough to be class codes, or else none."""
    sharing = max(sum(len(some) <= _MOST_CLASSES for some in levels), 1)
    most = min(_MOST_CLASSES, min(n / _UNITS_A_CLASS, 3 * _MOST_CLASSES) / sharing)
    return [some if len(some) <= most else some[:0] for some in levels]


class Fit:
    """Least squares with a constant, of (unit, response) on (unit, term)."""

    def __init__(self, terms: np.ndarray, responses: np.ndarray) -> None:
        self._centre, self._level, spread = terms.mean(0), responses.mean(0), terms.std(0)
        spread[spread <= 1e-12 * np.abs(self._centre)] = np.inf
        standard = (terms - self._centre) / spread
        self._slopes = np.linalg.lstsq(standard, responses - self._level, 1e-9)[0] / spread[:, None]

    def __call__(self, terms: np.ndarray) -> np.ndarray:
        return (terms - self._centre) @ self._slopes + self._level


class Terms:
    """Controls are whole maps: they may act from cells where the pair has no value.

    Some terms are chosen to suit the pair, given at the `sample` of its `units` as (unit, 2).
    """

    def __init__(
        self,
        tile: Tile,
        controls: Sequence[np.ndarray],
        units: np.ndarray,
        sample: np.ndarray,
        values: np.ndarray,
        scores: np.ndarray,
    ) -> None:
        self._tile, self._controls = tile, controls
        ladders = [quantiles(control[units])[:2] for control in controls]
        self._scores = [np.interp(c, *ladder) for c, ladder in zip(controls, ladders, strict=True)]
        self._classes = _classes([levels for levels, _ in ladders], len(units))
        pairs = max(math.comb(len(controls), 2), 1)
        room = min(len(units) / _UNITS_A_PRODUCT, _MOST_PRODUCTS) / pairs
        self._product_knots = [k for k in _PRODUCT_KNOTS if (len(k) - 1) ** 2 <= room][:1]

        fixed, raw = self._fixed(sample), self._raw(sample)
        # Effects that add up in a map's own units do not in its normal scores.
        self._index = Fit(both := np.hstack([fixed, raw]), values)
        self._index_levels = np.quantile(self._index(both), _INDEX_SHARES, axis=0).T
        # A spline rings about a threshold, and what it leaves sums to a peak there.
        left = scores - Fit(fixed, scores)(fixed)
        self._thresholds = []
        for control in controls:
            order = np.argsort(control[sample], kind="stable")
            peaks = np.abs(left[order].cumsum(axis=0)).round(8).argmax(axis=0)
            self._thresholds.append(control[sample[order[peaks]]])

    def _ring_means(self, whole: np.ndarray, at: np.ndarray) -> np.ndarray:
        """(unit, ring). An empty ring takes the unit's own value."""
        rings = self._tile.states(self._tile.block(whole, _RINGS.reach), at, _RINGS, Trend())
        return np.where(np.isnan(rings), whole[at, None], rings)

    def _fixed(self, at: np.ndarray) -> np.ndarray:
        terms = list(self._tile.covariates(at))
        for control, classes in zip(self._controls, self._classes, strict=True):
            terms.append(control[at, None] == classes)
        for scores in self._scores:
            terms += natural_spline(scores[at], FINE_KNOTS)
            terms += [self._ring_means(curve, at) for curve in natural_spline(scores, _KNOTS)]
        for knots in self._product_knots:
            curves = [natural_spline(scores[at], knots) for scores in self._scores]
            for pair in itertools.combinations(curves, 2):
                terms += [one * other for one, other in itertools.product(*pair)]
        return np.column_stack(terms)

    def _raw(self, at: np.ndarray) -> np.ndarray:
        return np.column_stack(
            [t for c in self._controls for t in (c[at], self._ring_means(c, at))]
        )

    def at(self, units: np.ndarray) -> np.ndarray:
        """(unit, term), with the covariates first."""
        terms = [fixed := self._fixed(units)]
        indices = self._index(np.hstack([fixed, self._raw(units)])).T
        for index, levels in zip(indices, self._index_levels, strict=True):
            terms += natural_spline(np.interp(index, levels, ndtri(_INDEX_SHARES)), _KNOTS)
        for control, thresholds in zip(self._controls, self._thresholds, strict=True):
            terms.append(control[units, None] > thresholds)
        return np.column_stack(terms)
