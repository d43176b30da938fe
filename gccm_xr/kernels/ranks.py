"""How near a unit's neighbours lie in another space, as ranks among all its candidates."""

import numpy as np

from gccm_xr.kernels import lanes
from gccm_xr.kernels.compiler import kernel
from gccm_xr.kernels.distance import NO_CANDIDATE, POSITION_MASK, Metric, Pair, key_of
from gccm_xr.kernels.exclusion import Exclusion, Marks, allowed, mark
from gccm_xr.kernels.lanes import LANES, element, load, splat, store, where
from gccm_xr.kernels.pool import Packets, Pool


def mean_ranks(
    pool: Pool,
    positions: np.ndarray,
    packets: Packets,
    keys: np.ndarray,
    metric: Metric,
    exclusion: Exclusion,
) -> np.ndarray:
    """By unit, from 0 to 1, among the pool's `positions`. Equals share their middle rank.

    `keys` name the neighbours, as (packet, k, lane). NaN stands for a unit that has none.
    """
    ranks, scratch = lanes.empty(len(keys)), lanes.empty(keys.shape[1] + 1)
    _mean_ranks(pool, positions, packets, keys, metric, Marks.of(exclusion), scratch, ranks)
    return ranks.ravel()


@kernel
def _mean_ranks(
    pool: Pool,
    positions: np.ndarray,
    packets: Packets,
    keys: np.ndarray,
    metric: Metric,
    marks: Marks,
    reaches: np.ndarray,
    ranks: np.ndarray,
) -> None:
    count, k, _ = keys.shape
    for packet in range(count):
        # Each neighbour's distance as a key without a position, or 0, which no key is below.
        neighbours = splat(0.0)
        for j in range(k):
            for lane in range(LANES):
                at = lanes.view_int(keys[packet, j, lane]) & POSITION_MASK
                store(
                    reaches,
                    k,
                    key_of(Pair(packets.states, packet, pool.states, at, False), 0, metric),
                )
                known = max(keys[packet, j, lane], reaches[k, lane]) < NO_CANDIDATE
                reaches[j, lane] = reaches[k, lane] if known else 0.0
            neighbours = neighbours + where(load(reaches, j) <= 0.0, 0.0, 1.0)

        mark(marks, packets.sites, packet)
        nearer, as_near, candidates = splat(0.0), splat(0.0), splat(0.0)
        for member in range(len(positions)):
            at = element(positions, member)
            key = key_of(Pair(packets.states, packet, pool.states, at, False), 0, metric)
            key = allowed(key, marks, packets.sites, packet, pool.sites[at, 0], pool.sites[at, 1])
            candidates = candidates + where(key < NO_CANDIDATE, 1.0, 0.0)
            for j in range(k):
                nearer = nearer + where(key < load(reaches, j), 1.0, 0.0)
                as_near = as_near + where(key <= load(reaches, j), 1.0, 0.0)
        # A neighbour is as near as itself, which does not count.
        store(
            ranks, packet, (nearer + as_near - neighbours) / (neighbours * (candidates - 1.0) * 2.0)
        )
