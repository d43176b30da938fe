"""Directional variograms, and their fit by a sum of Gaussian kernels."""

from typing import NamedTuple

import numpy as np

from gccm_xr.kernels.semivariance import semivariances

_PAIRS, _PAIRS_PER_UNIT = 200_000, 30
_FEWEST_IN_CLASS, _FEWEST_DISTINCT = 100, 16
_FLATTEST = 30  # how far below its octave's typical semivariance a direction may lie
_GROSS_MISFIT, _REFITS = 4, 3
_ANGLES = 12
_STRETCH = 3.0
_MODELLED_PAIRS = 48  # of each class, for the kernels' mean semivariances


class Model(NamedTuple):
    """A covariance: `nugget` at lag 0, plus each variance x exp(-|shape @ lag|^2 / 2)."""

    nugget: float
    variances: np.ndarray
    shapes: np.ndarray  # (kernel, 2, 2)


def _shapes(spacing: float, extent: float) -> np.ndarray:
    """At each half-octave of length, one round kernel and one stretched along each angle."""
    lengths = spacing / 2 * 2 ** np.arange(0, np.log2(extent / spacing) + 1e-6, 0.5)
    angles = np.arange(_ANGLES) * np.pi / _ANGLES
    cos, sin = np.cos(angles), np.sin(angles)
    stretched = np.array([[cos / _STRETCH, sin / _STRETCH], [-sin * _STRETCH, cos * _STRETCH]])
    forms = np.concatenate([np.eye(2)[None], stretched.transpose(2, 0, 1)])
    return (forms / lengths[:, None, None, None]).reshape(-1, 2, 2)


class Variogram:
    """Pairs of units in classes of distance and direction. Every layer of a map can share them."""

    def __init__(self, xy: np.ndarray, rng: np.random.Generator) -> None:
        from scipy.spatial import KDTree

        tree = KDTree(xy, leafsize=8, balanced_tree=False)
        gaps = tree.query(xy, 2)[0][:, 1]
        extent = float(np.hypot(*np.ptp(xy, axis=0)))
        spacing = min(float(np.median(gaps[gaps > 0])) if gaps.any() else extent / 100, extent / 4)

        count = min(_PAIRS, _PAIRS_PER_UNIT * len(xy))
        first = np.sort(rng.integers(len(xy), size=count))
        distance = np.exp(rng.uniform(np.log(0.7 * spacing), np.log(extent / 2), count))
        angle = rng.uniform(0, 2 * np.pi, count)
        second = tree.query(xy[first] + (distance * [np.cos(angle), np.sin(angle)]).T)[1]
        pairs = rng.permutation(np.column_stack([first, second]))

        lags = xy[pairs[:, 1]] - xy[pairs[:, 0]]
        apart = lags.any(axis=1)
        pairs, lags = pairs[apart], lags[apart]
        # Rounding puts a raster's own steps and diagonals in the middle of their classes.
        octave = np.rint(2 * np.log2(np.hypot(*lags.T) / spacing)).clip(-2).astype(int) + 2
        sector = np.rint(np.arctan2(*lags.T[::-1]) * _ANGLES / np.pi).astype(int) % _ANGLES
        classes = (octave * (_ANGLES + 1) + sector).astype(np.int16)
        sizes = np.bincount(classes)
        common = sizes[classes] >= min(_FEWEST_IN_CLASS, np.median(sizes[sizes > 0]))
        # Among scattered points, a class may be a few pairs drawn again and again, and then comes
        # out near 0 by chance. Such classes are pooled over directions, and dropped if still thin.
        firsts = np.unique(np.sort(pairs) @ [len(xy), 1], return_index=True)[1]

        def thin(fewest: int) -> np.ndarray:
            return np.bincount(classes[firsts], minlength=classes.max() + 1)[classes] < fewest

        classes += thin(_FEWEST_DISTINCT) * common * (_ANGLES - sector).astype(np.int16)
        kept = np.flatnonzero(common & ~thin(_FEWEST_DISTINCT))
        order = kept[np.argsort(classes[kept], kind="stable")]
        self._pairs, lags = pairs[order], lags[order]
        labels, starts = np.unique(classes[order], return_index=True)
        self._bounds, self._octaves = np.r_[starts, len(order)], labels // (_ANGLES + 1)
        self._squared_lags = np.add.reduceat((lags**2).sum(axis=1), starts) / np.diff(self._bounds)

        self._shapes = _shapes(spacing, extent)
        some = self._bounds[:-1, None] + np.arange(_MODELLED_PAIRS) % np.diff(self._bounds)[:, None]
        x, y = lags[some.ravel()].T
        forms = np.einsum("kij,kil->jlk", self._shapes, self._shapes).reshape(4, -1)
        squared = np.column_stack([x * x, x * y, x * y, y * y]) @ forms
        kernels = -np.expm1(-squared.clip(max=80) / 2).reshape(*some.shape, -1).mean(axis=1)
        self._design = np.column_stack([np.ones(len(kernels)), kernels])

    def of(self, maps: np.ndarray) -> np.ndarray:
        """The semivariance of each class, averaged over the columns of (unit, map)."""
        gamma = semivariances(np.ascontiguousarray(maps), self._pairs, self._bounds)
        # A fit in relative terms would collapse onto a class near 0, as stripes and ties give. No
        # variogram falls faster than the square of the lag, so raise any far below that.
        floor = np.full(len(gamma), 1e-9 * gamma.max())
        for octave in np.unique(self._octaves):
            level, lag = (
                np.median(v[self._octaves == octave]) for v in (gamma, self._squared_lags)
            )
            floor = np.maximum(floor, level * np.minimum(1, self._squared_lags / lag) / _FLATTEST)
        return np.maximum(gamma, floor)

    def fit(self, gamma: np.ndarray) -> tuple[Model, np.ndarray]:
        """The model nearest to these semivariances in relative terms, and its own."""
        from scipy.optimize import nnls

        def solved(scale: np.ndarray) -> np.ndarray:
            design = self._design / scale[:, None]
            return nnls(design, gamma / scale, maxiter=100 * design.shape[1])[0]

        gamma = np.maximum(gamma, 1e-9 * gamma.max())
        weights = solved(gamma)
        if (gamma > _GROSS_MISFIT * (self._design @ weights)).any():
            # Low classes, as from repeated sites, have dragged the model under the others. Judged
            # against the model where that is higher, they count no more than any other.
            weights = solved(np.maximum(gamma, np.median(gamma)))
            for _ in range(_REFITS):
                weights = solved(np.maximum(gamma, self._design @ weights))
        active = weights[1:] > 1e-12 * weights.max()
        return Model(weights[0], weights[1:][active], self._shapes[active]), self._design @ weights
