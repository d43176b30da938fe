import json
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from tests import oracle
from tests.maps import assert_same, quick, raster, table

SPEDM = {"focal": False, "exclusion": 0, "detrend": True, "pred": "all"}
PAPER = SPEDM | {"focal": True, "metric": "manhattan", "k": 4}


def test_the_default_call_finds_the_link():
    ds = raster((30, 30))
    result = ds.gccm.xmap("a", "b")
    assert list(result.link) == ["a->b", "b->a"]
    link = result.sel(link="a->b")
    assert (link.E, link.tau, link.k, link.exclusion, link.verdict) == (3, 1, 5, 6, "linked")
    assert link.lib_size[-1] == link.n_lib == link.n_pred == ds.a.count()
    assert_array_equal(link.n_libraries, [100] * 9 + [1])
    assert link.rho[-1] == link.rho_full
    assert_allclose(link.pearson, xr.corr(ds.a, ds.b))
    found = [link.p_nominal, link.rho_low, link.rho_high]
    assert_allclose(found, oracle.nominal(link.rho, link.n_pred.item()))


@pytest.mark.parametrize(
    ("make", "preset", "meaning"),
    [
        (raster, "spedm", SPEDM | {"sampling": "window"}),
        (table, "spedm", SPEDM | {"sampling": "run"}),
        (raster, "paper", PAPER | {"sampling": "window", "stack": True}),
        (table, "paper", PAPER | {"sampling": "run"}),
    ],
)
@pytest.mark.parametrize("override", [{}, {"k": 7, "exclusion": 1, "sampling": "random"}])
def test_presets_are_defaults(make, preset, meaning, override):
    found = quick(make(), lib_sizes=[12], preset=preset, **override)
    assert_same(found, quick(make(), lib_sizes=[12], **meaning | override))


def test_settings_belong_to_the_embedded_variable():
    both = quick(raster(), E={"a": 2, "b": 4}, tau={"a": 2}, k={"b": 9}, exclusion=1)
    for link, own in ("ab", {"E": 4, "k": 9}), ("ba", {"E": 2, "tau": 2}):
        alone = quick(raster(), *link, exclusion=1, bidirectional=False, **own)
        names = ["rho", "E", "tau", "k"]
        assert_same(both[names].sel(link=alone.link), alone[names])


def test_lists_equal_single_calls():
    ds = raster((24, 24))
    ds["d"] = ds.c.where(ds.x > 7.15) ** 2
    adjusted = ["q_value", "line_q_value", "line"]
    together = quick(ds, ["a", "c", "d", "a", "b"], "b", surrogates=39).drop_vars(adjusted)
    assert together.sizes["link"] == 6
    for cause in "acd":
        alone = quick(ds, cause, "b", surrogates=39).drop_vars(
            [*adjusted, "verdict", "leads", "direction"]
        )
        assert_same(together[list(alone)].sel(link=alone.link), alone)


def test_automatic_exclusion_is_the_widest_that_keeps_half_the_library():
    ds = raster((12, 13))
    valid = ds.a.notnull().values.ravel()
    steps = oracle.grid_steps((12, 13))[valid][:, valid]
    widest = max(r for r in range(7) if np.median((steps > r).mean(axis=1)) >= 0.5)
    assert 0 < widest < 6
    assert_same(quick(ds), quick(ds, exclusion=widest))


def test_automatic_detrending_spares_a_sea_of_one_value():
    ds = raster()
    link = quick(ds.assign(b=ds.b.clip(min=0))).sel(link="a->b")
    assert (link.detrend_cause, link.detrend_effect) == (True, False)


def test_a_window_of_one_valid_cell_has_no_rho():
    lib = np.zeros((18, 21), bool)
    lib[::4, ::4] = True
    result = quick(raster(missing=0), sampling="window", lib_sizes=[4], lib=lib, pred=~lib)
    assert result.rho.isnull().all()
    assert (result.n_libraries == 0).all()
    assert result.rho_full.notnull().all()


def test_sizes_are_sorted_once_each(clean):
    xr.testing.assert_identical(quick(raster(), lib_sizes=np.array([60, 12, 60.0])), clean)


@pytest.mark.parametrize("engine", ["zarr", "netcdf"])
@pytest.mark.parametrize("analysis", ["xmap", "tune", "predict"])
def test_results_survive_a_file(tmp_path, engine, analysis):
    ds = raster()
    call = {"xmap": quick, "tune": lambda ds: ds.gccm.tune("a", E=[2, 3])}
    result = call.get(analysis, lambda ds: ds.gccm.predict("a", "b"))(ds)
    options = {"consolidated": False} if engine == "zarr" else {}
    path = tmp_path / f"result.{engine}"
    getattr(result, f"to_{engine}")(path, **options)
    stored = xr.load_dataset(path, engine={"netcdf": "netcdf4"}.get(engine, engine), **options)
    xr.testing.assert_identical(stored, result)
    assert json.loads(stored.settings)["metric"] == "euclidean"


def test_importing_and_analysing_load_no_heavy_library():
    script = "import sys; from tests.maps import *; quick(raster()); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "gccm_xr.accessor" in loaded
    heavy = {"matplotlib", "hvplot", "holoviews", "bokeh", "rasterio", "pyogrio", "libpysal"}
    assert not loaded & heavy
