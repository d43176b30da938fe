"""A search and its two sides: the library units, and the units to predict."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from gccm_xr.engine.atlas import Domain, Reading, Units
from gccm_xr.engine.tasks import constant
from gccm_xr.kernels import lanes, tree
from gccm_xr.kernels.distance import Metric
from gccm_xr.kernels.exclusion import Zone, sites
from gccm_xr.kernels.moments import MOMENTS, moments
from gccm_xr.kernels.partition import partition
from gccm_xr.kernels.pool import Packets, Pool
from gccm_xr.kernels.simplex import predict
from gccm_xr.space.protocol import Space

POOL_VALUES = 12_000_000  # numbers that one task holds of a library
_KEYS_AT_ONCE = 1 << 18  # few enough to stay in the cache


class Rule(NamedTuple):
    """What makes a unit one of the nearest."""

    k: int
    metric: Metric
    zone: Zone

    def states(self, units: Units) -> np.ndarray:
        return np.ascontiguousarray(units.states[:, : self.metric.lags])


@dataclass(frozen=True, eq=False)
class Search:
    """Neighbours in one embedding, shared by every cause that has the same valid units."""

    reading: Reading
    lib: Domain
    pred: Domain
    n_pred: int  # how many of them to predict
    ks: tuple[int, ...]  # ascending; the full library predicts with each, the others with the last
    metric: Metric  # may span only the first lags of the reading, which other searches then share
    exclusion: int

    @property
    def k(self) -> int:
        return self.ks[-1]

    @property
    def lags(self) -> int:
        return self.metric.lags

    @cached_property
    def unit_values(self) -> int:
        """The numbers held for each library unit, bookkeeping included."""
        return len(self.reading.embedding.lag_orders) + len(self.reading.targets) + 6

    def rule(self, space: Space) -> Delayed:
        return constant(Rule(self.k, self.metric, space.zone(self.exclusion)))

    @property
    def capacity(self) -> int:
        """The most library units that one task holds."""
        return POOL_VALUES // self.unit_values


class Queries:
    """Predicted units, ordered so that each packet's states lie close together."""

    def __init__(self, units: Units, rule: Rule) -> None:
        states = rule.states(units)
        order = partition(states, lanes.LANES, lanes.LANES).order
        self.ids, self.observed = units.ids[order], units.values[order]
        self.packets = Packets(
            lanes.pack(states[order], np.nan),
            lanes.pack(sites(self.ids, rule.zone.width), -1),
            lanes.pack(self.observed, np.nan),
        )


class Library:
    """Library units, partitioned so that a tree over any subset of them is cheap."""

    def __init__(self, units: Units, rule: Rule) -> None:
        self.ids, self.values = units.ids, units.values
        self.pool = Pool(rule.states(units), sites(units.ids, rule.zone.width))
        self._parts = partition(self.pool.states, tree.LEAF)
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
    sums = np.zeros((len(forest.extends), values.shape[1], MOMENTS))
    for start in range(0, len(packets.states), step):
        part = packets.part(range(start, start + step))
        sums += moments(predict(tree.search(forest, part, *rule), values), part.observed)
    return sums
