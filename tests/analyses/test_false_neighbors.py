import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import gccm_xr
from tests import maps, oracle


@pytest.mark.parametrize("levels", [None, 6])
def test_equals_the_oracle(levels):
    ds = maps.raster(missing=0.6, levels=levels)
    options = {"E": 4, "ratio": 3.1, "spread": 0.7, "exclusion": 2, "detrend": False}
    result = ds.gccm.false_neighbors("a", **options)

    rings, steps = oracle.grid_states(ds.a.values, range(4)), oracle.grid_steps(ds.a.shape)
    valid = np.flatnonzero(ds.a.notnull())
    for E in 1, 2, 3:
        distance = oracle.distances(rings[:E], np.arange(ds.a.size), average=False)
        nearest = [oracle.neighbours(distance[u], valid[steps[u, valid] > 2], 1)[0] for u in valid]
        apart, gap = distance[valid, nearest], np.abs(rings[E][valid, 0] - rings[E][nearest, 0])
        judged = (apart > 0) & np.isfinite(gap)
        false = (gap > 3.1 * apart) | (gap > 0.7 * float(ds.a.std()))
        assert result.n_judged.sel(E=E) == judged.sum()
        assert_allclose(
            result.false_share.sel(E=E), false[judged].mean() if judged.any() else np.nan
        )


@pytest.mark.parametrize("make", [maps.raster, maps.table])
def test_thresholds_are_independent_of_units(make):
    ds = make()
    expected = ds.gccm.false_neighbors("a", E=4, spread=0.5)
    assert expected.false_share.max() > 0
    for factor in 1e-9, 100:
        xr.testing.assert_equal((ds * factor).gccm.false_neighbors("a", E=4, spread=0.5), expected)


def test_slices_store_and_views(tmp_path):
    ds = xr.concat([maps.raster(), maps.raster(seed=1)], "time")
    result = ds.gccm.false_neighbors("a", store=tmp_path / "result.zarr")
    assert result.false_share.sizes == {"time": 2, "E": 9}
    xr.testing.assert_equal(result.isel(time=1), ds.isel(time=1).gccm.false_neighbors("a"))
    xr.testing.assert_identical(gccm_xr.open_result(tmp_path / "result.zarr"), result)
    assert_allclose(result.gccm.summary().false_share, result.false_share.values.ravel())


@pytest.mark.parametrize(
    ("options", "message"),
    [({"E": 1}, "at least 2"), ({"E": 40}, "limit on this map"), ({"ratio": 0}, "above 0")],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        maps.raster().gccm.false_neighbors("a", **options)
