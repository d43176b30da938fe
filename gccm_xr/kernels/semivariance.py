"""Semivariances of many maps over listed pairs of units."""

import numpy as np

from gccm_xr.kernels.compiler import kernel


def semivariances(maps: np.ndarray, pairs: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Half the mean squared difference in each range of pairs, over the columns of (unit, map)."""
    totals = np.zeros((len(bounds) - 1, maps.shape[1]))
    _add_squares(maps, pairs, bounds, totals)
    return totals.mean(axis=1) / (2 * np.diff(bounds))


@kernel
def _add_squares(
    maps: np.ndarray, pairs: np.ndarray, bounds: np.ndarray, totals: np.ndarray
) -> None:
    for group in range(len(totals)):
        for pair in range(bounds[group], bounds[group + 1]):
            first, second = maps[pairs[pair, 0]], maps[pairs[pair, 1]]
            for column in range(maps.shape[1]):
                totals[group, column] += (first[column] - second[column]) ** 2
