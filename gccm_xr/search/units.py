"""The two sides of a search: the units to predict, and the library units."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from gccm_xr.data.reader import Units
from gccm_xr.kernels import lanes, tree
from gccm_xr.kernels.exclusion import sites
from gccm_xr.kernels.partition import Partition, partition
from gccm_xr.kernels.pool import Members, Packets, Pool
from gccm_xr.search.rule import Rule


class Queries(NamedTuple):
    """Units to predict, ordered so that the eight of each packet have similar states."""

    order: np.ndarray  # each one's place among the `Units` that were given
    ids: np.ndarray
    observed: np.ndarray  # (target, unit)
    packets: Packets

    @classmethod
    def of(cls, units: Units, rule: Rule) -> Queries:
        states = rule.states(units)
        order = partition(states, lanes.LANES, lanes.LANES).order
        ids, observed = units.ids[order], rule.values(units)[order]
        packets = Packets(
            lanes.pack(states[order], np.nan),
            lanes.pack(sites(ids, rule.exclusion.width).astype(np.int64), -1),
            lanes.pack(observed, np.nan),
        )
        return cls(order, ids, observed.T.copy(), packets)

    def spans(self, size: float) -> list[slice]:
        """Cut into blocks of about so many units, in whole packets."""
        step = lanes.LANES * max(1, math.ceil(size / lanes.LANES))
        return [slice(start, start + step) for start in range(0, len(self.ids), step)]

    def block(self, span: slice) -> Queries:
        packets = self.packets.part(range(span.start // lanes.LANES, span.stop // lanes.LANES))
        return Queries(self.order[span], self.ids[span], self.observed[:, span], packets)


class Library:
    """Library units, partitioned so that a tree over any subset of them is cheap."""

    def __init__(self, units: Units, rule: Rule) -> None:
        self.ids, self.values = units.ids, np.ascontiguousarray(rule.values(units))
        self.pool = Pool(rule.states(units), sites(units.ids, rule.exclusion.width))
        # Made here if tasks will share it, and otherwise only on demand.
        self._parts = None if rule.scans(len(self.ids)) else self._partition()
        self._ranks = units.ranks
        self._by_rank: np.ndarray | None = None  # a tile's ranks are its positions
        if (units.ranks[1:] < units.ranks[:-1]).any():
            self._by_rank = np.argsort(units.ranks, kind="stable").astype(np.int32)
            self._ranks = units.ranks[self._by_rank]
        self.span = int(self._ranks[0]), int(self._ranks[-1]) + 1

    def _partition(self) -> tuple[Partition, np.ndarray]:
        """The pool's partition, and each position's place in it."""
        parts, places = partition(self.pool.states, tree.LEAF), np.empty(len(self.ids), np.int32)
        places[parts.order] = np.arange(len(self.ids), dtype=np.int32)
        return parts, places

    def __sizeof__(self) -> int:
        """Lets Dask weigh the cost of moving it."""
        return sum(a.nbytes for a in (self.ids, self.values, *self.pool)) + 24 * len(self.ids)

    def positions_of(self, ranks: np.ndarray) -> np.ndarray:
        start, stop = self.span
        unbroken = stop - start == len(self.ids)
        order = ranks - start if unbroken else self._ranks.searchsorted(ranks)
        return order if self._by_rank is None else self._by_rank[order]

    def everything(self) -> Members:
        return Members.of([np.arange(len(self.ids), dtype=np.int32)])

    def forest(self, members: Members) -> tree.Forest:
        parts, by_position = self._parts = self._parts or self._partition()
        places = by_position[members.positions]
        for start, stop in itertools.pairwise(members.bounds.tolist()):
            places[start:stop].sort()
        return tree.plant(self.pool, parts, places, members.bounds, members.extends)
