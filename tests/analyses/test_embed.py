import dask
import numpy as np
import pytest
import xarray as xr

from tests.maps import raster, table


@pytest.mark.parametrize("make", [raster, lambda: raster().chunk(5), table])
def test_states_are_lazy(make, no_compute):
    ds = make()
    states = ds.gccm.embed("a", E=4, focal=False)
    assert dask.is_dask_collection(states)
    assert states.dims == (*ds.a.dims, "lag")
    assert list(states.ring) == [1, 2, 3, 4]


def test_states_lie_on_the_users_coordinates():
    ds = raster().sortby("y").roll(x=5, roll_coords=True).transpose()
    states = ds.gccm.embed("a", detrend=False, stack=True, E=2, directions="N")
    xr.testing.assert_equal(states.isel(lag=0, drop=True), ds.a)
    np.testing.assert_array_equal(states.isel(lag=1), ds.a.shift(y=-1))


def test_a_dimension_named_lag_is_refused():
    with pytest.raises(ValueError, match="needs the name 'lag'; rename"):
        raster().expand_dims(lag=2).gccm.embed("a")
