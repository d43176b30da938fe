"""How well an effect's states predict a cause, or any stand-in for it."""

from collections.abc import Sequence

import numpy as np

from gccm_xr.engine.atlas import Units
from gccm_xr.engine.search import Library, Queries, Rule
from gccm_xr.inference.blocks import map_blocks
from gccm_xr.kernels import tree
from gccm_xr.kernels.lanes import pack
from gccm_xr.kernels.moments import correlation, moments
from gccm_xr.kernels.simplex import predict


class Predictor:
    """The neighbours of a sample among itself, searched once for every map to be predicted."""

    def __init__(self, units: Units, covariates: Sequence[np.ndarray], rule: Rule) -> None:
        forest = Library(units, rule).whole()
        self._blocks = []
        for block in map_blocks(covariates):
            queries = Queries(units.take(block), rule)
            keys = tree.search(forest, queries.packets, *rule)
            self._blocks.append((units.ids.searchsorted(queries.ids), keys))

    def score(self, maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The statistic and rho of each column of (unit, map).

        The statistic sets the covariance against its own spread over map blocks, so that it
        stays fair where both maps vary more in the same region.
        """
        sums = np.concatenate(
            [moments(predict(keys, maps), pack(maps[rows], np.nan)) for rows, keys in self._blocks]
        )
        n, predicted, observed, _, _, products = np.moveaxis(sums, -1, 0)
        with np.errstate(invalid="ignore", divide="ignore"):
            by_block = products - observed * predicted.sum(axis=0) / n.sum(axis=0)
            statistic = by_block.sum(axis=0) / np.sqrt((by_block**2).sum(axis=0))
        return np.nan_to_num(statistic), correlation(sums.sum(axis=0))
