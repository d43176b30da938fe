"""`response` on maps whose slopes are known."""

import geopandas
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import gccm_xr
from gccm_xr import simulate
from tests import maps


def field(kind, seed, shape=(48, 48)):
    return simulate.field(shape, kind, seed=seed)


@pytest.fixture(scope="module")
def ds():
    a = field("exp4", 1)
    return xr.Dataset({"a": a, "b": 0.5 * a + field("exp8", 2) / 2, "c": field("exp8", 3)})


def scattered(ds, n=900):
    rows, columns = np.divmod(np.random.default_rng(0).choice(48**2, n, replace=False), 48)
    table = ds.isel(y=xr.Variable("unit", rows), x=xr.Variable("unit", columns))
    return table.rename(x="easting", y="northing")


def covers(result, truth, within):
    low, high = result.slope_low.item(), result.slope_high.item()
    return low < truth < high and high - low < within


@pytest.mark.parametrize("layout", [lambda ds: ds, scattered], ids=["raster", "points"])
class TestOnAnyLayout:
    def test_a_broad_hidden_driver_misleads_least_squares_alone(self, ds, layout):
        driver = field("gau16", 4)
        ds = layout(ds.assign(a=ds.a + driver, b=ds.b + 2.5 * driver))
        assert np.polyfit(ds.a.values.ravel(), ds.b.values.ravel(), 1)[0] > 1
        assert abs(ds.gccm.response("a", "b").slope - 0.5) < 0.03

    def test_a_control_takes_out_its_curved_effect(self, ds, layout):
        ds = layout(ds.assign(a=ds.a + ds.c, b=ds.b + 0.5 * ds.c + 2 * np.tanh(ds.c)))
        assert not covers(ds.gccm.response("a", "b"), 0.5, np.inf)
        assert covers(ds.gccm.response("a", "b", given="c"), 0.5, 0.1)

    def test_the_curve_shows_an_optimum(self, ds, layout):
        ds = layout(ds.assign(b=ds.c / 3 - (ds.a - 0.5) ** 2))
        result = ds.gccm.response("a", "b").squeeze()
        assert abs(result.curve.idxmax() - 0.5) < 0.15
        assert_allclose(result.curve, ds.c.mean() / 3 - (result.level - 0.5) ** 2, atol=0.2)

    def test_a_slope_that_varies_is_mapped(self, ds, layout):
        ds = ds.assign(truth=field("gau10", 5))
        ds = layout(ds.assign(b=ds.truth * ds.a + ds.c / 2))
        assert xr.corr(ds.gccm.response("a", "b").local_slope, ds.truth) > 0.9

    def test_units_carry_through(self, ds, layout):
        ds = layout(ds)
        other = ds.assign(a=(1e4 - 200 * ds.a).assign_attrs(units="m"))
        other["b"] = (3 * ds.b + 7).assign_attrs(units="K")
        plain, scaled = (each.gccm.response("a", "b", given="c") for each in (ds, other))
        assert_allclose(scaled.slope_low, plain.slope_high * 3 / -200)
        assert_allclose(scaled.local_slope_error, plain.local_slope_error * 3 / 200, rtol=1e-5)
        assert_allclose(scaled.curve[0, ::-1], 3 * plain.curve[0] + 7, rtol=1e-5)
        assert (scaled.slope.units, scaled.curve.units) == ("K per m", "K")


def test_classes_and_coordinates_are_controls(ds):
    soil = xr.DataArray(
        np.array(["sand", "clay", "loam"])[np.digitize(ds.c, [-0.4, 0.4])], ds.a.coords
    )
    ds = ds.assign(a=ds.a + 2 * (soil == "clay"), b=ds.b - 3 * (soil == "clay"), soil=soil)
    assert covers(ds.gccm.response("a", "b", given=["soil", "x"]), 0.5, 0.1)


def test_a_cause_of_two_values_gives_their_difference(ds):
    ds = ds.assign(a=ds.a > 0, b=2 * (ds.a > 0) + ds.c)
    result = ds.gccm.response("a", "b")
    assert covers(result, 2, 0.3)
    assert_allclose(result.curve[0, -1] - result.curve[0, 0], result.slope[0], rtol=1e-6)


def test_noise_in_the_cause_shows_as_a_slope_that_grows_with_scale(ds):
    slopes = ds.assign(a=ds.a + field("white", 6)).gccm.response("a", "b").scale_slope[0]
    assert slopes[0] < 0.15 < 0.3 < slopes[-1]


def test_zones_have_their_own_slopes_and_share_one_map(ds):
    east = ds.x > 24
    assert ds.gccm.response("a", "b", by=east).p_difference > 0.05
    ds = ds.assign(b=ds.b - ds.a * east)
    result = ds.gccm.response("a", "b", by=east)
    assert result.p_difference < 1e-6
    alone = ds.where(east).gccm.response("a", "b")
    assert_allclose(result.slope_low.sel(zone=True), alone.slope_low)
    assert_allclose(result.local_slope.where(east), alone.local_slope)
    assert (result.local_slope.sel(x=slice(None, 24)) > 0).all()


def test_slices_that_share_their_noise_are_compared_closely(ds):
    gain = xr.DataArray([0, 0.02], dims="time")
    result = ds.assign(b=ds.b + gain * ds.a).gccm.response("a", "b")
    assert result.slope_high[0, 0] > result.slope_low[0, 1]
    assert result.p_difference < 0.001
    assert ds.assign(b=ds.b + 0 * gain).gccm.response("a", "b").p_difference > 0.9


