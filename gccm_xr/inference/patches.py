"""Maps that are constant on the same patches: regions, soil classes, or the cells of a coarse grid.

Units of a patch predict each other perfectly, whatever the maps are, so a patch counts once.
"""

from collections.abc import Sequence

import numpy as np

from gccm_xr.inference.scores import normal_scores

_COINCIDENT = 30  # the odds ratio of the maps' borders; near 1 where each map has its own
_ALIKE = 0.9


def _classes(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each unit's class of equal values, and the classes' sizes."""
    return np.unique(values, return_inverse=True, return_counts=True)[1:]


def _share_borders(pair: Sequence[np.ndarray], xy: np.ndarray, background: np.ndarray) -> bool:
    """Whether, from a unit to the nearest ones, one map changes just where the other does."""
    from scipy.spatial import KDTree

    near = KDTree(xy, balanced_tree=False).query(xy, [2, 3, 4, 5])[1]
    first, second = (values[near] != values[:, None] for values in pair)
    counted = ~(background[near] & background[:, None])
    neither, one, other, both = np.bincount((first + 2 * second)[counted], minlength=4)
    return bool(neither * both >= _COINCIDENT * (one + 1) * (other + 1))


def distinct_units(
    pair: Sequence[np.ndarray], covariates: Sequence[np.ndarray], enough: int
) -> np.ndarray:
    """The ascending indices of all units or, if the maps share patches, of one in each."""
    first, second = (_classes(values)[0] for values in pair)
    patch, sizes = _classes(first * len(second) + second)
    everything, xy = np.arange(len(patch)), np.column_stack(covariates[:2])
    # Maps that are both 0 over one region, like rain and runoff, are evidence of a link.
    background = patch == sizes.argmax()
    if len(sizes) == len(patch) or not _share_borders(pair, xy, background):
        return everything
    # So are a few classes that both maps put in the same order.
    if len(sizes) < enough and abs(np.corrcoef([*map(normal_scores, pair)])[0, 1]) >= _ALIKE:
        return everything
    off_centre = np.hypot(*(x - (np.bincount(patch, x) / sizes)[patch] for x in xy.T))
    # Rounded, so that the units of the coordinates do not decide between equals.
    ranked = np.lexsort(((off_centre / np.ptp(xy, axis=0).max().clip(1e-300)).round(9), patch))
    middles = ranked[np.cumsum(sizes) - sizes]
    return np.union1d(middles, everything[background & (np.median(sizes) == 1)])
