"""How well an effect's states predict a cause, or any stand-in for it."""

from dataclasses import replace

import numpy as np

from gccm_xr.data.reader import Units
from gccm_xr.estimators.simplex import Simplex
from gccm_xr.inference.geometry import SampleGeometry
from gccm_xr.search.neighbours import Index, Neighbours
from gccm_xr.search.rule import Rule
from gccm_xr.search.units import Library, Queries

ESTIMATOR = Simplex(k=5)

# For each map block, its units and their neighbours in the whole sample.
_ByBlock = list[tuple[np.ndarray, Neighbours]]


def _searched(units: Units, blocks: list[np.ndarray], rule: Rule) -> _ByBlock:
    index = Index(Library(units, rule), rule)
    queries = [Queries.of(units.take(block), rule) for block in blocks]
    return [(units.ids.searchsorted(some.ids), index.neighbours(some)) for some in queries]


def _sums(by_block: _ByBlock, maps: np.ndarray) -> np.ndarray:
    """(block, map, sum), from (unit, map). One search serves every map."""
    sums = []
    for rows, neighbours in by_block:
        neighbours = replace(neighbours, values=maps, observed=maps[rows].T)
        sums.append(ESTIMATOR.sums(ESTIMATOR.estimate(neighbours), neighbours.observed)[0])
    return np.array(sums)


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

    def __init__(self, units: Units, geometry: SampleGeometry, rule: Rule) -> None:
        self._regional = geometry.regional
        local = units._replace(states=units.states - self._regional.fitted(units.states[:, :1]))
        self._whole, self._local = (_searched(u, geometry.blocks, rule) for u in (units, local))

    def score(self, maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each column of (unit, map), the statistic at each scale and the whole map's rho."""
        whole = _sums(self._whole, maps)
        local = _sums(self._local, maps - self._regional.fitted(maps))
        statistics = np.column_stack([_studentised(whole), _studentised(local)])
        return statistics, ESTIMATOR.score(whole.sum(axis=0))
