"""A search and its two sides: the library units, and the units to predict."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gccm_xr.engine.atlas import Domain, Reading, Units
from gccm_xr.kernels import lanes, tree
from gccm_xr.kernels.distance import Metric
from gccm_xr.kernels.exclusion import Zone, sites
from gccm_xr.kernels.moments import moments
from gccm_xr.kernels.partition import partition
from gccm_xr.kernels.pool import Packets, Pool
from gccm_xr.kernels.simplex import predict

POOL_VALUES = 12_000_000  # numbers that one task holds of a library
_KEYS_AT_ONCE = 1 << 18  # few enough to stay in the cache


class Rule(NamedTuple):
    """What makes a unit one of the nearest."""

    k: int
    metric: Metric
    zone: Zone


@dataclass(frozen=True, eq=False)
class Search:
    """Neighbours in one embedding, shared by every cause that has the same valid units."""

    reading: Reading
    lib: Domain
    pred: Domain
    n_pred: int  # how many of them to predict
    k: int
    metric: Metric
    exclusion: int

    @cached_property
    def lags(self) -> int:
        return int(self.metric.rings[-1])

    @property
    def unit_values(self) -> int:
        """The numbers held for each library unit, bookkeeping included."""
        return self.lags + len(self.reading.targets) + 6

    @property
    def capacity(self) -> int:
        """The most library units that one task holds."""
        return POOL_VALUES // self.unit_values


class Queries:
    """Predicted units, ordered so that each packet's states lie close together."""

    def __init__(self, units: Units, width: int) -> None:
        order = partition(units.states, lanes.LANES, lanes.LANES).order
        self.ids, self.observed = units.ids[order], units.values[order]
        self.packets = Packets(
            lanes.pack(units.states[order], np.nan),
            lanes.pack(sites(self.ids, width), -1),
            lanes.pack(self.observed, np.nan),
        )


class Library:
    """Library units, partitioned so that a tree over any subset of them is cheap."""

    def __init__(self, units: Units, width: int) -> None:
        self.ids, self.values = units.ids, units.values
        self.pool = Pool(units.states, sites(units.ids, width))
        self._parts = partition(units.states, tree.LEAF)
        self.places = np.empty(len(self.ids), np.int32)  # by position in the pool
        self.places[self._parts.order] = np.arange(len(self.ids), dtype=np.int32)
        by_rank = np.argsort(units.ranks, kind="stable")
        self._ranks, self._places_by_rank = units.ranks[by_rank], self.places[by_rank]
        self.span = int(self._ranks[0]), int(self._ranks[-1]) + 1

    def __sizeof__(self) -> int:
        """Lets Dask weigh the cost of moving it."""
        return sum(a.nbytes for a in (self.ids, self.values, *self.pool)) + 24 * len(self.ids)

    def places_of(self, ranks: np.ndarray) -> np.ndarray:
        start, stop = self.span
        unbroken = stop - start == len(self.ids)
        return self._places_by_rank[ranks - start if unbroken else self._ranks.searchsorted(ranks)]

    def forest(self, members: list[np.ndarray], extends: list[bool]) -> tree.Forest:
        """Trees over sets of places; one that `extends` adds its set to the library before it."""
        places = np.concatenate([np.sort(places) for places in members])
        bounds = np.cumsum([0, *map(len, members)])
        return tree.plant(self.pool, self._parts, places, bounds, np.array(extends))

    def whole(self) -> tree.Forest:
        return self.forest([self.places], [False])


def skill(forest: tree.Forest, values: np.ndarray, packets: Packets, rule: Rule) -> np.ndarray:
    """The moments of every library in a forest, as (library, cause, moment)."""
    width = len(forest.extends) * max(rule.k, values.shape[1]) * lanes.LANES
    step = max(1, _KEYS_AT_ONCE // width)
    parts = (packets.part(range(at, at + step)) for at in range(0, len(packets.states), step))
    return sum(moments(predict(tree.search(forest, p, *rule), values), p.observed) for p in parts)
