"""What a file declares to be missing is missing, however the file was opened."""

import ast
import re

import netCDF4
import numpy as np
import pandas as pd
import pytest
import rasterio
import rioxarray
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.enums import ColorInterp, Resampling

from gccm_xr import open_dataset
from tests.maps import assert_same, quick, raster

LEVELS = raster(levels=101, missing=0).a.clip(0, 100).to_numpy()
SEA = raster().a.isnull().to_numpy()


def seen(ds, name="a"):
    """The values that an analysis works on."""
    return ds.gccm.embed(name, E=1, detrend=False)[..., 0].to_numpy()


def write_netcdf(path, stored, **attrs):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("y", SEA.shape[0])
        file.createDimension("x", SEA.shape[1])
        variable = file.createVariable("a", stored.dtype, ("y", "x"))
        variable.set_auto_maskandscale(False)
        variable.setncatts(attrs)
        variable[:] = stored
    return path


PACKED = {"scale_factor": np.float32(0.1), "add_offset": np.float32(5)}
FLAG = {"flag_values": np.int16(101), "flag_meanings": "cloud"}
# The stored type, a code next to the data that only its declaration gives away, and that.
DECLARED = {
    "range": ("u1", 101, {"valid_range": np.uint8([0, 100])}),
    "packed range": ("i2", 101, {"valid_range": np.int16([0, 100]), **PACKED}),
    "negative scale": ("i2", 101, {"valid_max": np.int16(100), "scale_factor": -0.5}),
    "minimum": ("f4", -0.5, {"valid_min": np.float32(0)}),
    "text": ("i2", 101, {"valid_range": "0, 100", **PACKED}),
    "text maximum": ("i2", 101, {"valid_max": "100"}),
    "in final units": ("i2", 101, {"valid_range": np.float32([5, 15]), **PACKED}),
    "stored, in floats": ("u1", 101, {"valid_range": [0.0, 100.0], "scale_factor": 0.01}),
    "stored, within reach": ("i2", 110, {"valid_range": [0.0, 100.0], "scale_factor": 0.01}),
    "with a dash": ("u1", 101, {"valid_range": "0-100"}),
    "signed limits": ("u1", 255, {"valid_range": np.int8([0, -2])}),
    "text fill": ("f4", 110, {"missing_value": "110"}),
    "lone flag": ("u1", 110, {"flag_values": np.uint8([110])}),
    "packed flag": ("i2", 101, FLAG | PACKED),
    "flag with units": ("i2", 101, FLAG | {"units": "percent"}),
    "negative flag": ("i2", -1, {"flag_values": np.int16([-2, -1]), "flag_meanings": "sea cloud"}),
    "default fill": ("i2", -32767, PACKED),
    "default float": ("f4", netCDF4.default_fillvals["f4"], {}),
    "default unsigned": ("u2", 65535, {}),
}
OPENERS = {
    "ours": open_dataset,
    "xarray": xr.open_dataset,
    "undecoded": lambda path: xr.open_dataset(path, mask_and_scale=False),
}


@pytest.mark.parametrize("opener", OPENERS.values(), ids=OPENERS)
@pytest.mark.parametrize(("dtype", "code", "attrs"), DECLARED.values(), ids=DECLARED)
def test_declarations_of_netcdf(tmp_path, opener, dtype, code, attrs):
    path = write_netcdf(tmp_path / "a.nc", np.where(SEA, code, LEVELS).astype(dtype), **attrs)
    expected = LEVELS * attrs.get("scale_factor", 1) + attrs.get("add_offset", 0)
    assert_allclose(seen(opener(path)), np.where(SEA, np.nan, expected), rtol=1e-6)


@pytest.mark.parametrize("opener", OPENERS.values(), ids=OPENERS)
def test_unsigned_bytes_held_as_signed(tmp_path, opener):
    stored = np.where(SEA, 251, LEVELS + 100).astype("u1").view("i1")
    limits = np.uint8([0, 250]).view("i1")
    path = write_netcdf(tmp_path / "a.nc", stored, _Unsigned="true", valid_range=limits)
    assert_array_equal(seen(opener(path)), np.where(SEA, np.nan, LEVELS + 100))


@pytest.mark.parametrize("band", [0, 1])
@pytest.mark.parametrize(
    "opener",
    [open_dataset, lambda path: rioxarray.open_rasterio(path, masked=True).to_dataset(name="a")],
)
def test_a_range_among_the_tags_of_a_geotiff(write_tif, band, opener):
    path = write_tif("a.tif", np.where(SEA, 101, LEVELS).astype("i2"), scales=[0.5])
    with rasterio.open(path, "r+") as file:
        file.update_tags(band, valid_range="0, 100")
    assert_array_equal(seen(opener(path)).squeeze(), np.where(SEA, np.nan, LEVELS / 2))


def test_a_range_that_arithmetic_has_outdated_masks_nothing(tmp_path):
    ds = xr.open_dataset(write_netcdf(tmp_path / "a.nc", LEVELS, valid_range=[0.0, 100.0]))
    with xr.set_options(keep_attrs=True):
        assert_array_equal(seen(ds - 30), LEVELS - 30)


def test_a_range_that_cuts_through_data_as_read_is_refused(tmp_path):
    ds = xr.load_dataset(write_netcdf(tmp_path / "a.nc", LEVELS, valid_range=[0.0, 100.0]))
    ds["a"] -= 50
    with pytest.raises(ValueError, match=r"outside the valid_range.*delete the attribute"):
        seen(ds)
    del ds.a.attrs["valid_range"]
    assert_array_equal(seen(ds), LEVELS - 50)


