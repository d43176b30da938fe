"""What inference needs to know of a sample's places, whichever variables lie on them."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from gccm_xr.inference.blocks import block_members
from gccm_xr.inference.kriging import predictors
from gccm_xr.inference.scores import natural_spline
from gccm_xr.kernels.ordering import farthest_first

_EARLIER, _NEAR = 16, 8
_LATTICE = 2**26
_KNOT_SPACING, _MOST_KNOTS = 5, 24  # of a profile; the spacing is in units across the map


def weighted_sums(weights: np.ndarray, units: np.ndarray) -> sparse.csr_array:
    """The matrix that sums, for each unit, the listed `units` with these weights."""
    n, each = units.shape
    return sparse.csr_array((weights.ravel(), units.ravel(), np.arange(n + 1) * each), (n, n))


class Smoothing:
    """Each round replaces a unit's value by a weighted mean over the units that are `near` it."""

    def __init__(self, weights: np.ndarray, near: np.ndarray) -> None:
        self._means = weighted_sums(weights / weights.sum(axis=1, keepdims=True), near)

    def __call__(self, values: np.ndarray, rounds: int) -> np.ndarray:
        for _ in range(rounds):
            values = self._means @ values
        return values


class Geometry:
    """Built from places alone, so it is the same for rasters, polygons and points.

    Its arrays run from coarse to fine; `order` puts a sample's values that way.
    """

    def __init__(self, covariates: Sequence[np.ndarray]) -> None:
        xy = _whole_numbers(np.column_stack(covariates[:2]))
        by_x = np.lexsort(xy.T[::-1])
        middle = np.hypot(*(xy[by_x] - xy.max(axis=0) / 2).T).argmin()
        x, y = xy[by_x].T.copy()
        self.order = by_x[farthest_first(x, y, middle)]
        xy = xy[self.order]

        self.earlier, known = _nearest_earlier(xy)
        self.predictors = predictors(xy[self.earlier] - xy[:, None], known)

        self.gaps, self.near = KDTree(xy).query(xy, 1 + _NEAR)
        weights = np.exp(-((self.gaps / self.gaps[:, -1:].clip(1)) ** 2))
        self.smoothed = Smoothing(weights, self.near)

        # Broader details are alike over a greater distance, and need larger blocks.
        self.fine_blocks, self.broad_blocks = (block_members(list(xy.T), side) for side in (6, 4))
        profiles = [curve for axis in (xy / _LATTICE).T for curve in _profile(axis)]
        sizes = [covariate[self.order] for covariate in covariates[2:]]
        self.trends = np.column_stack([np.ones(len(xy)), *profiles, *sizes])

    def __len__(self) -> int:
        return len(self.order)


def _whole_numbers(xy: np.ndarray) -> np.ndarray:
    """Places on a fine lattice, so that the units of coordinates do not decide between equals."""
    return np.rint((xy - xy.min(axis=0)) / (np.ptp(xy, axis=0).max() or 1) * _LATTICE)


def _profile(axis: np.ndarray) -> list[np.ndarray]:
    """A slope and smooth curves along one axis, such as belts of latitude."""
    count = min(int(len(axis) ** 0.5 / _KNOT_SPACING), _MOST_KNOTS)
    knots = np.unique(np.quantile(axis, np.linspace(0, 1, count)))
    return natural_spline(axis, knots) if len(knots) > 2 else [axis]


def _nearest_earlier(xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both (unit, neighbour): the nearest among the units before it, and whether it has so many."""
    nearest, start = np.zeros((len(xy), _EARLIER), int), 0
    while start < len(xy):
        stop = min(max(2 * _EARLIER, start * 5 // 4), len(xy))
        found = KDTree(xy[:stop], balanced_tree=False).query(xy[start:stop], 2 * _EARLIER)[1]
        later = found >= np.arange(start, stop)[:, None]
        firsts = later.argsort(axis=1, kind="stable")[:, :_EARLIER]
        nearest[start:stop], start = np.take_along_axis(found, firsts, 1), stop
    known = nearest < np.arange(len(xy))[:, None]
    return nearest * known, known
