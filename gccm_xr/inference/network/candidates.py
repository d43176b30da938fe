"""Which controls are worth a test: those that a quick regression finds to leave least of a link.

It only proposes. The link test decides.
"""

from collections.abc import Collection, Iterable

import numpy as np

from gccm_xr.data.space import Tile
from gccm_xr.inference.network.sampled import Sampled
from gccm_xr.inference.scores import natural_spline, normal_scores
from gccm_xr.inference.slopes.surroundings import Scatter

_KNOTS = np.linspace(-2, 2, 6)
_CURVES = len(_KNOTS) - 1  # of each map, of which the first is its normal score
_MOST_UNITS, _BEAM = 30_000, 3

Given = tuple[int, ...]  # ascending


def detail_products(sampled: Sampled, whole: Tile) -> np.ndarray:
    """Of the details of all maps' curves. A missing unit has none."""
    units = slice(None, None, 1 + len(sampled.ids) // _MOST_UNITS)
    xy, scatters, details = np.array(whole.covariates(sampled.ids[units])[:2]), {}, []
    for each in sampled.maps:
        known, own = np.isfinite(each.values[units]), np.zeros((_CURVES, xy.shape[1]))
        if known.sum() > 1:
            curves = np.array(natural_spline(normal_scores(each.values[units][known]), _KNOTS))
            if (gaps := known.tobytes()) not in scatters:
                scatters[gaps] = Scatter(curves, xy[:, known])
            own[:, known] = scatters[gaps].details(curves)
        details.append(own / np.linalg.norm(own, axis=1, keepdims=True).clip(1e-9))
    stacked = np.vstack(details)
    return stacked @ stacked.T + 1e-7 * np.eye(len(stacked))


def _curves(variables: Iterable[int]) -> list[int]:
    return [_CURVES * variable + curve for variable in variables for curve in range(_CURVES)]


def dependence(products: np.ndarray, pair: tuple[int, int], given: Given) -> float:
    """Beyond the controls, the shares of each map's details that the other's curves explain."""
    rows, own = _curves((*pair, *given)), 2 * _CURVES
    both = products[np.ix_(rows, rows)]
    left = both[:own, :own] - both[:own, own:] @ np.linalg.solve(both[own:, own:], both[own:, :own])
    shares = 0.0
    for target, other in (0, slice(_CURVES, own)), (_CURVES, slice(_CURVES)):
        towards = left[other, target]
        shares += towards @ np.linalg.solve(left[other, other], towards) / left[target, target]
    return shares


def most_promising(
    products: np.ndarray, pair: tuple[int, int], among: Collection[int], size: int
) -> Given:
    """The set of that size which leaves least, grown from the best few of each smaller size."""
    best: list[Given] = [()]
    for _ in range(size):
        grown = {tuple(sorted({*some, more})) for some in best for more in set(among) - set(some)}
        best = sorted(sorted(grown), key=lambda given: dependence(products, pair, given))[:_BEAM]
    return best[0]
