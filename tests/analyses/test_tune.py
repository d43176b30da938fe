import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests import oracle
from tests.maps import assert_same, quick, raster


@pytest.mark.parametrize("focal", [True, False])
def test_a_variable_predicts_itself_without_its_own_value(focal):
    ds, axes = raster((10, 11)), {"E": [2, 4], "tau": [1, 2], "k": [3, 6]}
    result = ds.gccm.tune("a", focal=focal, detrend=False, exclusion=1, **axes)
    values, steps = ds.a.values.ravel(), oracle.grid_steps(ds.a.shape)
    units, expected = np.flatnonzero(np.isfinite(values)), {}
    for E, tau, k in itertools.product(*axes.values()):
        rings = [ring for ring in oracle.orders(E, tau, focal) if ring]
        distance = oracle.distances(oracle.grid_states(ds.a.values, rings), units)
        predictions = oracle.predict(distance, steps, values, units, units, k, 1)
        expected[E, tau, k] = oracle.scores(predictions, values[units]) if k >= E else [np.nan] * 3
        found = result[["rho", "mae", "rmse"]].sel(E=E, tau=tau, k=k).to_array()
        assert_allclose(found, expected[E, tau, k], atol=1e-8)
    best = list(expected)[np.nanargmax([scores[0] for scores in expected.values()])]
    assert (result.best_E, result.best_tau, result.best_k) == best


def test_automatic_E_is_the_best_of_tune():
    ds = raster()
    best = {name: int(ds.gccm.tune(name, k=12).best_E) for name in "ab"}
    assert_same(quick(ds, E="auto", k=12, lib_sizes=[30]), quick(ds, E=best, k=12, lib_sizes=[30]))
    mixed = {"a": 2, "b": "auto"}
    expected = ds.gccm.predict("a", "b", E=mixed | {"b": best["b"]}, k=12)
    assert_same(ds.gccm.predict("a", "b", E=mixed, k=12), expected)


def test_automatic_E_with_the_default_k():
    ds = raster()
    best = {name: int(ds.gccm.tune(name).best_E) for name in "ab"}
    assert_same(quick(ds, E="auto", lib_sizes=[30]), quick(ds, E=best, lib_sizes=[30]))
    assert ds.gccm.embed("a", E="auto").sizes["lag"] == best["a"]


@pytest.mark.parametrize(("preset", "k"), [(None, [4, 5]), ("paper", [3, 4])])
def test_the_default_k_follows_the_preset(preset, k):
    assert list(raster().gccm.tune("a", E=[2, 3], preset=preset).k) == k


def test_the_best_values_serve_as_keywords():
    ds = raster()
    tuned = ds.gccm.tune("b", E=[2, 4], theta=[0.5, 2])
    best = {axis: tuned[f"best_{axis}"] for axis in ("E", "tau", "k", "theta")}
    plain = {axis: value.item() for axis, value in best.items()}
    found, expected = (quick(ds, algorithm="smap", **options) for options in (best, plain))
    assert found.identical(expected)
    assert ds.gccm.tune("b", **best).rho.item() == pytest.approx(tuned.rho.max().item())
