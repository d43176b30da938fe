import dask.array as da
import numpy as np
import pytest
import xarray as xr
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import gccm_xr
from gccm_xr.inference.nominal import nominal_p
from gccm_xr.kernels.permutation import Permutation
from gccm_xr.search.libraries import LIBRARY_STREAM
from tests import maps, oracle
from tests.search.scenes import scenes


@settings(max_examples=30)
@given(scenes(), st.sampled_from([None, 12]), st.sampled_from([0, 1, 3.5]))
def test_predictions_and_nested_libraries_equal_the_oracle(scene, k, theta):
    states, n = np.hstack(scene.states), len(scene.lib)
    complete = np.isfinite(states[scene.lib]).all(axis=1).sum()
    # Tied states leave a fit undetermined, which has a test of its own.
    assume(not scene.options.get("stack") and len(np.unique(scene.ds.b)) > 20 and complete > 30)

    def predictions(library):
        rule = k or n, theta, scene.options["exclusion"]
        return oracle.smap(
            states, scene.distance, scene.steps, scene.cause, library, scene.pred, *rule
        )

    options = scene.options | {"algorithm": "smap", "k": k, "theta": theta}
    found = scene.ds.gccm.predict("a", "b", **options).predicted.values.ravel()
    assert_allclose(found[scene.pred], predictions(scene.lib), atol=1e-6)
    sizes = [n - 6, n - 1]
    curve = maps.quick(scene.ds, **options, lib_sizes=sizes, samples=2, bidirectional=False)
    drawn = [
        [Permutation(n, 0, LIBRARY_STREAM, s).drawn(size, 0, n)[0] for s in (0, 1)]
        for size in sizes
    ]
    observed = scene.cause[scene.pred]
    expected = [[oracle.rho(predictions(scene.lib[r]), observed) for r in row] for row in drawn]
    assert_allclose(curve.rho_sample[0], expected, atol=1e-6)


@pytest.mark.parametrize(("factor", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e6)])
def test_units_do_not_matter(factor, offset):
    ds = maps.raster()
    scaled = maps.quick(ds * factor + offset, algorithm="smap")
    maps.assert_same(scaled, maps.quick(ds, algorithm="smap"), atol=1e-7)


def test_the_default_neighbourhood_is_the_whole_library(data_dir):
    ds = gccm_xr.open_dataset(data_dir / "columbus.gpkg")
    options = {"preset": "spedm", "algorithm": "smap", "theta": 2, "lib_sizes": [49]}
    usual, few = (ds.gccm.xmap("crime", "inc", k=k, **options).isel(link=0) for k in (None, 5))
    assert usual.k == 49
    assert_allclose([usual.rho_full, few.rho_full], [0.55, 0.07], atol=0.005)


def test_incomplete_states_are_skipped(data_dir):
    ds = gccm_xr.open_dataset(data_dir / "columbus.gpkg")
    options = {"E": 6, "preset": "spedm"}
    complete = ds.gccm.embed("crime", **options).notnull().all("lag").values
    result = ds.gccm.predict("inc", "crime", algorithm="smap", **options)
    assert 0 < complete.sum() < 49
    assert (result.predicted.notnull().values == complete).all()


def test_tied_states_predict_their_mean():
    ds = maps.raster(missing=0)
    ds["b"] = (ds.b > 0) * 1.0
    options = {"E": 1, "k": 20, "exclusion": 0, "detrend": False}
    fitted = ds.gccm.predict("a", "b", algorithm="smap", **options)
    assert_allclose(fitted.predicted, ds.gccm.predict("a", "b", **options).predicted, atol=1e-9)


def test_both_distance_options_are_honoured():
    ds = maps.raster()
    tuned = [ds.gccm.tune("b", target="a", theta=4, metric=m) for m in ("euclidean", "manhattan")]
    assert abs(tuned[0].rho.item() - tuned[1].rho.item()) > 1e-5


def test_tune_finds_a_curved_relation_at_a_high_theta():
    ds = gccm_xr.simulate.static((24, 24), link="square", cause="white", share=0.99)
    result = ds.gccm.tune("cause", target="effect", algorithm="smap")
    assert result.rho.dims == ("E", "tau", "k", "theta")
    assert result.best_theta >= 4
    alone = ds.gccm.predict("effect", "cause", algorithm="smap", theta=2, exclusion=6)
    assert_allclose(result.rho.sel(theta=2).item(), alone.rho, atol=1e-12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": "s-map"}, "'simplex', 'smap'"),
        ({"algorithm": "smap", "theta": -1}, "theta must be one finite number, 0 or more"),
        ({"algorithm": "smap", "theta": [1, 2]}, "theta must be one finite number"),
        ({"theta": 2}, "needs algorithm='smap'"),
        ({"algorithm": "smap", "stack": True}, "stack=False"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        maps.quick(maps.raster(), **options)


def test_units_with_incomplete_states_are_not_counted_as_predicted():
    ds = maps.raster((40, 40), missing=0.88)
    link = maps.quick(ds, algorithm="smap").isel(link=0)
    n = ds.gccm.predict("a", "b", algorithm="smap").predicted.count().item()
    assert link.n_pred == n < ds.a.count()
    assert_allclose(link.p_nominal, nominal_p(link.rho.values, n))


def test_maps_without_a_complete_state_are_refused():
    ds = maps.raster((40, 40), missing=0)
    sparse = ds.where(xr.DataArray(np.arange(40) % 3 == 0, dims="x")).where(
        xr.DataArray(np.arange(40) % 3 == 0, dims="y")
    )
    with pytest.raises(ValueError, match="a value in every ring"):
        maps.quick(sparse, algorithm="smap")
    with pytest.raises(ValueError, match="a value in every ring"):
        sparse.gccm.tune("a", theta=[0, 1])
    assert maps.quick(sparse, algorithm="smap", tau=3).rho_full.notnull().all()


def test_maps_too_large_for_one_task_are_refused():
    ds = xr.Dataset({name: (("y", "x"), da.zeros((5000, 5000))) for name in "abc"})
    for call in (
        lambda: ds.gccm.xmap("a", "b", algorithm="smap"),
        lambda: ds.gccm.false_neighbors("a"),
    ):
        with pytest.raises(ValueError, match="limit of 4,200,000 cells"):
            call()
