"""S-map predictions: a weighted linear fit of the cause on the states, at each predicted unit.

Candidates weigh exp(-theta x distance / mean distance), squared in the least squares. States with
a missing component are neither candidates nor predicted.
"""

from typing import NamedTuple

import numpy as np

from gccm_xr.kernels import lanes
from gccm_xr.kernels.compiler import inline, kernel
from gccm_xr.kernels.distance import NO_CANDIDATE, Metric, clear, copy, distance_of, named_by
from gccm_xr.kernels.exclusion import Exclusion, Marks
from gccm_xr.kernels.lanes import Vector, element, load, maximum, minimum, splat, store, where
from gccm_xr.kernels.pool import Members, Packets, Pool
from gccm_xr.kernels.simplex import decay
from gccm_xr.kernels.table import fill, scan

# A lag with less than this share of its mean square left, given the earlier ones, gets no slope.
_FLAT = 1e-10
_LARGEST_EXPONENT = 200.0  # within the range of `decay`; the weight is then 1e-87


class _Scratch(NamedTuple):
    table: np.ndarray  # (position, lane): keys
    distances: np.ndarray  # (position, lane): NaN for no candidate
    nearest: np.ndarray  # (k, lane)
    weights: np.ndarray  # (member, lane), a batch at a time
    row: np.ndarray  # (column, lane): a state less the predicted one, then the causes
    sums: np.ndarray  # (lag + 1, column, lane): weighted products, then weighted sums


def predict(
    pool: Pool,
    values: np.ndarray,
    members: Members,
    packets: Packets,
    k: int,
    thetas: np.ndarray,
    metric: Metric,
    exclusion: Exclusion,
) -> np.ndarray:
    """(library, packet, theta x cause, lane), from the k nearest candidates, or all if k is 0."""
    lags, causes = pool.states.shape[1], values.shape[1]
    incomplete = np.isnan(pool.states).any(axis=1, keepdims=True)
    rows = np.column_stack([np.where(incomplete, 0, pool.states), values])
    pool = Pool(np.where(incomplete, np.nan, pool.states), pool.sites)
    scratch = _Scratch(
        lanes.empty(len(rows)),
        lanes.empty(len(rows)),
        lanes.empty(k),
        lanes.empty(128),
        lanes.empty(lags + causes),
        lanes.empty(lags + 1, lags + causes),
    )
    predicted = lanes.empty(len(members.extends), len(packets.states), len(thetas) * causes)
    _predict(pool, rows, members, packets, thetas, metric, Marks.of(exclusion), scratch, predicted)
    return predicted


@inline
def _add_row(weight: Vector, row: np.ndarray, sums: np.ndarray, lags: int, columns: int) -> None:
    for i in range(columns):
        weighted = weight * load(row, i)
        store(sums, lags * columns + i, load(sums, lags * columns + i) + weighted)
        for j in range(lags):
            if j <= i:
                at = j * columns + i
                store(sums, at, lanes.fused(weighted, load(row, j), load(sums, at)))


@inline
def _accumulate(
    rows: np.ndarray,
    positions: np.ndarray,
    start: int,
    stop: int,
    queries: np.ndarray,
    packet: int,
    rate: Vector,
    closest: Vector,
    scratch: _Scratch,
    row: np.ndarray,
    sums: np.ndarray,
    lags: int,
    columns: int,
) -> Vector:
    """Fill `sums` for one library; return the sum of the weights."""
    _, distances, nearest, weights = scratch[:4]
    for at in range((lags + 1) * columns):
        store(sums, at, 0.0)
    total, k = splat(0.0), len(nearest)
    count = k or stop - start
    for first in range(0, count, len(weights)):
        some = min(len(weights), count - first)
        for i in range(some):  # a loop of its own, so that the slow exponentials overlap
            if k:
                distance = _distance_or_nan(load(nearest, first + i))
            else:
                distance = load(distances, element(positions, start + first + i))
            exponent = minimum((distance - closest) * rate, _LARGEST_EXPONENT)
            store(weights, i, where(distance == distance, decay(exponent), 0.0))
        for i in range(some):
            if k:
                for column in range(columns):
                    store(row, column, named_by(nearest, first + i, rows, column))
            else:
                position = element(positions, start + first + i)
                for column in range(columns):
                    store(row, column, element(rows, position * columns + column))
            for lag in range(lags):
                store(row, lag, load(row, lag) - load(queries, packet * lags + lag))
            _add_row(load(weights, i), row, sums, lags, columns)
            total = total + load(weights, i)
    return total


