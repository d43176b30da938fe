"""Skill in every window of a raster, or every run of a table, from one set of distances.

A packet's keys to the whole library are computed once. The k smallest in a sliding range come
from a suffix of one block and a prefix of the next (van Herk's method, on lists of k), first down
the columns and then along the rows, so a window costs the same whatever its size. A run is a
window one row high. Predictions are redone only where a neighbour changes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gccm_xr.kernels import lanes
from gccm_xr.kernels.compiler import inline, kernel
from gccm_xr.kernels.distance import Metric, absorb, clear, copy
from gccm_xr.kernels.exclusion import Marks, Zone
from gccm_xr.kernels.lanes import LANES, load, to_bits
from gccm_xr.kernels.moments import MOMENTS, add_moments
from gccm_xr.kernels.pool import Packets, Pool
from gccm_xr.kernels.simplex import weigh, weighted_sum
from gccm_xr.kernels.table import fill, scan

_COLUMN_BYTES = 1 << 21


class Slide(NamedTuple):
    """Ranges of `length` that start at `first`, `first + step`, ..., `number` of them."""

    length: int
    step: int
    number: int
    first: int = 0

    @property
    def starts(self) -> range:
        return range(self.first, self.first + self.number * self.step, self.step)


class _Scratch(NamedTuple):
    keys: np.ndarray  # (position + 1, lane); the last row stands for empty cells
    columns: np.ndarray  # (column, window row, depth, lane)
    windows: np.ndarray  # (window column, k, lane)
    running: np.ndarray  # (k, lane)
    weights: np.ndarray  # (k, lane)
    current: np.ndarray  # (cause, moment) of the latest neighbours


def slide(
    pool: Pool,
    values: np.ndarray,
    cells: np.ndarray,
    shapes: Sequence[tuple[Slide, Slide]],
    packets: Packets,
    k: int,
    metric: Metric,
    zone: Zone,
) -> np.ndarray:
    """Moments (window, cause, moment) for each (down, across) shape in turn, row by row.

    `cells` is (column, row): each cell's position in the pool, or the pool's length if empty.
    """
    width, causes = len(cells), values.shape[1]
    bands, most = [], 0
    for down, across in shapes:
        depth = min(k, down.length)
        # Bands that fit the cache, unless each would then spend more on its first window.
        rows = max(down.length // down.step // 8 + 1, _COLUMN_BYTES // (width * depth * LANES * 8))
        for row in range(0, down.number, rows):
            count = min(rows, down.number - row)
            bands.append((down.length, down.step, count, down.starts[row], *across))
            most = max(most, count * depth)
    scratch = _Scratch(
        lanes.empty(len(values) + 1, dtype=np.int64),
        lanes.empty(width * most, dtype=np.int64),
        lanes.empty(max(across.number for _, across in shapes) * k, dtype=np.int64),
        lanes.empty(k, dtype=np.int64),
        lanes.empty(k),
        np.empty((causes, MOMENTS)),
    )
    sums = np.zeros((sum(down.number * across.number for down, across in shapes) * causes, MOMENTS))
    marks = Marks.of(zone)
    _slide(pool, values, cells, np.array(bands), packets, metric, zone, marks, scratch, sums)
    return sums.reshape(-1, causes, MOMENTS)


class _Line(NamedTuple):
    """Item i is the one key at row `items[i]`, or without items `depth` at `base + stride * i`."""

    items: np.ndarray
    base: int
    stride: int
    depth: int


@inline
def _absorb(
    source: np.ndarray, line: _Line, start: int, stop: int, k: int, into: np.ndarray
) -> None:
    if len(line.items):
        scan(source, line.items, start, stop, into, 0, k)
    else:
        for item in range(start, stop):
            absorb(into, 0, k, source, line.base + line.stride * item, line.depth)


@inline
def _smallest(
    source: np.ndarray,
    line: _Line,
    ranges: Slide,
    k: int,
    running: np.ndarray,
    target: np.ndarray,
    to: int,
) -> None:
    """Write each range's k smallest keys from row `to` on."""
    length, step, count, first = ranges
    begin = 0
    while begin < count:
        # Ranges begin..end-1 all reach the edge, where their suffix ends and their prefix starts.
        edge = first + begin * step + length
        end = min(count, begin + (length - 1) // step + 1)
        clear(running, 0, k)
        done = edge
        for i in range(end - 1, begin - 1, -1):
            _absorb(source, line, first + i * step, done, k, running)
            done = first + i * step
            copy(running, 0, target, to + i * k, k)
        clear(running, 0, k)
        done = edge
        for i in range(begin + 1, end):
            _absorb(source, line, done, first + i * step + length, k, running)
            done = first + i * step + length
            absorb(target, to + i * k, k, running, 0, k)
        begin = end


@inline
def _score(
    count: int,
    values: np.ndarray,
    observed: np.ndarray,
    packet: int,
    scratch: _Scratch,
    sums: np.ndarray,
    library: int,
) -> None:
    """Add a packet's moments to a row of windows, the first of which is `library`."""
    windows, weights, current = scratch.windows, scratch.weights, scratch.current
    k, causes = len(weights), len(current)
    for window in range(count):
        start = window * k
        same = lanes.from_bits(255 if window else 0)
        for row in range(start, start + k if window else 0):
            same = same & (load(windows, row) == load(windows, row - k))
        if to_bits(same) != 255:
            total = weigh(windows, start, weights)
            for cause in range(causes):
                for moment in range(MOMENTS):
                    current[cause, moment] = 0.0
                predicted = weighted_sum(windows, start, weights, values, cause) / total
                add_moments(predicted, load(observed, packet * causes + cause), current, cause)
        for cause in range(causes):
            for moment in range(MOMENTS):
                sums[(library + window) * causes + cause, moment] += current[cause, moment]


@kernel
def _slide(
    pool: Pool,
    values: np.ndarray,
    cells: np.ndarray,
    bands: np.ndarray,
    packets: Packets,
    metric: Metric,
    zone: Zone,
    marks: Marks,
    scratch: _Scratch,
    sums: np.ndarray,
) -> None:
    keys, columns, windows, running = scratch[:4]
    k = len(running)
    clear(keys, len(values), 1)
    for packet in range(len(packets.states)):
        fill(pool, packets, packet, metric, zone, marks, keys)
        library = 0
        for b in range(len(bands)):
            down = Slide(bands[b, 0], bands[b, 1], bands[b, 2], bands[b, 3])
            across = Slide(bands[b, 4], bands[b, 5], bands[b, 6], bands[b, 7])
            depth = min(k, down.length)
            stride = down.number * depth
            if cells.shape[1] > 1:
                for column in range(len(cells)):
                    line = _Line(cells[column], 0, 0, 1)
                    _smallest(keys, line, down, depth, running, columns, column * stride)
            for row in range(down.number):
                if cells.shape[1] > 1:
                    source, line = columns, _Line(cells[0, :0], row * depth, stride, depth)
                else:
                    source, line = keys, _Line(cells.reshape(-1), 0, 0, 1)
                _smallest(source, line, across, k, running, windows, 0)
                _score(across.number, values, packets.observed, packet, scratch, sums, library)
                library += across.number
