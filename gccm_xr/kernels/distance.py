"""The distance between states, and the keys by which every search orders candidates.

A key's bits are the squared distance, rounded to 32 bits, above the candidate's position in a pool
that is in unit order. Comparing keys therefore orders by (distance, unit), and distances that
differ only by floating-point noise tie, whatever the data's scale or offset. Keys are held as
positive floats, which order as their bits do: most processors have no minimum of 64-bit integers.
"""

from typing import NamedTuple

import numpy as np

from gccm_xr.kernels import lanes
from gccm_xr.kernels.compiler import inline
from gccm_xr.kernels.lanes import (
    LANES,
    Vector,
    element,
    greater,
    lesser,
    load,
    maximum,
    minimum,
    splat,
    store,
    where,
)

POSITION_BITS = 24
POSITION_MASK = (1 << POSITION_BITS) - 1
NO_CANDIDATE = np.inf  # its position is 0
_DROPPED_BITS = 20
# States are scaled to a range of about 1, so a distance under 2**-46 is noise and counts as 0.
_ZERO, _FARTHEST = 2.0**-92, 2.0**35
_SHIFT = POSITION_BITS - _DROPPED_BITS
# Keys start at the smallest normal float, since a process may have chosen to flush smaller ones.
_OFFSET = (1 << (52 - _SHIFT)) - int(np.float64(_ZERO).view(np.int64))
LAST_ZERO_KEY = np.int64(1 << 52 | POSITION_MASK).view(np.float64)


class Metric(NamedTuple):
    rings: np.ndarray  # where each group of components starts, and the last ends
    manhattan: bool
    average: bool

    @property
    def lags(self) -> int:
        return int(self.rings[-1])


class Pair(NamedTuple):
    """A packet of predicted states, and the one state or box of states that it is compared with."""

    queries: np.ndarray  # (packet, lag, lane)
    packet: int
    rows: np.ndarray  # (row, lag)
    row: int
    box: bool  # whether this row and the next are the low and high corners of a box


@inline
def _term(pair: Pair, lag: int, manhattan: bool) -> Vector:
    queries, packet, rows, row, box = pair
    lags = queries.shape[1]
    query, other = load(queries, packet * lags + lag), splat(element(rows, row * lags + lag))
    if box:
        other = minimum(maximum(query, other), element(rows, (row + 1) * lags + lag))
    gap = query - other
    return lanes.absolute(gap) if manhattan else gap * gap


@inline
def _ring(pair: Pair, start: int, stop: int, manhattan: bool, average: bool) -> Vector:
    """The sum or mean of the differences in some lags; NaN where none is shared."""
    total = _term(pair, start, manhattan)
    for lag in range(start + 1, stop):
        total = total + _term(pair, lag, manhattan)
    if lanes.count(total == total) == LANES:  # nothing is missing, so nothing needs counting
        return total * (1 / (stop - start) if average else 1.0)
    total, shared = splat(0.0), splat(0.0)
    for lag in range(start, stop):
        term = _term(pair, lag, manhattan)
        total = total + maximum(term, 0.0)
        shared = shared + where(term == term, 1.0, 0.0)
    return total * (1.0 / (shared if average else minimum(shared, 1.0)))


@inline
def _squared(pair: Pair, metric: Metric) -> Vector:
    """Squared distance to the state, or to the box's nearest point; NaN where nothing is shared."""
    rings, manhattan, average = metric
    if len(rings) == 2:
        lags = pair.queries.shape[1]
        if lags == 3 and average and not manhattan:
            # The defaults, as constants: the unrolled loop is twice as fast.
            return _ring(pair, 0, 3, False, True)
        mean = _ring(pair, 0, lags, manhattan, average)
        return mean * mean if manhattan else mean
    total, shared = splat(0.0), splat(0.0)
    for ring in range(len(rings) - 1):
        start, stop = element(rings, ring), element(rings, ring + 1)
        mean = _ring(pair, start, stop, manhattan, average)
        total = total + maximum(mean if manhattan else lanes.sqrt(mean), 0.0)
        shared = where(mean == mean, shared + 1.0, shared)
    mean = total / shared
    return mean * mean


@inline
def key_of(pair: Pair, position: int, metric: Metric) -> Vector:
    """The key of a state, or a bound below every key in a box whose first position is given."""
    squared = _squared(pair, metric)
    bits = lanes.view_ints(maximum(squared, _ZERO)) + (_OFFSET + (1 << (_DROPPED_BITS - 1)))
    key = lanes.view_floats(((bits << _SHIFT) & ~POSITION_MASK) | position)
    return where(squared < _FARTHEST, key, NO_CANDIDATE)


def _squared_bits(bits: Vector) -> Vector:
    return ((bits & ~POSITION_MASK) >> _SHIFT) - _OFFSET


_squared_bits_in_kernel = inline(_squared_bits)


@inline
def distance_of(key: Vector) -> Vector:
    return lanes.sqrt(lanes.view_floats(_squared_bits_in_kernel(lanes.view_ints(key))))


def decoded(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions and distances in an array of keys; 0 and NaN where there is no candidate."""
    bits = keys.view(np.int64)
    distances = np.sqrt(_squared_bits(bits).view(np.float64)) * (keys > LAST_ZERO_KEY)
    return bits & POSITION_MASK, np.where(keys < NO_CANDIDATE, distances, np.nan)


@inline
def named_by(keys: np.ndarray, row: int, values: np.ndarray, column: int) -> Vector:
    """One column of (position, column), at the positions of a row of keys."""
    found = splat(0.0)
    for lane in range(LANES):
        position = lanes.view_int(element(keys, row * LANES + lane)) & POSITION_MASK
        found = lanes.with_lane(found, lane, element(values, position * values.shape[1] + column))
    return found


@inline
def insert(nearest: np.ndarray, start: int, k: int, key: Vector) -> Vector:
    """Put a key into the sorted list of k at row `start`; return the list's new last key."""
    below = splat(0.0)
    kept = key
    for row in range(start, start + k):
        held = load(nearest, row)
        kept = lesser(held, greater(below, key))
        store(nearest, row, kept)
        below = held
    return kept


@inline
def absorb(
    nearest: np.ndarray, start: int, k: int, source: np.ndarray, at: int, count: int
) -> bool:
    """Put a sorted list into the list of k at row `start`, four keys at a time; tell if any fit."""
    stop, none = start + k, splat(NO_CANDIDATE)
    for done in range(0, count, 4):
        a = load(source, at + done)
        if not lanes.to_bits(a < load(nearest, stop - 1)):
            return done > 0
        b = load(source, at + done + 1) if done + 1 < count else none
        c = load(source, at + done + 2) if done + 2 < count else none
        d = load(source, at + done + 3) if done + 3 < count else none
        # The i-th of a merge is the least max(held[i - j], new[j - 1]) over j.
        back1, back2, back3, back4 = splat(0.0), none, none, none
        for row in range(start + done, stop):
            held = load(nearest, row)
            near = lesser(greater(back1, a), greater(back2, b))
            far = lesser(greater(back3, c), greater(back4, d))
            store(nearest, row, lesser(held, lesser(near, far)))
            back1, back2, back3, back4 = held, back1, back2, back3
    return True


@inline
def clear(nearest: np.ndarray, start: int, k: int) -> None:
    for row in range(start, start + k):
        store(nearest, row, NO_CANDIDATE)


@inline
def copy(source: np.ndarray, start: int, target: np.ndarray, to: int, k: int) -> None:
    for row in range(k):
        store(target, to + row, load(source, start + row))
