"""Nearest neighbours by library and unit. The kernels' packets and lanes end here."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gccm_xr.kernels import lanes, ranks, simplex, smap, table, tree
from gccm_xr.kernels.distance import decoded
from gccm_xr.kernels.pool import Members, Pool
from gccm_xr.search.rule import Rule
from gccm_xr.search.units import Library, Queries


def _by_unit(packed: np.ndarray, units: int) -> np.ndarray:
    """(library, column, unit), from the kernels' (library, packet, column, lane)."""
    return packed.transpose(0, 2, 1, 3).reshape(len(packed), packed.shape[2], -1)[..., :units]


@dataclass(frozen=True)
class Neighbours:
    """In each of some libraries, the k nearest to each of a block of units, nearest first."""

    _keys: np.ndarray
    values: np.ndarray  # (library unit, target)
    observed: np.ndarray  # (target, unit)
    _searched: Any = None  # the `Index` and `Queries`, if the libraries were held whole

    def first(self, k: int) -> Neighbours:
        return replace(self, _keys=self._keys[:, :, :k])

    def indices_and_distances(self) -> tuple[np.ndarray, np.ndarray]:
        """Both (library, k, unit). Indices are rows of `values`; a lacking one has distance NaN."""
        return decoded(np.ascontiguousarray(_by_unit(self._keys, self.observed.shape[1])))

    def weighted_means(self) -> np.ndarray:
        """(library, target, unit), with weights exp(-distance / nearest distance)."""
        return simplex.predict(self._keys, self.values)[..., : self.observed.shape[1]]

    def ranks_by_values(self, most: int | None) -> np.ndarray:
        """(library, unit): with `values` as states, the neighbours' mean rank from 0 to 1.

        They are ranked among all of a unit's candidates, or an even sample of the `most`.
        """
        index, block = self._searched
        _, metric, exclusion = index.rule.nearest
        metric = metric._replace(rings=np.array([0, self.values.shape[1]]))
        pool = Pool(np.ascontiguousarray(self.values), index.pool.sites)
        packets = block.packets._replace(states=lanes.pack(self.observed.T, np.nan))
        found = []
        for keys, members in zip(self._keys, index.members.each(), strict=True):
            count = min(len(members), most or len(members))
            among = members[np.arange(count) * len(members) // max(count, 1)]
            found.append(
                ranks.mean_ranks(
                    pool, among, packets, np.ascontiguousarray(keys), metric, exclusion
                )
            )
        return np.array(found)[:, : self.observed.shape[1]]


class Index:
    """Some libraries, or by default the full one, made ready to be searched."""

    def __init__(self, library: Library, rule: Rule, members: Members | None = None) -> None:
        members = members or library.everything()
        self.rule, self.libraries = rule, len(members.extends)
        self._forest, self.pool, self._values = None, library.pool, library.values
        if rule.scans(len(library.ids)):
            self.pool, self._values, members = _restricted(library, members)
        else:
            self._forest = library.forest(members)
        self.members = members

    def __sizeof__(self) -> int:
        """Lets Dask weigh the cost of holding and moving it."""
        return sum(array.nbytes for array in (*self.pool, self._values, *self.members))

    def neighbours(self, block: Queries) -> Neighbours:
        if self._forest:
            keys = tree.search(self._forest, block.packets, *self.rule.nearest)
        else:
            keys = table.search(self.pool, self.members, block.packets, *self.rule.nearest)
        return Neighbours(keys, self._values, block.observed, (self, block))

    def linear_fits(self, block: Queries, thetas: Sequence[float]) -> list[np.ndarray]:
        """The S-map's fast path, which lists no neighbours: by theta, (library, target, unit)."""
        k, metric, exclusion = self.rule.nearest
        libraries = self.pool, self._values, self.members
        fits = smap.predict(*libraries, block.packets, k, np.array(thetas), metric, exclusion)
        return np.split(_by_unit(fits, len(block.ids)), len(thetas), axis=1)


def _restricted(library: Library, members: Members) -> tuple[Pool, np.ndarray, Members]:
    """The pool and values of only the units that some of the libraries hold."""
    used = np.zeros(len(library.ids), bool)
    used[members.positions] = used[0] = True
    positions = (np.cumsum(used, dtype=np.int32) - 1)[members.positions]
    for start, stop in itertools.pairwise(members.bounds.tolist()):
        positions[start:stop].sort()  # so that a table is read in order
    pool = Pool(*(array[used] for array in library.pool))
    return pool, library.values[used], members._replace(positions=positions)
