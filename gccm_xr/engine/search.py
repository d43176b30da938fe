"""A search and its two sides: the library units, and the units to predict."""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gccm_xr.engine.atlas import Domain, Reading, Units
from gccm_xr.kernels import lanes, tree
from gccm_xr.kernels.distance import Metric
from gccm_xr.kernels.exclusion import Zone, sites
from gccm_xr.kernels.partition import Partition, partition
from gccm_xr.kernels.pool import Members, Packets, Pool

POOL_VALUES = 12_000_000  # numbers that one task holds of a library
_SCANNED_UNITS = 300_000


class Costs(NamedTuple):
    """Rough nanoseconds. They only decide how work is cut, and between exact searches."""

    batch: float  # whatever libraries it holds
    library: float
    member: float
    listing: float  # of a member, which each block of predicted units pays again

    def of(self, libraries: int, members: int) -> float:
        return libraries * self.library + members * (self.member + self.listing)


@dataclass(frozen=True, eq=False)
class Rule:
    """What makes a unit one of the nearest, and how the nearest predict.

    Each k is a variant of the simplex prediction. With `thetas`, each of those is a variant of
    the S-map, whose one k may be 0 for all candidates.
    """

    ks: tuple[int, ...]  # ascending
    metric: Metric  # may span only the first lags of the states
    zone: Zone
    thetas: tuple[float, ...] = ()

    @property
    def k(self) -> int:
        return self.ks[-1]

    @property
    def nearest(self) -> tuple[int, Metric, Zone]:
        return self.k, self.metric, self.zone

    @property
    def variants(self) -> int:
        return len(self.thetas or self.ks)

    def states(self, units: Units) -> np.ndarray:
        return np.ascontiguousarray(units.states[:, : self.metric.lags])

    def scans(self, n: int) -> bool:
        """Whether to use a table of distances to n units, not trees.

        An S-map needs every distance, and trees prune little in many lags.
        """
        lags = self.metric.lags
        return bool(self.thetas) or (lags > 4 and n <= min(_SCANNED_UNITS, 15 * lags**3))

    def costs(self, n: int, n_pred: int, causes: int) -> Costs:
        lags, zone = self.metric.lags, self.zone
        each = 10.0 * lags + 6 * self.k + 5 * causes
        walk = min(100 * zone.steps**2, 2 * len(zone.neighbours))
        if not self.scans(n):
            return Costs(n_pred * walk, n_pred * each, 0, 100)
        table, member = n * (0.6 + lags * 0.1), 0.1
        if self.thetas:
            fit = len(self.thetas) * (lags + 1) * (lags + causes) / 16
            each, member = each + fit * self.k, member + fit * (not self.k)
        return Costs(n_pred * (walk + table), n_pred * each, n_pred * member, 20)


@dataclass(frozen=True, eq=False)
class Search:
    """Neighbours in one embedding, shared by every cause that has the same valid units."""

    reading: Reading
    lib: Domain
    pred: Domain
    n_pred: int  # how many of them to predict
    rule: Rule

    @property
    def lags(self) -> int:
        return self.rule.metric.lags

    @cached_property
    def unit_values(self) -> int:
        """The numbers held for each library unit, bookkeeping included."""
        return self.reading.unit_bytes // 8 + 4

    @property
    def capacity(self) -> int:
        """The most library units that one task holds."""
        return POOL_VALUES // self.unit_values

    @property
    def streams(self) -> bool:
        """Whether the library is searched tile by tile. An S-map needs all of it at once."""
        return self.lib.census.n > self.capacity and not self.rule.thetas


class Queries:
    """Predicted units, ordered so that each packet's states lie close together."""

    def __init__(self, units: Units, rule: Rule) -> None:
        states = rule.states(units)
        order = self.order = partition(states, lanes.LANES, lanes.LANES).order
        self.ids, self.observed = units.ids[order], units.values[order]
        self.packets = Packets(
            lanes.pack(states[order], np.nan),
            lanes.pack(sites(self.ids, rule.zone.width).astype(np.int64), -1),
            lanes.pack(self.observed, np.nan),
        )


class Library:
    """Library units, partitioned so that a tree over any subset of them is cheap."""

    def __init__(self, units: Units, rule: Rule) -> None:
        self.ids, self.values = units.ids, units.values
        self.pool = Pool(rule.states(units), sites(units.ids, rule.zone.width))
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
