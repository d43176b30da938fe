"""What controls leave unexplained of a map. Linked residuals are the sign of a direct link."""

from collections.abc import Sequence

import numpy as np

from gccm_xr.engine.atlas import Units
from gccm_xr.engine.trend import Trend
from gccm_xr.inference.blocks import map_blocks
from gccm_xr.inference.scores import normal_scores
from gccm_xr.inference.terrain import regional
from gccm_xr.space.embedding import Embedding
from gccm_xr.space.protocol import Tile

_RINGS = Embedding(E=4, tau=1, focal=False)
_OWN_KNOTS = np.array([-2, -1.2, -0.6, 0, 0.6, 1.2, 2])
_RING_KNOTS = np.array([-1.5, -0.5, 0.5, 1.5])
_FITTED_UNITS = 50_000
_LEVELS = 16
_SURE = 4.25  # standard errors; very smooth maps reach 3.5 by chance


def _natural_spline(x: np.ndarray, knots: np.ndarray) -> list[np.ndarray]:
    """A basis of curves that are cubic between the knots and straight beyond them."""
    end = knots[-1]
    cubics = [((x - k).clip(0) ** 3 - (x - end).clip(0) ** 3) / (end - k) for k in knots[:-1]]
    return [x, *(cubic - cubics[-1] for cubic in cubics[:-1])]


def _ring_means(tile: Tile, units: np.ndarray, at: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(ring, unit) at some of the units. An empty ring takes the unit's own value."""
    whole = np.full(tile.size, np.nan)
    whole[units] = values
    rings = tile.states(tile.block(whole, _RINGS.reach), units[at], _RINGS, Trend())
    return np.where(np.isnan(rings), values[at, None], rings).T


def _terms(
    tile: Tile, units: np.ndarray, at: np.ndarray, controls: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """At some of the units, curves of each control's own value, and ring means of such curves."""
    terms = []
    for control in controls:
        terms += _natural_spline(control[at], _OWN_KNOTS)
        for curve in _natural_spline(control, _RING_KNOTS):
            terms += list(_ring_means(tile, units, at, curve))
    return terms


def control_terms(controls: list[Units], tile: Tile, *, ids: np.ndarray) -> list[np.ndarray]:
    """What `residuals` regresses on, at the units with these ids."""
    units, scores = controls[0].ids, [normal_scores(control.states[:, 0]) for control in controls]
    return _terms(tile, units, units.searchsorted(ids), scores)


def _straightened(pair: list[np.ndarray], at: np.ndarray, terms: np.ndarray) -> list[np.ndarray]:
    """Where one map follows a curve of the other beyond the terms, use that curve instead.

    Otherwise neither residual alone would predict a response such as a square. Smooth maps fit
    some curve by chance, so it must hold in their detail, and in blocks that it was not fitted to.
    """
    blocks = map_blocks(list(terms.T[:2]))
    known = regional(list(terms.T), blocks)
    best, straightened = 0.0, pair
    for i in 0, 1:
        both = np.column_stack([*_natural_spline(pair[i][at], _OWN_KNOTS), pair[1 - i][at]])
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
        sure = held_out.sum() > _SURE * np.linalg.norm(held_out)
        curve, line = np.array([weights @ whole[:-1, -1], whole[0, -1] ** 2 / whole[0, 0]])
        if sure and curve > max(2 * line, best * whole[-1, -1]):
            best, straightened = curve / whole[-1, -1], list(pair)
            straightened[i] = weights @ _natural_spline(pair[i], _OWN_KNOTS)
            straightened[i] = normal_scores(straightened[i].round(8))
    return straightened


def residuals(tile: Tile, units: np.ndarray, layers: Sequence[np.ndarray]) -> np.ndarray:
    """As (2, unit), what the later layers leave of the first two, whatever scale each is on."""
    scores = [normal_scores(layer) for layer in layers]

    def design(at: np.ndarray) -> np.ndarray:
        return np.column_stack([*tile.covariates(units[at]), *_terms(tile, units, at, scores[2:])])

    everywhere = np.arange(len(units))
    sample = everywhere[:: -(-len(units) // _FITTED_UNITS)]
    terms = design(sample)
    pair = np.column_stack(_straightened(scores[:2], sample, terms))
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