@inline
def _distance_or_nan(key: Vector) -> Vector:
    return where(key == NO_CANDIDATE, np.nan, distance_of(key))


@inline
def _solve(
    total: Vector, sums: np.ndarray, floors: np.ndarray, predicted: np.ndarray, to: int
) -> None:
    """Eliminate the lags one by one; what remains of each cause's mean is the fit's intercept."""
    lags, columns = sums.shape[0] - 1, sums.shape[1]
    means = lags * columns
    for i in range(columns):
        store(sums, means + i, load(sums, means + i) / total)
        for j in range(min(i + 1, lags)):
            raw = load(sums, j * columns + i) / total
            centred = raw - load(sums, means + i) * load(sums, means + j)
            store(sums, j * columns + i, centred)
            if i == j:
                store(floors, i, _FLAT * raw)
    for j in range(lags):
        pivot = load(sums, j * columns + j)
        pivot = where(pivot <= load(floors, j), np.inf, pivot)
        for i in range(j + 1, columns):
            slope = load(sums, j * columns + i) / pivot
            store(sums, means + i, load(sums, means + i) - slope * load(sums, means + j))
            for other in range(j + 1, min(i + 1, lags)):
                at = other * columns + i
                store(sums, at, load(sums, at) - slope * load(sums, j * columns + other))
    for cause in range(columns - lags):
        store(predicted, to + cause, load(sums, means + lags + cause))


@kernel
def _predict(
    pool: Pool,
    rows: np.ndarray,
    members: Members,
    packets: Packets,
    thetas: np.ndarray,
    metric: Metric,
    marks: Marks,
    scratch: _Scratch,
    predicted: np.ndarray,
) -> None:
    positions, bounds, extends = members
    table, distances, nearest, _, row, sums = scratch
    libraries, count, outputs, _ = predicted.shape
    lags, columns = pool.states.shape[1], rows.shape[1]
    for packet in range(count):
        fill(pool, packets, packet, metric, marks, table)
        for at in range(len(rows)):
            store(distances, at, _distance_or_nan(load(table, at)))
        start, summed, candidates, closest = 0, splat(0.0), splat(0.0), splat(np.inf)
        for library in range(libraries):
            stop = bounds[library + 1]
            if not extends[library]:
                start = bounds[library]
                summed, candidates, closest = splat(0.0), splat(0.0), splat(np.inf)
                clear(nearest, 0, len(nearest))
            for member in range(bounds[library], stop):
                distance = load(distances, element(positions, member))
                summed, closest = summed + maximum(distance, 0.0), minimum(distance, closest)
                candidates = candidates + where(distance == distance, 1.0, 0.0)
            if len(nearest):
                scan(table, positions, bounds[library], stop, nearest, 0, len(nearest))
            for i in range(len(thetas)):
                rate = 2 * thetas[i] * candidates / summed
                fit = rows, positions, start, stop, packets.states, packet, rate, closest
                if lags == 3 and columns == 4:  # the defaults, as constants, fit in registers
                    held = lanes.registers()
                    total = _accumulate(*fit, scratch, lanes.registers(), held, 3, 4)
                    copy(held, 0, sums, 0, 16)
                else:
                    total = _accumulate(*fit, scratch, row, sums, lags, columns)
                to = (library * count + packet) * outputs + i * (columns - lags)
                _solve(total, sums, row, predicted, to)
