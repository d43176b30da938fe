"""The same data, settings and seed give the same result."""

import dask
import numpy as np
import pytest
import xarray as xr

from tests.maps import assert_same, quick, raster, table

BACKWARDS = slice(None, None, -1)
LAYOUTS = {
    "y ascending": lambda ds: ds.isel(y=BACKWARDS),
    "x descending": lambda ds: ds.isel(x=BACKWARDS),
    "x first": lambda ds: ds.transpose(),
    "one layer x first": lambda ds: ds.assign(b=ds.b.T),
    "chunks under a ring": lambda ds: ds.chunk(y=1, x=13),
    "unlike chunks": lambda ds: ds.assign(a=ds.a.chunk(y=5), b=ds.b.chunk(x=7)).isel(y=BACKWARDS),
}
SCALES = {
    "x 1e-9": lambda ds: ds * 1e-9,
    "x 1e9": lambda ds: ds * 1e9,
    "+ 1000": lambda ds: ds + 1000,
    "each its own": lambda ds: ds.assign(a=ds.a * 0.37 - 2, b=ds.b * 41 + 0.1),
}
CALLS = {
    "random": {"surrogates": 39},
    "window": {"sampling": "window", "lib_sizes": [(4, 7)], "stack": True, "directions": ["NE"]},
}


@pytest.fixture(scope="module", params=[(None, "random"), (4, "random"), (4, "window")], ids=str)
def case(request):
    ds, options = raster((22, 24), levels=request.param[0]), CALLS[request.param[1]]
    return ds, options, quick(ds, **options)


@pytest.mark.parametrize("change", LAYOUTS | SCALES)
def test_layout_scale_and_offset(case, change):
    ds, options, expected = case
    assert_same(quick((LAYOUTS | SCALES)[change](ds), **options), expected)


@pytest.mark.parametrize("config", [{"scheduler": "sync"}, {"num_workers": 5}], ids=str)
def test_scheduler(case, config):
    ds, options, expected = case
    with dask.config.set(config):
        xr.testing.assert_identical(quick(ds, **options), expected)


def test_only_the_seed_changes_the_draws(clean):
    other = quick(raster(), seed=1)
    assert (other.rho_sample != clean.rho_sample).all()
    xr.testing.assert_equal(other.rho_full, clean.rho_full)


def test_shuffled_rows_keep_the_default_curve():
    ds, options = table(300), {"lib_sizes": [60, 300], "samples": 100, "exclusion": 0}
    ordered = quick(ds.sortby("x"), **options)
    shuffled = quick(ds, **options)
    np.testing.assert_allclose(shuffled.rho_full, ordered.rho_full, atol=1e-9)
    error = np.hypot(ordered.rho_std, shuffled.rho_std) / np.sqrt(100)
    assert (abs(shuffled.rho - ordered.rho) <= 4 * error + 1e-9).all()
