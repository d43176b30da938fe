import numpy as np
import pandas as pd
import pytest
import xarray as xr

from gccm_xr.data.axes import axis_order, spatial_dims


def raster(*dims, **coords):
    return xr.Dataset({"v": (dims, np.zeros([3] * len(dims)))}, coords=coords)


def axis(values, name="x", **attrs):
    return xr.Dataset(coords={name: (name, np.asarray(values), attrs)})


def ordered(values, name="x", descending=False, **attrs):
    return np.asarray(values)[axis_order(axis(values, name, **attrs), name, descending=descending)]


@pytest.mark.parametrize(
    "names", ["y x", "Lat LON", "latitude Longitude", "rlat rlon", "row col", "northing easting"]
)
def test_names_decide_whatever_the_order(names):
    y, x = names.split()
    ds = raster(x, "other", y)
    assert spatial_dims(ds) == spatial_dims(ds.v) == (y, x)


@pytest.mark.parametrize(
    ("key", "y", "x"),
    [
        ("axis", "Y", "X"),
        ("standard_name", "projection_y_coordinate", "projection_x_coordinate"),
        ("units", "degrees_north", "degrees_east"),
    ],
)
def test_cf_attributes_decide(key, y, x):
    ds = raster("a", "b", "c", a=("a", [1, 2, 3], {key: x}), c=("c", [1, 2, 3], {key: y}))
    assert spatial_dims(ds) == ("c", "a")


def test_curvilinear_latitudes_decide_in_either_order():
    j, i = np.indices((3, 3))
    ds = raster("run", "j", "i", lat=(("j", "i"), j + 0.2 * i), lon=(("j", "i"), i - 0.2 * j))
    assert spatial_dims(ds) == spatial_dims(ds.transpose()) == ("j", "i")


def test_the_only_two_are_taken_as_stored():
    ds = raster("band", "when", "case", "b", "a", when=pd.date_range("2000", periods=3))
    ds = ds.assign_coords(case=["low", "mid", "high"], a=[1, 2, 3]).expand_dims("single")
    assert spatial_dims(ds) == ("b", "a")


def test_one_axis_settles_the_other():
    assert spatial_dims(raster("lon", "time", "a")) == ("a", "lon")
    assert spatial_dims(raster("a", "lat")) == ("lat", "a")


def test_latitudes_on_an_unnamed_dimension_mark_and_order_it():
    ds = raster("a", "b", lat=("b", [1, 2, 3]))
    assert spatial_dims(ds) == ("b", "a")
    assert axis_order(ds, "b", descending=True) == slice(None, None, -1)


@pytest.mark.parametrize(
    ("ds", "candidates"),
    [
        (raster("a", "b", "c"), "'a', 'b', 'c'"),
        (raster("y", "lat", "x"), "'y', 'lat', 'x'"),
        (raster("time", "a"), "'a'"),
        (raster("site", "a", lon=("site", [1, 2, 3]), lat=("site", [1, 2, 3])), "'a'"),
    ],
)
def test_ambiguity_lists_the_candidates(ds, candidates):
    with pytest.raises(ValueError, match=rf"candidates: \[{candidates}\].*rename"):
        spatial_dims(ds)


def test_monotonic_axes_give_slices():
    assert axis_order(axis([1, 2, 3]), "x", descending=False) == slice(None)
    assert axis_order(axis([3, 2, 1]), "x", descending=False) == slice(None, None, -1)
    assert axis_order(axis([1, 2, 3], "y"), "y", descending=True) == slice(None, None, -1)
    assert axis_order(axis([178, 179, -180, -179], "lon"), "lon", descending=False) == slice(None)


@pytest.mark.parametrize("ds", [raster("row"), axis(["b", "a"], "row"), axis([0, 1, 2], "row")])
def test_index_order_without_map_coordinates(ds):
    assert axis_order(ds, "row", descending=True) == slice(None)


@pytest.mark.parametrize("name", ["lon", "x"])
@pytest.mark.parametrize(
    "west_to_east", [np.arange(-10, 20.0) % 360, (np.arange(170, 200.0) + 180) % 360 - 180]
)
def test_regions_across_a_seam_are_unwrapped(west_to_east, name):
    for stored in (west_to_east, np.sort(west_to_east)):
        for step in (1, -1):
            np.testing.assert_array_equal(ordered(stored[::step], name), west_to_east)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("offset", [0, 0.05])
def test_global_axes_start_at_the_date_line(offset, dtype):
    signed = (np.arange(-180, 180, 0.1) + offset).astype(dtype)
    positive = (np.arange(0, 360, 0.1) + offset).astype(dtype)
    np.testing.assert_array_equal(ordered(signed, "lon"), signed)
    np.testing.assert_array_equal(ordered(positive, units="degrees_east"), np.roll(positive, 1800))


def test_360_columns_are_global_only_in_degrees():
    ds = axis(np.arange(360))
    assert axis_order(ds, "x", descending=False) == slice(None)
    ds = ds.assign_coords(spatial_ref=((), 0, {"grid_mapping_name": "latitude_longitude"}))
    assert axis_order(ds, "x", descending=False)[0] == 180


@pytest.mark.parametrize(
    "values",
    [
        np.degrees(np.arcsin(np.polynomial.legendre.leggauss(32)[0])),
        np.degrees(np.arctan(np.sinh(np.linspace(-np.pi, np.pi, 32)))),
        (5e6 + 0.8 * np.arange(50)).astype("f4"),
    ],
    ids=["gaussian", "mercator", "float32"],
)
def test_smoothly_uneven_and_rounded_axes_pass(values):
    assert axis_order(axis(values, "y"), "y", descending=True) == slice(None, None, -1)


CELLS = np.arange(20.0)


@pytest.mark.parametrize("name", ["x", "lon"])
@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.delete(CELLS, 7), "gap between 6.0 and 8.0.*reindex"),
        (np.r_[CELLS, CELLS + 100], "gap between 19.0 and 100.0"),
        (np.r_[CELLS, 4], "duplicates: 4.0 and 4.0.*drop_duplicates"),
        (np.union1d(CELLS, CELLS + 1e-9), "near-duplicates.*join='override'"),
        (np.union1d(CELLS / 10, (CELLS / 10).astype("f4")), "near-duplicates"),
        (np.union1d(CELLS, CELLS + 3.5), "near-duplicates.*resampling="),
        (np.r_[CELLS, np.nan], "not finite at position 20"),
    ],
)
def test_broken_axes_are_refused(values, message, name):
    with pytest.raises(ValueError, match=f"'{name}'.*{message}"):
        ordered(values, name)


def test_a_repeated_meridian_is_refused():
    with pytest.raises(ValueError, match="-180 and 180 are the same place"):
        ordered(np.arange(-180, 181), "lon")
