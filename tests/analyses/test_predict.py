import pytest
import rasterio
import rioxarray  # noqa: F401
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from tests import oracle
from tests.maps import quick, raster, table


@pytest.mark.parametrize("make", [lambda: raster().sortby("y").transpose(), table])
@pytest.mark.parametrize("detrend", [True, False])
def test_maps_are_in_the_causes_units_and_places(make, detrend):
    ds = make() * 40 + 7
    maps = ds.gccm.predict("a", "b", detrend=detrend)
    xr.testing.assert_allclose(maps.observed + maps.trend, ds.a)
    xr.testing.assert_allclose(maps.observed - maps.predicted, maps.residual)
    scores = oracle.scores(maps.predicted.values, maps.observed.values)
    assert_allclose([maps.rho, maps.mae, maps.rmse], scores)
    assert_allclose(maps.rho, quick(ds, detrend=detrend).rho_full.sel(link="a->b"))


def test_maps_keep_the_crs_of_a_plainly_opened_file(tmp_path):
    raster().rio.write_crs(4326).to_netcdf(tmp_path / "maps.nc")
    prediction = xr.load_dataset(tmp_path / "maps.nc").gccm.predict("a", "b")
    assert prediction.residual.rio.crs == "EPSG:4326"


def test_a_saved_map_declares_its_missing_cells(tmp_path):
    raster().rio.write_crs(4326).gccm.predict("a", "b").residual.rio.to_raster(tmp_path / "r.tif")
    with rasterio.open(tmp_path / "r.tif") as saved:
        assert_array_equal(saved.read_masks(1) > 0, raster().a.notnull())
