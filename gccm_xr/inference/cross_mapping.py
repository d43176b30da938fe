"""Cross mapping as a line of evidence: one map's states predict the other's details.

It assumes no shape of response.
"""

from dataclasses import replace

import numpy as np
from scipy.special import stdtr

from gccm_xr.data.reader import Units
from gccm_xr.estimators.simplex import Simplex
from gccm_xr.inference.blocks import block_t
from gccm_xr.inference.geometry import Geometry
from gccm_xr.kernels.distance import Metric
from gccm_xr.kernels.exclusion import Exclusion
from gccm_xr.search.libraries import SURROGATE_STREAM
from gccm_xr.search.neighbours import Index
from gccm_xr.search.rule import Rule
from gccm_xr.search.units import Library, Queries

EXCLUSION = 6
ESTIMATOR = Simplex(k=5)
_MAPS_AT_ONCE = 20


class CrossMap:
    """The nearest states to each of an effect's. One search serves every cause and surrogate."""

    def __init__(
        self, geometry: Geometry, ids: np.ndarray, states: np.ndarray, exclusion: Exclusion
    ) -> None:
        """`ids` ascend, as the search needs; `states` run from coarse to fine."""
        self._geometry, self._by_id = geometry, np.argsort(geometry.order)
        standard = (states / states.std(axis=0).clip(1e-100))[self._by_id].round(8)
        units = Units(np.arange(len(ids)), ids, standard, np.empty((len(ids), 0)))
        metric = Metric(np.array([0, states.shape[1]]), manhattan=False, average=True)
        rule = Rule(ESTIMATOR.k, metric, exclusion, scan=False)
        queries = Queries.of(units, rule)
        self._neighbours = Index(Library(units, rule), rule).neighbours(queries)
        self._predicted = queries.order

    def _skill(self, details: np.ndarray, signs: np.ndarray, blocks: np.ndarray) -> np.ndarray:
        """For each row of (map, unit), the rho of details so signed, and their t over blocks."""
        observed = signs.take(self._predicted, axis=1) * details[self._predicted]
        values = signs.T.copy() * details[:, None]
        estimates = ESTIMATOR.estimate(replace(self._neighbours, values=values, observed=observed))
        rho = ESTIMATOR.score(ESTIMATOR.sums(estimates, observed)[0])
        observed *= estimates[0]
        observed[:, np.isnan(estimates[0, 0])] = 0  # units without a neighbour
        return np.array([rho, block_t(blocks, observed.T)])

    def test(self, details: np.ndarray, surrogates: int, seed: int) -> tuple[float, list[float]]:
        """The p of a cause's details; and their rho, with the central 95% of the surrogates'.

        A surrogate has the same details with random signs, and so is unrelated to anything.
        """
        rng, n = np.random.default_rng([seed, SURROGATE_STREAM]), len(details)
        details = details[self._by_id] - details.mean()
        blocks = self._geometry.fine_blocks[:, self._by_id[self._predicted]]
        batches = [self._skill(details, np.ones((1, n), np.int8), blocks)]
        for done in range(0, surrogates, _MAPS_AT_ONCE):
            heads = rng.integers(2, size=(min(_MAPS_AT_ONCE, surrogates - done), n), dtype=bool)
            batches.append(self._skill(details, 2 * heads.view(np.int8) - 1, blocks))
        rho, t = np.hstack(batches)
        limits = np.quantile(rho[1:], [0.025, 0.975])
        if surrogates < 2 or not t[1:].std():
            return 1.0, [rho[0], *limits]
        # A fitted tail, where a count of surrogates would put a floor under p.
        error = t[1:].std(ddof=1) * np.sqrt(1 + 1 / surrogates)
        return stdtr(surrogates - 1, (t[1:].mean() - t[0]) / error), [rho[0], *limits]