@pytest.mark.parametrize("limits", [[0.0, 1000.0], [1000.0, 43636.0]])
def test_limits_in_floats_that_hold_every_value_in_some_units_mask_nothing(tmp_path, limits):
    stored = (2000 + 50 * LEVELS).astype("u2")
    path = write_netcdf(tmp_path / "a.nc", stored, valid_range=limits, scale_factor=0.01)
    assert_allclose(seen(open_dataset(path)), stored / 100)


def test_a_limit_at_the_largest_value_keeps_it_in_any_units(tmp_path):
    stored = np.where(SEA, 19998, LEVELS).astype("i2")
    ds = xr.open_dataset(write_netcdf(tmp_path / "a.nc", stored, scale_factor=0.5))
    ds.a.attrs["valid_max"] = 9999
    assert_array_equal(seen(ds), stored / 2)


def test_a_range_that_parts_codes_from_data_holds_on_any_dataset():
    ds = raster(levels=100)
    coded = ds.assign(a=ds.a.fillna(254).assign_attrs(valid_range=[0, 100]), b=ds.b.fillna(50))
    assert_same(quick(coded), quick(ds.assign(b=coded.b)))


@pytest.mark.parametrize("limits", [[0.0, 100.0], [150.0, 350.0]])
def test_anomalies_saved_with_their_sources_range_are_refused_with_advice(tmp_path, limits):
    anomalies = raster().a.to_numpy().astype("f4")
    path = write_netcdf(tmp_path / "a.nc", anomalies, valid_range=limits)
    with pytest.raises(ValueError, match="outside the valid_range") as refusal:
        seen(open_dataset(path))
    as_data, confirmed = map(ast.literal_eval, re.findall(r"keep=(\S+)", str(refusal.value)))
    assert_array_equal(seen(open_dataset(path, keep=as_data)), anomalies)
    expected = np.where(anomalies >= limits[0], anomalies, np.nan)
    assert_array_equal(open_dataset(path, keep=confirmed).a, expected)


def test_classes_stay_classes(tmp_path):
    legend = {"flag_values": np.uint8([0, 1, 2]), "flag_meanings": "water forest crops"}
    ds = open_dataset(write_netcdf(tmp_path / "a.nc", (LEVELS % 3).astype("u1"), **legend))
    assert_array_equal(ds.a, LEVELS % 3)
    with pytest.raises(TypeError, match="categorical"):
        seen(ds)


def four_bands(write_tif, dtype, name, last):
    path = write_tif("a.tif", np.array([LEVELS] * 3 + [last], dtype), descriptions=[*"abc", name])
    with rasterio.open(path, "r+") as file:
        file.colorinterp = [*file.colorinterp[:3], ColorInterp.alpha]
    return open_dataset(path)


@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "f4"])
@pytest.mark.parametrize("name", ["", "Alpha"])
def test_an_alpha_band_of_any_type_masks(write_tif, dtype, name):
    ds = four_bands(write_tif, dtype, name, 255 * ~SEA)
    assert list(ds) == list("abc")
    assert_array_equal(ds.b, np.where(SEA, np.nan, LEVELS))


def test_an_alpha_band_of_floats_may_have_a_stock_name(write_tif):
    assert_array_equal(four_bands(write_tif, "f4", "Band 4", ~SEA).a.isnull(), SEA)


@pytest.mark.parametrize("name", ["lights", "cloud_mask", "alpha_diversity", "Band 4", "B8"])
def test_a_fourth_band_with_a_name_is_data(write_tif, name):
    ds = four_bands(write_tif, "u1", name, LEVELS * ~SEA)
    assert_array_equal([ds.a, ds[name]], [LEVELS, LEVELS * ~SEA])


def test_codes_that_an_overview_has_blended_cannot_be_masked(write_tif):
    path = write_tif("a.tif", np.where(SEA, -9999, LEVELS))
    with rasterio.open(path, "r+") as file:
        file.build_overviews([2], Resampling.average)
    with pytest.raises(ValueError, match=r"blends.*leave out overview_level"):
        open_dataset(path, overview_level=0, nodata=-9999)


def test_overviews_keep_names_scale_and_gaps(write_tif):
    stored = np.where(SEA, 255, LEVELS).astype("u1")
    fine = np.kron(stored, np.ones((2, 2), "u1"))
    path = write_tif("m.tif", [fine] * 2, descriptions=["a", "b"], scales=[1, 0.5], nodata=255)
    with rasterio.open(path, "r+") as file:
        file.build_overviews([2])
    ds = open_dataset(path, overview_level=0)
    assert_array_equal(ds.b, np.where(SEA, np.nan, LEVELS / 2))
    assert ds.rio.resolution() == (20, -20)


@pytest.mark.parametrize(("frequency", "shift"), [("MS", "6h"), ("MS", "14D"), ("D", "12h")])
def test_stamps_within_one_period_are_one_step(tmp_path, frequency, shift):
    dates = pd.date_range("2024", periods=3, freq=frequency)
    paths = tmp_path / "a.nc", tmp_path / "b.nc"
    raster()[["a"]].expand_dims(time=dates).to_netcdf(paths[0])
    raster()[["b"]].expand_dims(time=dates + pd.Timedelta(shift)).to_netcdf(paths[1])
    assert_array_equal(open_dataset(paths).b.time, dates)
    raster()[["b"]].expand_dims(time=dates.shift(1)).to_netcdf(tmp_path / "later.nc")
    with pytest.raises(ValueError, match="differ along 'time'"):
        open_dataset([paths[0], tmp_path / "later.nc"])


def test_times_in_no_calendar_stay_numbers(tmp_path):
    cube = raster().expand_dims(time=[0.5, 1.5])
    cube.time.attrs["units"] = "months since 1960-01-01"
    cube.to_netcdf(tmp_path / "a.nc")
    assert_array_equal(open_dataset(tmp_path / "a.nc").time, [0.5, 1.5])
