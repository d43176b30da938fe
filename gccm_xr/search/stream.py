"""Libraries too large for one task: each tile is searched alone, and the nearest are merged."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gccm_xr.data.reader import Recipe, read_units
from gccm_xr.data.space import Tile
from gccm_xr.kernels import lanes, tree
from gccm_xr.kernels.merge import merge_keys, renumber_used
from gccm_xr.kernels.pool import Members
from gccm_xr.search.rule import Rule
from gccm_xr.search.units import Library, Queries


class Nearest(NamedTuple):
    """The nearest units found so far, with the only units that they refer to, in unit order."""

    keys: np.ndarray  # (library, packet, k, lane)
    ids: np.ndarray
    values: np.ndarray


def _pruned(keys: np.ndarray, ids: np.ndarray, values: np.ndarray) -> Nearest:
    used = renumber_used(keys, len(ids))
    return Nearest(keys, ids[used], values[used])


def merge(parts: list[Nearest]) -> Nearest:
    ids = np.concatenate([part.ids for part in parts])
    order = np.argsort(ids, kind="stable")
    positions = np.empty_like(order)
    positions[order] = np.arange(len(order))
    keys = lanes.empty(*parts[0].keys.shape[:-1])
    bounds = np.cumsum([len(part.ids) for part in parts[:-1]], dtype=int)
    merge_keys([part.keys for part in parts], np.split(positions, bounds), keys)
    return _pruned(keys, ids[order], np.concatenate([part.values for part in parts])[order])


def search_tile(
    tile: Tile,
    blocks: list[np.ndarray],
    recipe: Recipe,
    cells: np.ndarray,
    first: int,
    queries: Queries,
    rule: Rule,
    *,
    listers: Sequence[Callable[[Library], Members]],
    capacity: int,
) -> Nearest:
    """The nearest in one tile, for the libraries of each lister in turn."""
    found: list[Nearest] = []
    for start in range(0, len(cells), capacity):
        part = cells[start : start + capacity]
        units = read_units(tile, blocks, recipe, part, first + start, None)
        library = Library(units, rule)
        forests = (library.forest(lister(library)) for lister in listers)
        keys = [tree.search(forest, queries.packets, *rule.nearest) for forest in forests]
        nearest = _pruned(np.concatenate(keys), library.ids, library.values)
        found = [merge([*found, nearest]) if found else nearest]
    return found[0]
