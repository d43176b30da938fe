"""Rasters as users assemble them give the result of the clean one."""

import numpy as np
import pytest
import rioxarray
import xarray as xr

import gccm_xr
from tests.maps import assert_same, quick, raster


def marked(ds):
    ds.x.attrs["axis"], ds.y.attrs["standard_name"] = "X", "projection_y_coordinate"
    return ds.rename(x="p", y="q").transpose()


def curvilinear(ds):
    ds = ds.assign_coords(lat=ds.y + ds.x / 9, lon=ds.x - ds.y / 9)
    return ds.drop_vars(["x", "y"]).rename(x="i", y="j").transpose()


def longitudes(ds, values):
    return ds.assign_coords(x=values).rename(x="lon", y="lat").sortby("lon")


def declared(ds, key, fill):
    return ds.assign({name: ds[name].fillna(fill).assign_attrs({key: fill}) for name in ds})


DISGUISES = {
    "upper case": lambda ds: ds.rename(y="LATITUDE", x="Lon").transpose(),
    "CF attributes": marked,
    "no coordinates": lambda ds: ds.drop_vars(["x", "y"]).rename(x="p", y="q"),
    "curvilinear": curvilinear,
    "across Greenwich": lambda ds: longitudes(ds, (np.arange(21) - 8.0) % 360),
    "across the date line": lambda ds: longitudes(ds, (np.arange(21) + 350.0) % 360 - 180),
    "one band and time": lambda ds: ds.expand_dims(band=[1], time=[np.datetime64("2020")]),
    "_FillValue": lambda ds: declared(ds, "_FillValue", -9999),
    "missing_value": lambda ds: declared(ds, "missing_value", 1e20),
    "nodata": lambda ds: declared(ds, "nodata", -3.4e38),
    "infinite": lambda ds: ds.assign(a=ds.a.fillna(np.inf), b=ds.b.fillna(-np.inf)),
}


@pytest.mark.parametrize("disguise", DISGUISES)
def test_disguises(disguise, clean):
    assert_same(quick(DISGUISES[disguise](raster())), clean)


def test_a_pending_scale_and_offset_are_applied():
    ds = raster()
    packed = ds.assign(a=((ds.a - 3) * 100).assign_attrs(scale_factor=0.01, add_offset=3))
    assert_same(packed.gccm.predict("a", "b"), ds.gccm.predict("a", "b"))


@pytest.mark.parametrize("change", [lambda ds: ds.astype("f4"), lambda ds: ds + 1e6])
def test_coarser_numbers_agree_to_their_precision(change, clean):
    assert_same(quick(change(raster())), clean, atol=1e-6)


@pytest.mark.parametrize(("dtype", "fill"), [("i2", -32768), ("u1", 255), ("f4", -3.4e38)])
def test_files_opened_without_masking(tmp_path, dtype, fill):
    ds = raster(levels=200)
    bands = ds.to_dataarray("band").fillna(fill).astype(dtype).assign_coords(band=[1, 2, 3])
    bands.rio.write_nodata(fill).rio.to_raster(tmp_path / "bands.tif")
    with rioxarray.open_rasterio(tmp_path / "bands.tif") as raw:
        assert_same(quick(raw.to_dataset("band").rename({1: "a", 2: "b"})), quick(ds))


@pytest.mark.parametrize("fill", [-9999, -32768, -3.4e38, -99.9, -128, -999.99, -8888])
def test_an_undeclared_sea_is_refused_and_may_be_kept(fill):
    ds = raster().fillna(fill)
    with pytest.raises(ValueError, match=r"'a' holds -\d.*fill value.*where.*valid_min") as error:
        quick(ds)
    assert f"{fill:g}" in str(error.value)
    for name in "ab":
        ds[name].attrs["valid_min"] = fill
    assert (quick(ds).n_lib == ds.a.size).all()


@pytest.mark.filterwarnings("error")
def test_the_lowest_double_is_refused_without_overflow():
    with pytest.raises(ValueError, match=r"-1.797693e\+308.*fill value"):
        quick(raster((8, 1030)).fillna(np.finfo(float).min))


def test_zero_and_saturation_are_data():
    ds = (raster(missing=0) * 400 + 128).clip(0, 255).astype("u1")
    assert min((ds.a == 0).sum(), (ds.a == 255).sum()) > 20
    assert (quick(ds).n_lib == ds.a.size).all()


def test_missing_chunks():
    ds = raster((24, 36))
    ds = ds.where(ds.x > 9.35)
    assert_same(quick(ds.chunk(12)), quick(ds))


@pytest.mark.parametrize("name", ["rain fall", "précip", "a->b", "$x$", "<script>", "=1+1"])
def test_names_stay_text(name, clean, tmp_path):
    result = quick(raster().rename(a=name), name, store=tmp_path / "result.zarr")
    assert list(result.link) == [f"{name}->b", f"b->{name}"]
    np.testing.assert_array_equal(result.rho, clean.rho)
    xr.testing.assert_identical(gccm_xr.open_result(tmp_path / "result.zarr"), result)


def test_real_layers_on_different_grids(data_dir):
    files = [data_dir / "soil_raw" / name for name in ("Cu.tif", "dTRI.tif")]
    with pytest.raises(ValueError, match=r"different grids.*resampling='bilinear'"):
        gccm_xr.open_dataset(files)
    ds = gccm_xr.open_dataset(files, resampling="bilinear")
    assert quick(ds, "dTRI", "Cu", pred=200).rho.notnull().all()


def test_a_floor_that_the_data_reach_is_data():
    ds = (raster() * 200).clip(min=-99)
    assert (ds.a == -99).sum() > 1
    assert (quick(ds).n_lib == ds.a.count()).all()


def test_the_advised_nodata_has_every_digit():
    with pytest.raises(ValueError, match="nodata=2147483647"):
        quick(raster(levels=20).fillna(2**31 - 1).astype("i4"))
