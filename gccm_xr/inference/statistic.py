"""How well an effect's states predict a cause, or any stand-in for it."""

import numpy as np

from gccm_xr.engine.atlas import Units
from gccm_xr.engine.search import Library, Queries, Rule
from gccm_xr.inference.terrain import Terrain
from gccm_xr.kernels import tree
from gccm_xr.kernels.lanes import pack
from gccm_xr.kernels.moments import correlation, moments
from gccm_xr.kernels.simplex import predict


class _Neighbours:
    """The neighbours of a sample among itself, searched once for every map to be predicted."""

    def __init__(self, units: Units, blocks: list[np.ndarray], rule: Rule) -> None:
        library = Library(units, rule)
        forest = library.forest(library.everything())
        self._blocks = []
        for block in blocks:
            queries = Queries(units.take(block), rule)
            keys = tree.search(forest, queries.packets, *rule.nearest)
            self._blocks.append((units.ids.searchsorted(queries.ids), keys))

    def sums(self, maps: np.ndarray) -> np.ndarray:
        """Moments by (block, map), from (unit, map)."""
        parts = (moments(predict(k, maps), pack(maps[rows], np.nan)) for rows, k in self._blocks)
        return np.concatenate(list(parts))


def _studentised(sums: np.ndarray) -> np.ndarray:
    """Covariance over its own spread among blocks: fair where both maps vary in one region."""
    n, predicted, observed, _, _, products = np.moveaxis(sums, -1, 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        by_block = products - observed * predicted.sum(axis=0) / n.sum(axis=0)
        return np.nan_to_num(by_block.sum(axis=0) / np.sqrt((by_block**2).sum(axis=0)))


class Predictor:
    """Predicts at two scales: whole maps, and what regional surfaces leave of them.

    A smooth map has few independent patches, but many more once its broadest patterns are gone.
    """

    def __init__(self, units: Units, terrain: Terrain, rule: Rule) -> None:
        self._regional = terrain.regional
        local = units._replace(states=units.states - self._regional.fitted(units.states[:, :1]))
        self._whole, self._local = (_Neighbours(u, terrain.blocks, rule) for u in (units, local))

    def score(self, maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each column of (unit, map), the statistic at each scale and the whole map's rho."""
        whole = self._whole.sums(maps)
        local = self._local.sums(maps - self._regional.fitted(maps))
        statistics = np.column_stack([_studentised(whole), _studentised(local)])
        return statistics, correlation(whole.sum(axis=0))
