"""A map in six bands of scale, which add up to it less its plane.

Unlike details, which follow an order of the units, bands are the same when a map is turned over.
"""

import numpy as np
from scipy.spatial import KDTree

from gccm_xr.inference.details import unexplained
from gccm_xr.inference.geometry import Smoothing

_ROUNDS = 1, 3, 12, 32  # of smoothing from band to band: over 0.7, 1.4, 2.8 and 4.9 unit spacings
_NEAR = 10


class Bands:
    def __init__(self, xy: np.ndarray) -> None:
        xy = (xy - xy.mean(axis=0)) / (np.ptp(xy, axis=0).max() or 1)
        gaps, near = KDTree(xy).query(xy, _NEAR)
        # The weights fall to 0 at the farthest, so it does not matter which of equals that is.
        weights = (1 - (gaps / gaps[:, -1:].clip(1e-12)) ** 2) ** 2
        self.smoothed = Smoothing(weights, near)
        self._plane = np.column_stack([np.ones(len(xy)), xy])

    def of(self, maps: np.ndarray) -> np.ndarray:
        """(band, map, unit) from fine to broad, of (unit, map)."""
        bands, rest = [], unexplained(maps, self._plane)
        for rounds in _ROUNDS:
            smoother = self.smoothed(rest, rounds)
            bands.append(rest - smoother)
            rest = smoother
        # The finest is split again, to set noise of measurement apart.
        fine = self.smoothed(bands[0], 1)
        return np.array([band.T for band in (bands[0] - fine, fine, *bands[1:], rest)])
