"""Searching a table of a packet's keys to a whole pool, which many libraries then share.

It wins where states have too many components for a tree to prune.
"""

import numpy as np

from gccm_xr.kernels import lanes
from gccm_xr.kernels.compiler import inline, kernel
from gccm_xr.kernels.distance import Metric, Pair, clear, copy, insert, key_of
from gccm_xr.kernels.exclusion import Exclusion, Marks, allowed, mark
from gccm_xr.kernels.lanes import element, load, store, to_bits
from gccm_xr.kernels.pool import Members, Packets, Pool


@kernel
def fill(
    pool: Pool, packets: Packets, packet: int, metric: Metric, marks: Marks, table: np.ndarray
) -> None:
    """Write a packet's key to each unit of the pool."""
    mark(marks, packets.sites, packet)
    for at in range(len(pool.states)):
        key = key_of(Pair(packets.states, packet, pool.states, at, False), at, metric)
        row, column = pool.sites[at, 0], pool.sites[at, 1]
        store(table, at, allowed(key, marks, packets.sites, packet, row, column))


@inline
def scan(
    table: np.ndarray,
    positions: np.ndarray,
    start: int,
    stop: int,
    nearest: np.ndarray,
    to: int,
    k: int,
) -> bool:
    """Put the keys at `positions[start:stop]` into the list of k at row `to`; tell if any fit."""
    worst, changed = load(nearest, to + k - 1), False
    for member in range(start, stop):
        key = load(table, element(positions, member))
        if to_bits(key < worst):
            worst, changed = insert(nearest, to, k, key), True
    return changed


def search(
    pool: Pool, members: Members, packets: Packets, k: int, metric: Metric, exclusion: Exclusion
) -> np.ndarray:
    """The k smallest keys in each library, ascending, as (library, packet, k, lane)."""
    keys = lanes.empty(len(members.extends), len(packets.states), k)
    table = lanes.empty(len(pool.states))
    _search(pool, members, packets, metric, Marks.of(exclusion), table, keys)
    return keys


@kernel
def _search(
    pool: Pool,
    members: Members,
    packets: Packets,
    metric: Metric,
    marks: Marks,
    table: np.ndarray,
    keys: np.ndarray,
) -> None:
    positions, bounds, extends = members
    libraries, count, k, _ = keys.shape
    for packet in range(count):
        fill(pool, packets, packet, metric, marks, table)
        for library in range(libraries):
            nearest = (library * count + packet) * k
            if extends[library]:
                copy(keys, nearest - count * k, keys, nearest, k)
            else:
                clear(keys, nearest, k)
            scan(table, positions, bounds[library], bounds[library + 1], keys, nearest, k)
