import dask
import numpy as np
import pytest
import rioxarray
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from gccm_xr.data.decoding import decoded

RAW = np.array([[[1, -9999], [3, 4]], [[5, 6], [-9999, 8]]], dtype="int16")
SECOND_BAND = [[20, 22], [np.nan, 26]]


@pytest.fixture
def packed_tif(write_tif):
    return write_tif("packed.tif", RAW, nodata=-9999, scales=(0.5, 2), offsets=(0, 10))


@pytest.mark.parametrize("key", ["_FillValue", "missing_value", "nodata"])
def test_declared_fill_is_masked_without_touching_the_input(key):
    array = xr.DataArray(RAW[0], attrs={key: -9999, "units": "mm"})
    result = decoded(array)
    assert_array_equal(result, [[1, np.nan], [3, 4]])
    assert result.attrs == {"units": "mm"}
    assert (array.attrs[key], array.encoding) == (-9999, {})


@pytest.mark.parametrize(
    ("stored", "declared"),
    [(-3.4e38, -3.4e38), (np.finfo("f4").min, -3.40282e38), (-999.9, -999.9), (1e20, "1e20")],
)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_float32_fill_declared_at_another_precision(stored, declared, dtype):
    values = np.array([stored, 2], dtype="f4").astype(dtype)
    result = decoded(xr.DataArray(values, attrs={"nodata": declared}))
    assert_array_equal(result, [np.nan, 2])
    assert result.dtype == dtype


@pytest.mark.parametrize(
    "attrs",
    [{}, {"_FillValue": np.nan}, {"nodata": None}, {"scale_factor": 1.0, "add_offset": 0.0}],
)
def test_nothing_pending_returns_the_same_object(attrs):
    array = xr.DataArray(RAW, attrs=attrs)
    assert decoded(array) is array


@pytest.mark.filterwarnings("ignore:.*differ across bands")
@pytest.mark.parametrize("options", [{}, {"masked": True}, {"mask_and_scale": True}])
def test_every_way_to_take_a_band_gives_the_same_values_once(packed_tif, options):
    raster = rioxarray.open_rasterio(packed_tif, **options)
    assert_array_equal(decoded(decoded(raster))[1], SECOND_BAND)
    assert_array_equal(decoded(decoded(raster.sel(band=2))), SECOND_BAND)
    split = raster.to_dataset("band")
    assert_array_equal(decoded(decoded(split[2], split.attrs), split.attrs), SECOND_BAND)


def test_fill_left_in_attrs_is_compared_in_stored_units():
    attrs = {"scale_factor": 0.1, "add_offset": -1.0, "nodata": 0}
    stored = xr.Dataset({"a": ("x", np.array([0, 10, 20], dtype="int16"), attrs)})
    assert_allclose(decoded(xr.decode_cf(stored).a), [np.nan, 0, 1])


def test_dask_arrays_stay_lazy():
    array = xr.DataArray(RAW[1], attrs={"_FillValue": -9999, "scale_factor": 2, "add_offset": 10})
    with dask.config.set(scheduler=lambda *args, **kwargs: pytest.fail("computed")):
        result = decoded(array.chunk(1))
    assert result.chunks == ((1, 1), (1, 1))
    assert_array_equal(result, SECOND_BAND)
