"""Means over the rings round a unit. Each sum has a fixed order, so chunks cannot change it."""

import numpy as np

from gccm_xr.kernels.compiler import inline, kernel
from gccm_xr.kernels.lanes import element


@inline
def _mean(values: np.ndarray, origin: int, members: np.ndarray, start: int, stop: int) -> float:
    total, present = 0.0, 0
    for i in range(start, stop):
        value = element(values, origin + element(members, i))
        total += value if value == value else 0.0
        present += value == value
    return total / present


def offset_means(
    values: np.ndarray, cells: np.ndarray, offsets: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """Mean of a padded, flattened raster at each cell plus each group of offsets."""
    states = np.empty((len(cells), len(bounds) - 1))
    _offset_means(values, cells, offsets, bounds, states)
    return states


@kernel
def _offset_means(
    values: np.ndarray, cells: np.ndarray, offsets: np.ndarray, bounds: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(cells)):
        for lag in range(out.shape[1]):
            out[i, lag] = _mean(values, cells[i], offsets, bounds[lag], bounds[lag + 1])


def graph_means(
    values: np.ndarray, units: np.ndarray, starts: np.ndarray, edges: np.ndarray, orders: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Mean and number of the finite values at each of the ascending graph distances `orders`."""
    means, counts = np.empty((2, len(units), len(orders)))
    visitor, queue = np.full((2, len(values)), -1, np.int64)
    _graph_means(values, units, starts, edges, orders, visitor, queue, means, counts)
    return means, counts


@kernel
def _graph_means(
    values: np.ndarray,
    units: np.ndarray,
    starts: np.ndarray,
    edges: np.ndarray,
    orders: np.ndarray,
    visitor: np.ndarray,
    queue: np.ndarray,
    means: np.ndarray,
    counts: np.ndarray,
) -> None:
    for i in range(len(units)):
        queue[0], visitor[units[i]] = units[i], i
        ring, start, stop = 0, 0, 1
        for lag in range(len(orders)):
            while ring < orders[lag] and start < stop:
                end = stop
                for at in range(start, stop):
                    for edge in range(starts[queue[at]], starts[queue[at] + 1]):
                        if visitor[edges[edge]] != i:
                            queue[end], visitor[edges[edge]] = edges[edge], i
                            end += 1
                ring, start, stop = ring + 1, stop, end
            means[i, lag] = _mean(values, 0, queue, start, stop)
            counts[i, lag] = 0
            for at in range(start, stop):
                counts[i, lag] += values[queue[at]] == values[queue[at]]
