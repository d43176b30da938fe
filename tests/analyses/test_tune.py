import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gccm_xr
from gccm_xr import simulate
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
        found = result[["rho", "mae", "rmse"]].sel(E=E, tau=tau, k=k).to_dataarray()
        assert_allclose(found, expected[E, tau, k], atol=1e-8)
    best = list(expected)[np.nanargmax([scores[0] for scores in expected.values()])]
    assert (result.best_E, result.best_tau, result.best_k) == best


@pytest.mark.parametrize("k", [12, None])
def test_with_a_fixed_exclusion_automatic_E_is_the_best_of_tune(k):
    ds, fixed = raster(), {"k": k, "exclusion": 3}
    best = {name: int(ds.gccm.tune(name, **fixed).best_E) for name in "ab"}
    assert_same(*(quick(ds, E=E, lib_sizes=[30], **fixed) for E in ("auto", best)))
    mixed = {"a": 2, "b": "auto"}
    expected = ds.gccm.predict("a", "b", E=mixed | {"b": best["b"]}, **fixed)
    assert_same(ds.gccm.predict("a", "b", E=mixed, **fixed), expected)


def test_automatic_E_of_a_state_alone_is_the_best_of_tune():
    assert raster().gccm.embed("a", E="auto").sizes["lag"] == raster().gccm.tune("a").best_E


@pytest.mark.parametrize("link", ["tanh", "spill"])
def test_automatic_E_is_the_best_with_the_exclusion_that_it_brings(link):
    ds = simulate.static((30, 30), link=link, cause="exp2").rename(cause="a", effect="b")
    by_E = [quick(ds, E=E, lib_sizes=[30]) for E in range(2, 11)]
    assert_same(quick(ds, E="auto", lib_sizes=[30]), max(by_E, key=lambda r: r.rho_full.mean()))
    best = max(result.rho_full[0] for result in by_E)
    assert ds.gccm.predict("a", "b", E="auto").rho == pytest.approx(best)


def test_automatic_E_keeps_the_skill_of_the_counties(data_dir):
    ds = gccm_xr.open_dataset(data_dir / "popd.csv")
    options = {"graph": data_dir / "popd_nb.gal", "lib_sizes": [30]}
    usual, tuned = (quick(ds, "elev", "popd", E=E, **options).rho_full[0] for E in (3, "auto"))
    assert tuned >= usual > 0.1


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