def test_links_are_independent_of_each_other(ds):
    result = ds.gccm.response(["a", "c"], "b", given=["a", "c"])
    alone = ds.gccm.response("c", "b", given="a")
    for name in "slope", "curve", "cause_level", "local_slope":
        assert_allclose(result[name].sel(link=["c->b"]), alone[name])


def test_gaps_orientation_and_chunks_change_nothing():
    ds = maps.raster((30, 33))
    expected = ds.gccm.response("a", "b", given="c")
    assert (expected.local_slope.isnull() == ds.a.isnull()).all()
    turned = ds.isel(y=slice(None, None, -1)).transpose("x", "y").chunk(7)
    found = turned.gccm.response("a", "b", given="c").sel(y=ds.y).transpose(..., "y", "x")
    xr.testing.assert_allclose(found, expected.transpose(..., "y", "x"), atol=1e-9)


@pytest.mark.parametrize(
    ("change", "given", "message"),
    [
        (lambda ds: ds.assign(a=ds.x + 2 * ds.y), (), "no local details"),
        (lambda ds: ds.assign(c=3 * ds.a), "c", "controls leave none"),
        (lambda ds: ds.isel(x=slice(5), y=slice(5)), (), "25 valid units, and the slope needs 40"),
        (lambda ds: ds.assign(b=0 * ds.b), (), "is constant"),
    ],
)
def test_no_slope_is_made_up(ds, change, given, message):
    with pytest.raises(ValueError, match=message):
        change(ds).gccm.response("a", "b", given=given)


def test_one_blank_slice_gets_a_reason(ds):
    result = ds.assign(b=xr.concat([ds.b, np.nan * ds.b], "time")).gccm.response("a", "b")
    assert result.slope.notnull().values.tolist() == [[True, False]]
    assert "no valid value" in result.gccm.summary().reason.iloc[1]
    assert result.local_slope.isel(time=1).isnull().all()


def test_a_rasters_maps_are_stored_and_written(ds, tmp_path):
    import rioxarray  # noqa: F401

    result = ds.rio.write_crs(3857).gccm.response("a", "b", store=tmp_path / "r")
    stored = gccm_xr.open_result(tmp_path / "r")
    xr.testing.assert_identical(stored, result)
    stored.gccm.to_file(tmp_path / "slopes.tif")
    written = gccm_xr.open_dataset(tmp_path / "slopes.tif")
    assert written.rio.crs == "EPSG:3857"
    xr.testing.assert_allclose(written.x, ds.x.assign_coords(written.x.coords))
    assert_allclose(written.local_slope_error, result.local_slope_error[0], rtol=1e-6)
    with pytest.raises(ValueError, match=r"must end in \.tif"):
        result.gccm.to_file(tmp_path / "slopes.gpkg")


def test_a_geotiff_is_placed_rightly_or_refused(ds, tmp_path):
    ds = ds.rename(x="lon", y="lat").assign_coords(lon=(np.arange(170, 218) + 180) % 360 - 180)
    result = ds.gccm.response("a", "b")
    result.where(abs(result.local_slope) > 0)[["local_slope"]].gccm.to_file(tmp_path / "a.tif")
    written = gccm_xr.open_dataset(tmp_path / "a.tif")
    assert written.rio.crs == "EPSG:4326"
    assert_allclose(written.x, np.arange(170, 218))
    with pytest.raises(ValueError, match="evenly spaced"):
        result.assign_coords(lat=np.geomspace(60, 20, 48)).gccm.to_file(tmp_path / "a.tif")


def test_a_tables_shapes_are_stored_and_written(tmp_path):
    rows = maps.table().to_dataframe()
    shapes = geopandas.points_from_xy(rows.x, rows.y, crs=3857).buffer(0.05)
    frame = geopandas.GeoDataFrame(rows[["a", "b"]], geometry=shapes)
    result = gccm_xr.from_geodataframe(frame).gccm.response("a", "b", store=tmp_path / "r")
    stored = gccm_xr.open_result(tmp_path / "r")
    xr.testing.assert_identical(stored, result)
    frame.to_file(tmp_path / "slopes.gpkg", layer="roads")
    stored.gccm.to_file(tmp_path / "slopes.gpkg")
    assert set(geopandas.list_layers(tmp_path / "slopes.gpkg").name) == {"roads", "slopes"}
    written = geopandas.read_file(tmp_path / "slopes.gpkg", layer="slopes")
    assert written.crs == frame.crs
    assert written.geom_equals(frame.geometry).all()
    assert_allclose(written.local_slope, result.local_slope[0])


def test_a_large_map_stays_lazy_and_is_stored_in_parts(ds, tmp_path):
    large = ds.drop_vars(["x", "y"]).astype("float32").pad(y=(660, 1400), x=(680, 1380))
    result = large.gccm.response("a", "b", store=tmp_path / "r")  # four tiles meet in its data
    assert_allclose(result.slope, ds.gccm.response("a", "b").slope, atol=0.005)
    stored = gccm_xr.open_result(tmp_path / "r")
    assert result.local_slope.chunks
    assert stored.local_slope.chunks
    xr.testing.assert_identical(stored, result)
    assert stored.local_slope.count() == 48**2
    (tmp_path / "r/local_slope/c/0/1/1").unlink()
    with pytest.raises(ValueError, match="damaged"):
        gccm_xr.open_result(tmp_path / "r")


def test_stations_cool_with_height(data_dir):
    ds = gccm_xr.open_dataset(data_dir / "pairs/ne_us_stations.csv")
    result = ds.gccm.response("elev", "temp")
    assert -8 < 1000 * result.slope < -4
    assert result.slope_high < 0
