"""Predictions from listed libraries, by whichever algorithm and search suits them."""

import itertools
from collections.abc import Callable, Iterator, Sequence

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


def _forecaster(library: Library, members: Members, rule: Rule) -> Callable[[Packets], np.ndarray]:
    if not rule.thetas and not rule.scans(len(library.ids)):
        forest = library.forest(members)
        return lambda part: weighted_means(
            tree.search(forest, part, *rule.nearest), library.values, rule.ks
        )
    pool, values, listed = _restricted(library, members)
    if not rule.thetas:
        return lambda part: weighted_means(
            table.search(pool, listed, part, *rule.nearest), values, rule.ks
        )
    k, metric, zone = rule.nearest
    thetas = np.array(rule.thetas, float)
    return lambda part: smap.predict(pool, values, listed, part, k, thetas, metric, zone)


def forecasts(
    library: Library, members: Members, packets: Packets, rule: Rule
) -> Iterator[tuple[Packets, np.ndarray]]:
    """Some packets at a time, their predictions as (library, packet, variant x cause, lane)."""
    forecast = _forecaster(library, members, rule)
    width = max(1 if rule.thetas else rule.k, rule.variants * library.values.shape[1])
    step = max(1, _KEYS_AT_ONCE // (len(members.extends) * width * lanes.LANES))
    for start in range(0, len(packets.states), step):
        part = packets.part(range(start, start + step))
        yield part, forecast(part)


def predictions(library: Library, members: Members, packets: Packets, rule: Rule) -> np.ndarray:
    return np.concatenate([some for _, some in forecasts(library, members, packets, rule)], axis=1)


def skill(library: Library, members: Members, packets: Packets, rule: Rule) -> np.ndarray:
    """The moments of every library, as (library, cause, moment)."""
    sums = np.zeros((len(members.extends), library.values.shape[1], MOMENTS))
    for part, predicted in forecasts(library, members, packets, rule):
        sums += moments(predicted, part.observed)
    return sums
