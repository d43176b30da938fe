"""The distance between states, and the keys by which every search orders candidates.

A key is one integer: the squared distance, rounded to 32 bits, above the candidate's position in
a pool that is in unit order. Comparing keys therefore orders by (distance, unit), and distances
that differ only by floating-point noise tie, whatever the data's scale or offset.
"""

from typing import NamedTuple

import numpy as np

from gccm_xr.kernels import lanes
from gccm_xr.kernels.compiler import inline
from gccm_xr.kernels.lanes import Vector, load, maximum, minimum, splat, store, where

POSITION_BITS = 24
POSITION_MASK = (1 << POSITION_BITS) - 1
NO_CANDIDATE = np.iinfo(np.int64).max
_DROPPED_BITS = 20
# States are scaled to a range of about 1, so a distance under 2**-46 is noise and counts as 0.
_ZERO_BITS = int(np.float64(2.0**-92).view(np.int64))


class Metric(NamedTuple):
    rings: np.ndarray  # where each group of components starts, and the last ends
    manhattan: bool
    average: bool

    @property
    def lags(self) -> int:
        return int(self.rings[-1])


@inline
def _squared(
    queries: np.ndarray, packet: int, rows: np.ndarray, row: int, box: bool, metric: Metric
) -> Vector:
    """Squared distance from a packet to a state, or to the nearest point of a box of states.

    A box is two rows, its low and high corners. The result is NaN where nothing is shared.
    """
    rings = len(metric.rings) - 1
    ring_total, shared_rings = splat(0.0), splat(0.0)
    for ring in range(rings):
        total, shared = splat(0.0), splat(0.0)
        for lag in range(metric.rings[ring], metric.rings[ring + 1]):
            query = load(queries, packet * queries.shape[1] + lag)
            other = splat(rows[row, lag])
            if box:
                other = minimum(maximum(query, other), rows[row + 1, lag])
            gap = query - other
            term = lanes.absolute(gap) if metric.manhattan else gap * gap
            total = total + maximum(term, 0.0)
            shared = where(term == term, shared + 1.0, shared)
        mean = total / (shared if metric.average else minimum(shared, 1.0))
        if rings == 1:
            return mean * mean if metric.manhattan else mean
        ring_total = ring_total + maximum(mean if metric.manhattan else lanes.sqrt(mean), 0.0)
        shared_rings = shared_rings + minimum(shared, 1.0)
    mean = ring_total / shared_rings
    return mean * mean


@inline
def key_of(
    queries: np.ndarray,
    packet: int,
    rows: np.ndarray,
    row: int,
    box: bool,
    position: int,
    metric: Metric,
) -> Vector:
    """The key of a state, or a bound below every key in a box whose first position is given."""
    squared = _squared(queries, packet, rows, row, box, metric)
    bits = lanes.view_ints(squared) + ((1 << _DROPPED_BITS - 1) - _ZERO_BITS)
    key = maximum(bits, 0) >> _DROPPED_BITS << POSITION_BITS | position
    return where(squared == squared, key, NO_CANDIDATE)


@inline
def squared_distance_of(key: Vector) -> Vector:
    return lanes.view_floats((key >> POSITION_BITS << _DROPPED_BITS) + _ZERO_BITS)


@inline
def insert(nearest: np.ndarray, start: int, k: int, key: Vector) -> Vector:
    """Put a key into the sorted list of k at row `start`; return the list's new last key."""
    below = splat(0)
    kept = key
    for row in range(start, start + k):
        held = load(nearest, row)
        kept = minimum(held, maximum(below, key))
        store(nearest, row, kept)
        below = held
    return kept


@inline
def clear(nearest: np.ndarray, start: int, k: int) -> None:
    for row in range(start, start + k):
        store(nearest, row, NO_CANDIDATE)


@inline
def copy(source: np.ndarray, start: int, target: np.ndarray, to: int, k: int) -> None:
    for row in range(k):
        store(target, to + row, load(source, start + row))
