"""An estimator needs only its own file: every search serves it, and sums it by zone."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gccm_xr.analyses.xmap import Links, plan_curves
from gccm_xr.estimators import ESTIMATORS
from gccm_xr.options import Options
from gccm_xr.run import Runner
from gccm_xr.search.estimator import Estimator
from gccm_xr.search.requests import cross_map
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


@pytest.mark.parametrize("size", ["1.5GB", "125kB"])
@pytest.mark.parametrize(
    "options", [{}, {"algorithm": "smap"}, {"sampling": "window", "lib_sizes": [9, 12]}]
)
def test_sums_by_zone_are_those_of_each_zone_alone(options, size):
    ds = maps.raster()
    ds["zone"] = 10 * np.sign(ds.c.round(1))
    links = Links.of(ds, "a", "b", "zone", Options.of(maps.quickly(options) | {"exclusion": 2}))
    curves = plan_curves(links, links.survey(), Runner())
    request = next(iter(curves.requests.values()))
    request = replace(request, zones=request.case.layers["zone"])
    with maps.memory(size):
        steps = cross_map(curves.maps, [request], curves.options, curves.sampling)
        by_size = Runner().run(steps)[request].scores
    for number, label in enumerate([-10, 0, 10]):
        alone = maps.quick(ds, **options, exclusion=2, pred=ds.zone == label).rho[0]
        assert_allclose([np.nanmean(scores[:, number]) for scores in by_size], alone, atol=1e-9)
