"""Exact nearest neighbours in many libraries, eight predicted units at a time."""

from typing import NamedTuple

import numpy as np

from gccm_xr.kernels import lanes
from gccm_xr.kernels.compiler import kernel
from gccm_xr.kernels.distance import Metric, Pair, clear, copy, insert, key_of
from gccm_xr.kernels.exclusion import Exclusion, Marks, allowed, mark
from gccm_xr.kernels.lanes import element, load, store, to_bits
from gccm_xr.kernels.partition import Partition
from gccm_xr.kernels.pool import Packets, Pool

LEAF = 24  # the most states in a leaf, which affects only speed
_START, _STOP, _CHILD, _FIRST = range(4)


class Forest(NamedTuple):
    """One tree for each library, or for what a library adds to the one before it.

    Node t is the root of tree t. A box spans all reals in a lag that some of its states lack, and
    is NaN in one that they all lack.
    """

    extends: np.ndarray  # by tree, whether its library includes the previous one
    nodes: np.ndarray  # (node, 4): range of members, first child or 0, smallest position
    boxes: np.ndarray  # (2 x node, lag): low and high corners
    states: np.ndarray  # (member, lag)
    members: np.ndarray  # (member, 3): position in the pool, row, column


def plant(
    pool: Pool, parts: Partition, places: np.ndarray, bounds: np.ndarray, extends: np.ndarray
) -> Forest:
    """Trees over `places[bounds[t]:bounds[t + 1]]`, ascending indices into `parts.order`."""
    most = len(extends) + 2 * len(places)
    nodes, sources = np.empty((most, 4), np.int32), np.empty(most, np.int32)
    count = _branch(parts, places, bounds, nodes, sources)
    lags = pool.states.shape[1]
    forest = Forest(
        extends,
        nodes[:count],
        np.empty((2 * count, lags)),
        np.empty((len(places), lags)),
        np.empty((len(places), 3), np.int32),
    )
    _fill(pool, parts.order, places, forest)
    return forest


@kernel
def _branch(
    parts: Partition, places: np.ndarray, bounds: np.ndarray, nodes: np.ndarray, sources: np.ndarray
) -> int:
    """Copy the partition's cuts that divide a tree's members, down to full leaves."""
    count = len(bounds) - 1
    for tree in range(count):
        nodes[tree, _START], nodes[tree, _STOP], sources[tree] = bounds[tree], bounds[tree + 1], 0
    node = 0
    while node < count:
        start, stop, source = nodes[node, _START], nodes[node, _STOP], sources[node]
        nodes[node, _CHILD] = 0
        while stop - start > LEAF:
            cut, span = start, stop - start
            while span:
                half = span // 2
                cut += (span - half) * (places[cut + half] < parts.cuts[source])
                span = half
            source = parts.children[source] + (cut == start)
            if start < cut < stop:
                nodes[node, _CHILD] = count
                nodes[count, _START], nodes[count, _STOP] = start, cut
                nodes[count + 1, _START], nodes[count + 1, _STOP] = cut, stop
                sources[count], sources[count + 1] = source, source + 1
                count += 2
                break
        node += 1
    return count


@kernel
def _fill(pool: Pool, order: np.ndarray, places: np.ndarray, forest: Forest) -> None:
    _, nodes, boxes, states, members = forest
    for member in range(len(places)):
        position = members[member, 0] = order[places[member]]
        members[member, 1], members[member, 2] = pool.sites[position, 0], pool.sites[position, 1]
        for lag in range(states.shape[1]):
            states[member, lag] = pool.states[position, lag]
    for node in range(len(nodes) - 1, -1, -1):
        child = nodes[node, _CHILD]
        if child:
            rows, start, stop = boxes, 2 * child, 2 * child + 4
            first = min(nodes[child, _FIRST], nodes[child + 1, _FIRST])
        else:
            rows, start, stop = states, nodes[node, _START], nodes[node, _STOP]
            first = len(order)
            for member in range(start, stop):
                first = min(first, members[member, 0])
        nodes[node, _FIRST] = first
        for lag in range(states.shape[1]):
            low, high, missing = np.inf, -np.inf, 0
            for row in range(start, stop):
                value = rows[row, lag]
                low = value if value < low else low
                high = value if value > high else high
                missing += value != value
            if missing == stop - start:
                low = high = np.nan
            elif missing:
                low, high = -np.inf, np.inf
            boxes[2 * node, lag], boxes[2 * node + 1, lag] = low, high


def search(
    forest: Forest, packets: Packets, k: int, metric: Metric, exclusion: Exclusion
) -> np.ndarray:
    """The k smallest keys in each library, ascending, as (library, packet, k, lane)."""
    keys = lanes.empty(len(forest.extends), len(packets.states), k)
    depth = len(forest.nodes) // 2 + 1 + LEAF
    pending, floors = np.empty(depth, np.int64), lanes.empty(depth)
    _search(forest, packets, metric, Marks.of(exclusion), pending, floors, keys)
    return keys


@kernel
def _search(
    forest: Forest,
    packets: Packets,
    metric: Metric,
    marks: Marks,
    pending: np.ndarray,
    floors: np.ndarray,
    keys: np.ndarray,
) -> None:
    extends, nodes, boxes, states, members = forest
    queries, sites = packets.states, packets.sites
    count, k = keys.shape[1], keys.shape[2]
    for packet in range(count):
        mark(marks, sites, packet)
        for tree in range(len(extends)):
            nearest = (tree * count + packet) * k
            if extends[tree]:
                copy(keys, nearest - count * k, keys, nearest, k)
            else:
                clear(keys, nearest, k)
            worst = load(keys, nearest + k - 1)
            pending[0], depth = tree, 1
            store(floors, 0, 0.0)
            while depth:
                depth -= 1
                node, floor = pending[depth], load(floors, depth)
                while to_bits(floor < worst):
                    child = element(nodes, 4 * node + _CHILD)
                    if not child:
                        # Sift first, without a branch that the processor would guess wrongly.
                        top = depth
                        for at in range(element(nodes, 4 * node), element(nodes, 4 * node + _STOP)):
                            position = element(members, 3 * at)
                            key = key_of(Pair(queries, packet, states, at, False), position, metric)
                            pending[np.uint64(top)] = at
                            store(floors, top, key)
                            top += to_bits(key < worst) != 0
                        for i in range(depth, top):
                            site = 3 * element(pending, i) + 1
                            row, column = element(members, site), element(members, site + 1)
                            key = allowed(load(floors, i), marks, sites, packet, row, column)
                            worst = insert(keys, nearest, k, key)
                        break
                    one, two = child, child + 1
                    first = element(nodes, 4 * one + _FIRST)
                    second = element(nodes, 4 * two + _FIRST)
                    to_one = key_of(Pair(queries, packet, boxes, 2 * one, True), first, metric)
                    to_two = key_of(Pair(queries, packet, boxes, 2 * two, True), second, metric)
                    live = lanes.minimum(to_one, to_two) < worst
                    if 2 * lanes.count(live & (to_two < to_one)) > lanes.count(live):
                        one, two, to_one, to_two = two, one, to_two, to_one
                    pending[depth] = two
                    store(floors, depth, to_two)
                    depth += to_bits(to_two < worst) != 0
                    node, floor = one, to_one
