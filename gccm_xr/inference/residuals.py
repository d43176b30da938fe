"""What controls leave unexplained of a map. Linked residuals are the sign of a direct link."""

from collections.abc import Sequence

import numpy as np

from gccm_xr.engine.trend import Trend
from gccm_xr.inference.scores import normal_scores
from gccm_xr.space.embedding import Embedding
from gccm_xr.space.protocol import Tile

_RINGS = Embedding(E=4, tau=1, focal=False)
_OWN_KNOTS = np.array([-2, -1.2, -0.6, 0, 0.6, 1.2, 2])
_RING_KNOTS = np.array([-1.5, -0.5, 0.5, 1.5])
_FITTED_UNITS = 50_000
_LEVELS = 16


def _natural_spline(x: np.ndarray, knots: np.ndarray) -> list[np.ndarray]:
    """A basis of curves that are cubic between the knots and straight beyond them."""
    end = knots[-1]
    cubics = [((x - k).clip(0) ** 3 - (x - end).clip(0) ** 3) / (end - k) for k in knots[:-1]]
    return [x, *(cubic - cubics[-1] for cubic in cubics[:-1])]


def _terms(tile: Tile, units: np.ndarray, at: np.ndarray, control: np.ndarray) -> list[np.ndarray]:
    """At some of the units, curves of a control's own value, and ring means of such curves."""
    terms = _natural_spline(control[at], _OWN_KNOTS)
    for curve in _natural_spline(control, _RING_KNOTS):
        whole = np.full(tile.size, np.nan)
        whole[units] = curve
        rings = tile.states(tile.block(whole, _RINGS.reach), units[at], _RINGS, Trend())
        terms += list(np.where(np.isnan(rings), curve[at, None], rings).T)
    return terms


def residuals(tile: Tile, units: np.ndarray, layers: Sequence[np.ndarray]) -> np.ndarray:
    """As (2, unit), what the later layers leave of the first two, whatever scale each is on."""
    scores = [normal_scores(layer) for layer in layers]

    def design(at: np.ndarray) -> np.ndarray:
        terms = (term for control in scores[2:] for term in _terms(tile, units, at, control))
        return np.column_stack([*tile.covariates(units[at]), *terms])

    everywhere, pair = np.arange(len(units)), np.column_stack(scores[:2])
    sample = everywhere[:: -(-len(units) // _FITTED_UNITS)]
    terms = design(sample)
    centre, spread = terms.mean(axis=0), terms.std(axis=0)
    spread[spread <= 1e-12 * np.abs(centre)] = np.inf
    slopes = np.linalg.lstsq((terms - centre) / spread, pair[sample], 1e-9)[0] / spread[:, None]
    parts = np.array_split(everywhere, 1 + len(units) * len(centre) // 20_000_000)
    fits = np.concatenate([(design(part) - centre) @ slopes for part in parts])

    # Rounding makes ties of what differs only by noise, such as a map that the controls determine.
    left = (pair - fits).round(8).T.copy()
    for values, fit in zip(left, fits.round(8).T, strict=True):
        # Residuals that are wider or more skewed at some levels of the fit would still depend on
        # the controls, so each is ranked among those at a like level.
        edges = np.quantile(fit, np.arange(1, _LEVELS) / _LEVELS)
        levels = edges.searchsorted(fit)
        for level in np.unique(levels):
            values[levels == level] = normal_scores(values[levels == level])
    return left
