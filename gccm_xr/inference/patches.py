"""Maps that are constant on the same patches: regions, soil classes, or the cells of a coarse grid.

Units of a patch predict each other perfectly, whatever the maps are, so a patch counts once. Units
along a border that resampling has blurred or shifted do the same, and do not count at all.
"""

from collections.abc import Sequence

import numpy as np

from gccm_xr.inference.scores import normal_scores

_COINCIDENT = 30  # the odds ratio of the maps' borders; near 1 where each map has its own
_MANY_PATCHES = 8
_RIM = 2  # in root-mean-square radii of its patch
_STRAYS = 0.25  # where fewer lie beyond the rims, they are patches blurred all through
_ALIKE = 0.9
_BITS = 36  # interpolating between equal values changes the last few


def _classes(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each unit's class of equal values, and the classes' sizes."""
    return np.unique(values, return_inverse=True, return_counts=True)[1:]


def _levels(values: np.ndarray) -> np.ndarray:
    fraction, exponent = np.frexp(values)
    return _classes(np.ldexp(np.rint(fraction * 2.0**_BITS), exponent - _BITS))[0]


def _nearest(among: np.ndarray, xy: np.ndarray, ranks: list[int]) -> tuple[np.ndarray, np.ndarray]:
    from scipy.spatial import KDTree

    return KDTree(among, balanced_tree=False).query(xy, ranks)


def _odds(first: np.ndarray, second: np.ndarray) -> float:
    neither, one, other, both = np.bincount(first + 2 * second, minlength=4)
    return neither * both / (one + 1) / (other + 1)


def _is_patchwork(borders: np.ndarray, plateaus: np.ndarray) -> bool:
    """Whether the maps are flat in the same places, from (map, unit): who lies at a border.

    Linked maps that saturate or are rounded look like that too, so more evidence is needed unless
    the plateaus, given as (map, plateau), are many and mostly have a level of their own.
    """
    own_levels = max(len(np.unique(levels)) for levels in plateaus)
    regions = own_levels >= max(_MANY_PATCHES, 2 / 3 * plateaus.shape[1])
    least_flat, least_odds = (0.05, 10) if regions else (0.5, _COINCIDENT)
    return _odds(*borders) >= least_odds and float((~borders.any(axis=0)).mean()) > least_flat


def distinct_units(
    pair: Sequence[np.ndarray], covariates: Sequence[np.ndarray], enough: int
) -> np.ndarray:
    """The ascending indices of all units or, if the maps share patches, of one in each."""
    levels = np.array([_levels(values) for values in pair])
    patch, sizes = _classes(levels[0] * len(levels[1]) + levels[1])
    everything, xy = np.arange(len(patch)), np.column_stack(covariates[:2])
    if len(sizes) == len(patch):
        return everything

    near = _nearest(xy, xy, [2, 3, 4, 5])[1]
    changes = levels[:, near] != levels[:, :, None]
    # Maps that are both 0 over one region, like rain and runoff, are evidence of a link.
    background = patch == sizes.argmax()
    counted = ~(background[near] & background[:, None])
    borders = changes.any(axis=2)
    solid = np.bincount(patch, ~borders.any(axis=0)) > 0
    plateaus = levels[:, np.unique(patch, return_index=True)[1][solid]]
    patchwork = _is_patchwork(borders[:, counted.any(axis=1)], plateaus)
    if not patchwork and _odds(*changes[:, counted]) < _COINCIDENT:
        return everything

    off_centre = np.hypot(*(x - (np.bincount(patch, x) / sizes)[patch] for x in xy.T))
    # Rounded, so that the units of the coordinates do not decide between equals.
    extent = np.ptp(xy, axis=0).max().clip(1e-300)
    ranked = np.lexsort(((off_centre / extent).round(9), patch))
    middles = ranked[np.cumsum(sizes) - sizes]
    if patchwork and solid.mean() < 0.5:
        bodies = everything[solid[patch]]
        gap, body = (found[:, 0] for found in _nearest(xy[bodies], xy[middles], [1]))
        radius = np.sqrt(np.bincount(patch, off_centre**2) / sizes)
        beyond = gap > _RIM * radius[patch[bodies[body]]]
        middles = middles[solid | (beyond & (beyond[~solid].mean() > _STRAYS))]

    # A few classes that both maps put in the same order are evidence of a link too.
    if len(middles) < enough and abs(np.corrcoef([*map(normal_scores, pair)])[0, 1]) >= _ALIKE:
        return everything
    return np.union1d(middles, everything[background & (np.median(sizes) == 1 and not patchwork)])
