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
from gccm_xr.kernels.exclusion import Exclusion, Marks
from gccm_xr.kernels.lanes import LANES, element, load, store
from gccm_xr.kernels.moments import MOMENTS, add_moments
from gccm_xr.kernels.pool import Packets, Pool
from gccm_xr.kernels.simplex import weigh, weighted_sum
from gccm_xr.kernels.table import fill, scan

_COLUMN_BYTES = 1 << 23  # of a band's column lists, which affects only speed


class Slide(NamedTuple):
    """Ranges of `length` that start at `first`, `first + step`, ..., `number` of them."""

    length: int
    step: int
    number: int
    first: int = 0

    @property
    def starts(self) -> range:
        return range(self.first, self.first + self.number * self.step, self.step)


class _Lists(NamedTuple):
    """Lists of keys, one for each range. Neighbouring ranges often share theirs."""

    keys: np.ndarray  # (row, lane)
    rows: np.ndarray  # by range, where its list starts


class _Scratch(NamedTuple):
    table: np.ndarray  # (position + 1, lane); the last row stands for empty cells
    columns: _Lists  # by (window row, column)
    windows: _Lists  # by window column
    suffixes: _Lists
    running: np.ndarray  # (k, lane)
    weights: np.ndarray  # (k, lane)
    current: np.ndarray  # (cause, moment) of the latest neighbours


def _lists(count: int, k: int) -> _Lists:
    return _Lists(lanes.empty((count + 1) * k), np.empty(count, np.int32))


def slide(
    pool: Pool,
    values: np.ndarray,
    cells: np.ndarray,
    shapes: Sequence[tuple[Slide, Slide]],
    packets: Packets,
    k: int,
    metric: Metric,
    exclusion: Exclusion,
) -> np.ndarray:
    """Moments (window, cause, moment) for each (down, across) shape in turn, row by row.

    `cells` is (column, row): each cell's position in the pool, or the pool's length if empty.
    """
    width, causes = len(cells), values.shape[1]
    bands = []
    for down, across in shapes:
        # Bands that fit the cache, unless each would then spend more on its first window.
        rows = max(down.length // down.step // 8 + 1, _COLUMN_BYTES // (width * k * LANES * 8))
        for row in range(0, down.number, rows):
            count = min(rows, down.number - row)
            bands.append((Slide(down.length, down.step, count, down.starts[row]), across))
    most_down = max(down.number for down, _ in bands)
    most_across = max(across.number for _, across in bands)
    scratch = _Scratch(
        lanes.empty(len(values) + 1),
        _lists(width * most_down * (cells.shape[1] > 1), k),
        _lists(most_across, k),
        _lists(max(most_down, most_across), k),
        lanes.empty(k),
        lanes.empty(k),
        np.empty((causes, MOMENTS)),
    )
    sums = np.zeros((sum(down.number * across.number for down, across in shapes) * causes, MOMENTS))
    marks = Marks.of(exclusion)
    _slide(pool, values, cells, np.array(bands), packets, metric, marks, scratch, sums)
    return sums.reshape(-1, causes, MOMENTS)


@inline
def _add(
    source: np.ndarray,
    items: np.ndarray,
    depth: int,
    start: int,
    stop: int,
    into: np.ndarray,
    k: int,
) -> bool:
    """Put the `depth` keys at each of `items[start:stop]` into a list; tell if any went in."""
    if depth == 1:
        return scan(source, items, start, stop, into, 0, k)
    changed = False
    for item in range(start, stop):
        changed |= absorb(into, 0, k, source, element(items, item), depth)
    return changed


@inline
def _differ(keys: np.ndarray, one: int, other: int, k: int) -> bool:
    same = load(keys, one) == load(keys, other)
    for row in range(1, k):
        same = same & (load(keys, one + row) == load(keys, other + row))
    return lanes.count(same) < LANES


@inline
def _smallest(
    source: np.ndarray,
    items: np.ndarray,
    depth: int,
    ranges: Slide,
    k: int,
    running: np.ndarray,
    suffixes: _Lists,
    target: np.ndarray,
    free: int,
    rows: np.ndarray,
    ordered: bool,
) -> int:
    """List each range's k smallest keys from row `free` of `target` on; return the next free."""
    length, step, count, first = ranges
    begin = 0
    while begin < count:
        # Ranges begin..end-1 all reach the edge, where their suffix ends and their prefix starts.
        edge = first + begin * step + length
        end = min(count, begin + (length - 1) // step + 1)
        clear(running, 0, k)
        done, row = edge, -k
        for i in range(end - 1, begin - 1, -1):
            if _add(source, items, depth, first + i * step, done, running, k) or row < 0:
                row += k
                copy(running, 0, suffixes.keys, row, k)
            suffixes.rows[i], done = row, first + i * step
        clear(running, 0, k)
        done, row = edge, -1
        for i in range(begin, end):
            stop = first + i * step + length
            if _add(source, items, depth, done, stop, running, k) or suffixes.rows[i] != row:
                row = suffixes.rows[i]
                if ordered:
                    copy(suffixes.keys, row, target, free, k)
                    absorb(target, free, k, running, 0, k)
                else:  # one list against the other reversed leaves the k smallest, unsorted
                    for j in range(k):
                        pair = load(suffixes.keys, row + j), load(running, k - 1 - j)
                        store(target, free + j, lanes.lesser(*pair))
                if i == 0 or _differ(target, free, free - k, k):
                    free += k
            rows[i], done = free - k, stop
        begin = end
    return free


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
    (keys, rows), weights, current = scratch.windows, scratch.weights, scratch.current
    causes, start = len(current), -1
    for window in range(count):
        if rows[window] != start:
            start = rows[window]
            total = weigh(keys, start, weights)
            for cause in range(causes):
                for moment in range(MOMENTS):
                    current[cause, moment] = 0.0
                predicted = weighted_sum(keys, start, weights, values, cause) / total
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
    marks: Marks,
    scratch: _Scratch,
    sums: np.ndarray,
) -> None:
    table, columns, windows, suffixes, running = scratch[:5]
    k, (width, height) = len(running), cells.shape
    clear(table, len(values), 1)
    for packet in range(len(packets.states)):
        fill(pool, packets, packet, metric, marks, table)
        library = 0
        for b in range(len(bands)):
            down = Slide(bands[b, 0, 0], bands[b, 0, 1], bands[b, 0, 2], bands[b, 0, 3])
            across = Slide(bands[b, 1, 0], bands[b, 1, 1], bands[b, 1, 2], bands[b, 1, 3])
            depth, free = min(k, down.length), 0
            for column in range(width if height > 1 else 0):
                rows = columns.rows[column::width]
                strip = table, cells[column], 1, down, depth
                free = _smallest(*strip, running, suffixes, columns.keys, free, rows, True)
            for row in range(down.number):
                source, items = table, cells.reshape(-1)
                if height > 1:
                    source, items = columns.keys, columns.rows[row * width : (row + 1) * width]
                line = source, items, depth, across, k
                _smallest(*line, running, suffixes, windows.keys, 0, windows.rows, False)
                _score(across.number, values, packets.observed, packet, scratch, sums, library)
                library += across.number
