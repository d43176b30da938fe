import dask
import numpy as np
import pytest
import rasterio
import rioxarray
import xarray as xr
from affine import Affine
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.enums import Resampling
from rasterio.warp import reproject

from gccm_xr.io.datasets import open_dataset

VALUES = np.arange(24.0).reshape(4, 6)
LAT, LON = 40.25 - 0.1 * np.arange(4), -0.25 + 0.1 * np.arange(6)


@pytest.fixture
def first(write_tif):
    return write_tif(
        "a.tif", VALUES, crs="EPSG:4326", transform=Affine(0.1, 0, -0.3, 0, -0.1, 40.3)
    )


@pytest.fixture
def write_nc(tmp_path):
    def write(name, change=lambda ds: ds):
        ds = xr.Dataset({name: (("lat", "lon"), VALUES)}, {"lat": LAT, "lon": LON})
        change(ds).to_netcdf(tmp_path / f"{name}.nc")
        return tmp_path / f"{name}.nc"

    return write


SAME_GRID = {
    "rounding": lambda ds: ds.assign_coords(lon=ds.lon + 1e-9, lat=ds.lat.astype("f4")),
    "flipped": lambda ds: ds.isel(lat=slice(None, None, -1), lon=slice(None, None, -1)),
    "transposed": lambda ds: ds.transpose("lon", "lat"),
    "0-360": lambda ds: ds.assign_coords(lon=ds.lon % 360).sortby("lon"),
    "one date": lambda ds: ds.expand_dims(time=[2001]),
}


@pytest.mark.parametrize("change", SAME_GRID.values(), ids=SAME_GRID)
@pytest.mark.parametrize("step", [1, -1])
def test_one_grid_written_in_two_ways_merges(first, write_nc, change, step):
    paths = [first, write_nc("b", change)][::step]
    ds = open_dataset(paths)
    assert ds.a.size == ds.b.size == VALUES.size
    assert (ds.a == ds.b).all()
    assert ds.a.rio.crs == ds.b.rio.crs == "EPSG:4326"
    name = paths[0].stem
    assert_array_equal(ds[name], open_dataset(paths[0])[name].squeeze())


def test_different_grids_are_refused_with_the_difference(data_dir):
    paths = [data_dir / "soil_raw" / name for name in ("Cu.tif", "dTRI.tif")]
    message = r"Cu\.tif and .*dTRI\.tif.*HARN.*132 x 126 cells against 131 x 125.*0\.5 cells.*bilin"
    with pytest.raises(ValueError, match=message):
        open_dataset(paths)
    with pytest.raises(ValueError, match=r"'bilnear' is not a method.*nearest, bilinear"):
        open_dataset(paths, resampling="bilnear")


def test_resampling_is_lazy_and_matches_rioxarray(data_dir):
    paths = [data_dir / "soil_raw" / name for name in ("Cu.tif", "dTRI.tif")]
    with dask.config.set(scheduler=lambda *args, **kwargs: pytest.fail("computed")):
        ds = open_dataset(paths, resampling="bilinear")
    copper, industry = (rioxarray.open_rasterio(path, masked=True)[0] for path in paths)
    expected = industry.rio.reproject_match(copper, resampling=Resampling.bilinear)
    assert_array_equal(ds.Cu, copper)
    assert_allclose(ds.dTRI, expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("method", ["bilinear", "average", "lanczos"])
def test_tiles_leave_no_seams(write_tif, method):
    """Tiles are 409 cells wide here: two by two hold the source, and two more lie beyond it."""
    fine = np.random.default_rng(0).random((1100, 1200))
    paths = [
        write_tif("a.tif", np.zeros((440, 900)), crs=None),
        write_tif("b.tif", fine, crs=None, transform=Affine(4, 0, 5e5 + 3, 0, -4, 4e6 + 3)),
    ]
    tiled = open_dataset(paths, resampling=method).b
    assert sum("reproject" in name for name in tiled.data.dask.layers) == 4
    whole, plane = np.full(tiled.shape, np.nan), 'LOCAL_CS["plane",UNIT["metre",1]]'
    with rasterio.open(paths[0]) as target, rasterio.open(paths[1]) as source:
        grids = {"src_transform": source.transform, "dst_transform": target.transform}
    grids |= {"src_crs": plane, "dst_crs": plane, "src_nodata": np.nan, "dst_nodata": np.nan}
    reproject(fine, whole, resampling=Resampling[method], XSCALE=0.4, YSCALE=0.4, **grids)
    assert_allclose(tiled, whole, rtol=1e-8)
    assert np.isfinite(whole[:439, :480]).all()
    assert np.isnan(whole[:, 481:]).all()


def test_undeclared_fill_does_not_bleed_into_resampled_cells(write_tif):
    shifted = Affine(10, 0, 5e5 - 3, 0, -10, 4e6 + 3)
    coast = np.where(VALUES < 9, -9999, 7.0)
    paths = [write_tif("a.tif", VALUES), write_tif("b.tif", coast, transform=shifted)]
    values = open_dataset(paths, resampling="bilinear", nodata=-9999).b.values
    assert_allclose(values, np.where(VALUES < 9, np.nan, 7))


def test_global_cube_is_resampled_step_by_step_across_greenwich(first, tmp_path):
    lat, lon = np.arange(30.5, 50), np.arange(0.5, 360)
    cube = xr.DataArray(lat, {"lat": lat}) * xr.DataArray([1, 2], {"time": [2000, 2001]})
    cube.expand_dims(lon=lon).to_dataset(name="b").to_netcdf(tmp_path / "b.nc")
    ds = open_dataset([first, tmp_path / "b.nc"], resampling="bilinear")
    assert_allclose(ds.b.sel(time=2001), 2 * np.tile(LAT, (6, 1)).T)


@pytest.mark.parametrize(
    ("profile", "message"),
    [({"crs": None}, "only one of them has a CRS"), ({}, "do not overlap")],
)
def test_impossible_resampling_is_refused(write_tif, profile, message):
    far = write_tif("b.tif", VALUES, transform=Affine(10, 0, 6e5, 0, -10, 4e6), **profile)
    with pytest.raises(ValueError, match=message):
        open_dataset([write_tif("a.tif", VALUES), far], resampling="nearest")


def test_different_dates_are_refused(write_nc):
    paths = [
        write_nc("a", lambda ds: ds.expand_dims(time=[1, 2])),
        write_nc("b", lambda ds: ds.expand_dims(time=[2, 3])),
    ]
    with pytest.raises(
        ValueError, match="along 'time': 2 steps from 1 to 2 against 2 steps from 2"
    ):
        open_dataset(paths)


def test_clashing_names_are_kept_apart_or_refused(write_tif):
    paths = [write_tif(f"y{n}.tif", VALUES * n, descriptions=["npp"]) for n in (1, 2)]
    with pytest.warns(UserWarning, match="y1_npp"):
        ds = open_dataset(paths)
    assert_array_equal(ds.y2_npp, 2 * ds.y1_npp)
    with pytest.raises(ValueError, match="both give a variable the name 'a'"):
        open_dataset([write_tif("one/a.tif", VALUES), write_tif("two/a.tif", VALUES)])


def test_files_named_x_and_y(write_tif):
    ds = open_dataset([write_tif("x.tif", VALUES), write_tif("y.tif", -VALUES)])
    assert list(ds.data_vars) == ["x", "y"]
    assert_array_equal(ds.x + ds.y, np.zeros_like(VALUES))
