"""What controls leave unexplained of a map. Linked residuals are the sign of a direct link."""

import zlib
from collections.abc import Sequence
from functools import cache

import numpy as np

from gccm_xr.data.space import Tile
from gccm_xr.inference.blocks import map_blocks
from gccm_xr.inference.geometry import regional
from gccm_xr.inference.scores import normal_scores, quantiles
from gccm_xr.inference.terms import FINE_KNOTS, Fit, Terms, natural_spline

_FITTED_UNITS = 50_000
_TERMS_AT_ONCE = 20_000_000
_LEVELS = 16
_SURE = 4.25  # standard errors; very smooth maps reach 3.5 by chance


def _untied_scores(pair: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Normal scores with ties broken at random, whichever map is named first.

    Where two maps are both 0, their residuals would otherwise be the same curve of the controls.
    """
    stream = cache(np.random.default_rng)  # maps with one order take turns to draw from it
    levels = (quantiles(values)[2] for values in pair)
    return [normal_scores(v + stream(zlib.crc32(v.data)).random(len(v))) for v in levels]


def straightened(
    pair: list[np.ndarray], at: slice, terms: np.ndarray, sureness: float = _SURE
) -> list[np.ndarray]:
    """Where one map follows a curve of the other beyond the terms, use that curve instead.

    Otherwise neither residual alone would predict a response such as a square. Smooth maps fit
    some curve by chance, so it must hold in their detail, and in blocks that it was not fitted to.
    """
    blocks = map_blocks(list(terms.T[:2]))
    known = regional(list(terms.T), blocks)
    best, result = 0.0, pair
    for i in 0, 1:
        both = np.column_stack([*natural_spline(pair[i][at], FINE_KNOTS), pair[1 - i][at]])
        both = (both - known.fitted(both)).round(8)
        by_block = np.array([both[block].T @ both[block] for block in blocks])
        whole = by_block.sum(axis=0)
        if not whole.diagonal().all():
            return pair
        weights, *without = (
            np.linalg.lstsq(sums[:-1, :-1], sums[:-1, -1], 1e-12)[0]
            for sums in (whole, *(whole - by_block))
        )
        held_out = (by_block[:, :-1, -1] * without).sum(axis=1)
        sure = held_out.sum() > sureness * np.linalg.norm(held_out)
        curve, line = np.array([weights @ whole[:-1, -1], whole[0, -1] ** 2 / whole[0, 0]])
        if sure and curve > max(2 * line, best * whole[-1, -1]):
            best, result = curve / whole[-1, -1], list(pair)
            result[i] = weights @ natural_spline(pair[i], FINE_KNOTS)
            result[i] = normal_scores(result[i].round(8))
    return result


class Regression:
    """Of the first two maps on the others, at the units where all have a value."""

    def __init__(self, tile: Tile, maps: Sequence[np.ndarray]) -> None:
        first, second, *controls = (np.ravel(values).astype(float) for values in maps)
        self._units = np.flatnonzero(np.isfinite(sum(controls, first + second)))
        self._size, every = tile.size, slice(None, None, -(-len(self._units) // _FITTED_UNITS))
        scores = _untied_scores([first[self._units], second[self._units]])
        sample = self._units[every]
        pair = np.column_stack([first[sample], second[sample]]), np.column_stack(scores)[every]
        self._terms = Terms(tile, controls, self._units, sample, *pair)
        terms = self._terms.at(sample)
        self._pair = np.column_stack(straightened(scores, every, terms))
        self._fit, self._width = Fit(terms, self._pair[every]), terms.shape[1]

    def __len__(self) -> int:
        """The number of terms."""
        return self._width

    def terms(self, units: np.ndarray) -> list[np.ndarray]:
        return list(self._terms.at(units).T)

    def residuals(self) -> np.ndarray:
        """(2, cell)."""
        parts = np.array_split(self._units, 1 + len(self._units) * len(self) // _TERMS_AT_ONCE)
        fits = np.concatenate([self._fit(self._terms.at(part)) for part in parts])

        # Rounding makes ties of what differs only by noise, as when the controls determine a map.
        left = (self._pair - fits).round(8).T.copy()
        for values, fit in zip(left, fits.round(8).T, strict=True):
            # Residuals that are wider or more skewed at some levels of the fit would still depend
            # on the controls, so each is ranked among those at a like level.
            edges = np.quantile(fit, np.arange(1, _LEVELS) / _LEVELS)
            levels = edges.searchsorted(fit)
            for level in np.unique(levels):
                values[levels == level] = normal_scores(values[levels == level])
        maps = np.full((2, self._size), np.nan)
        maps[:, self._units] = left
        return maps
