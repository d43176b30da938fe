"""An estimator needs only its own file: every search serves it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gccm_xr.estimators import ESTIMATORS
from gccm_xr.search.estimator import Estimator
from tests import maps, oracle

PLAIN = {"detrend": False, "exclusion": 0, "bidirectional": False, "algorithm": "nearest"}


class Nearest(Estimator):
    def estimate(self, neighbours):
        indices, distances = neighbours.indices_and_distances()
        nearest = np.moveaxis(neighbours.values[indices[:, 0]], -1, 1)
        return np.where(np.isfinite(distances[:, :1]), nearest, np.nan)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(ESTIMATORS, "nearest", Nearest)


@pytest.mark.parametrize("size", ["1.5GB", "125kB"])
@pytest.mark.parametrize(
    "options", [{}, {"E": 6}, {"sampling": "window", "lib_sizes": [9]}, {"sampling": "run"}]
)
def test_a_new_estimator_works_on_every_search(options, size):
    ds = maps.raster()
    expected = maps.quick(ds, **PLAIN | options | {"algorithm": "simplex"}, k=1)
    with maps.memory(size):
        found = maps.quick(ds, **PLAIN, **options, k=3)
    assert_allclose(found.rho, expected.rho, atol=1e-9)
    assert_allclose(found.rho_full, expected.rho_full, atol=1e-9)


def test_it_predicts_and_is_tuned():
    ds, options = maps.raster(), {"detrend": False, "exclusion": 0, "algorithm": "nearest"}
    valid, states = np.flatnonzero(ds.a.notnull()), oracle.grid_states(ds.b.values, [0, 1, 2])
    rule = oracle.grid_steps(ds.a.shape), ds.a.values.ravel(), valid, valid, 1, 0
    expected = oracle.predict(oracle.distances(states, valid), *rule)
    predicted = ds.gccm.predict("a", "b", **options)
    assert_allclose(predicted.predicted.values.ravel()[valid], expected, atol=1e-12)
    assert_allclose(ds.gccm.tune("b", target="a", E=3, **options).rho.item(), predicted.rho)
