"""Predictions from listed libraries, by whichever algorithm and search suits them."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from gccm_xr.engine.search import Library, Rule
from gccm_xr.kernels import lanes, simplex, smap, table, tree
from gccm_xr.kernels.moments import MOMENTS, moments
from gccm_xr.kernels.pool import Members, Packets, Pool

_KEYS_AT_ONCE = 1 << 18  # few enough to stay in the cache


def weighted_means(keys: np.ndarray, values: np.ndarray, ks: Sequence[int]) -> np.ndarray:
    """Simplex predictions (..., k x cause, lane) from the first k keys, for each k."""
    parts = [simplex.predict(keys[..., :k, :], values) for k in ks]
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-2)


def _restricted(library: Library, members: Members) -> tuple[Pool, np.ndarray, Members]:
    """The pool and values of only the units that some of the libraries hold."""
    used = np.zeros(len(library.ids), bool)
    used[members.positions] = used[0] = True
    positions = (np.cumsum(used, dtype=np.int32) - 1)[members.positions]
    for start, stop in itertools.pairwise(members.bounds.tolist()):
        positions[start:stop].sort()  # so that a table is read in order
    pool = Pool(*(array[used] for array in library.pool))
    return pool, library.values[used], members._replace(positions=positions)


class Forecaster:
    """Some libraries, made ready to predict any units."""

    def __init__(self, library: Library, members: Members, rule: Rule) -> None:
        self._rule, self._libraries = rule, len(members.extends)
        self._forest = None if rule.scans(len(library.ids)) else library.forest(members)
        self._pool, self._values, self._members = (
            (library.pool, library.values, members)
            if self._forest
            else _restricted(library, members)
        )

    def __sizeof__(self) -> int:
        """Lets Dask weigh the cost of holding and moving it."""
        return sum(array.nbytes for array in (*self._pool, self._values, *self._members))

    def _predict(self, packets: Packets) -> np.ndarray:
        rule, (k, metric, zone) = self._rule, self._rule.nearest
        if rule.thetas:
            fit = k, np.array(rule.thetas, float), metric, zone
            return smap.predict(self._pool, self._values, self._members, packets, *fit)
        if self._forest:
            keys = tree.search(self._forest, packets, k, metric, zone)
        else:
            keys = table.search(self._pool, self._members, packets, k, metric, zone)
        return weighted_means(keys, self._values, rule.ks)

    def _in_parts(self, packets: Packets) -> Iterator[tuple[Packets, np.ndarray]]:
        rule = self._rule
        width = max(1 if rule.thetas else rule.k, rule.variants * self._values.shape[1])
        step = max(1, _KEYS_AT_ONCE // (self._libraries * width * lanes.LANES))
        for start in range(0, len(packets.states), step):
            part = packets.part(range(start, start + step))
            yield part, self._predict(part)

    def predictions(self, packets: Packets) -> np.ndarray:
        """(library, packet, variant x cause, lane)."""
        return np.concatenate([some for _, some in self._in_parts(packets)], axis=1)

    def skill(self, packets: Packets, keep_last: bool) -> tuple[np.ndarray, ...]:
        """The moments (library, cause, moment); then, if kept, the last library's predictions."""
        sums, last = np.zeros((self._libraries, self._values.shape[1], MOMENTS)), []
        for part, predicted in self._in_parts(packets):
            sums += moments(predicted, part.observed)
            if keep_last:
                last.append(predicted[-1].copy())
        return sums, *last


def from_whole(library: Library, packets: Packets, rule: Rule) -> np.ndarray:
    """The full library's predictions, as (packet, variant x cause, lane)."""
    return Forecaster(library, library.everything(), rule).predictions(packets)[0]
