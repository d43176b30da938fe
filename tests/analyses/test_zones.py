"""`by` gives each zone the result that it would have alone."""

import geopandas
import numpy as np
import pytest
import shapely
import xarray as xr
from numpy.testing import assert_allclose

from gccm_xr import open_result
from tests import maps

NUMBERS = ["rho", "rho_full", "n_lib", "p_value", "direction_support"]
TESTED = {"surrogates": 19, "exclusion": 1}


@pytest.fixture
def ds():
    ds = maps.raster((20, 24))
    return ds.assign(side=xr.where(ds.x + 0 * ds.y < 8.05, "west", "east"))


def halves(crs=None):
    boxes = [shapely.box(6, 40, 8.05, 60), shapely.box(8.05, 40, 12, 60)]
    return geopandas.GeoSeries(boxes, ["west", "east"], crs)


def test_a_zone_is_its_own_library(ds):
    result = maps.quick(ds, by="side", **TESTED)
    assert list(result.zone.values) == ["east", "west"]
    for zone in "east", "west":
        inside = ds.side == zone
        alone = maps.quick(ds, lib=inside, **TESTED)
        maps.assert_same(result.sel(zone=zone, drop=True)[NUMBERS], alone[NUMBERS])
        assert_allclose(result.pearson.sel(zone=zone), xr.corr(ds.a.where(inside), ds.b))


def test_lib_narrows_each_zone(ds):
    north = ds.y > 48.5
    result = maps.quick(ds, by="side", lib=north).sel(zone="west", drop=True)
    maps.assert_same(result[["rho"]], maps.quick(ds, lib=north & (ds.side == "west"))[["rho"]])


@pytest.mark.parametrize(
    "zones",
    [
        lambda ds: ds.side.transpose("y", "x").values,
        lambda ds: ds.side.T.sortby("y"),
        lambda ds: ds.side.isel(y=0, drop=True),
        lambda ds: halves(),
        lambda ds: halves(4326).to_crs(3857).to_frame("geometry"),
    ],
    ids=["array", "turned", "one axis", "polygons", "polygons in another CRS"],
)
def test_every_form_of_zones_agrees(ds, zones):
    import rioxarray  # noqa: F401

    ds = ds.rio.write_crs(4326)
    maps.assert_same(maps.quick(ds, by=zones(ds)), maps.quick(ds, by="side"))


def test_polygons_zone_points_and_longitudes_past_180():
    table = maps.table()
    table = table.assign_coords(lon=table.x + 200, lat=table.y).drop_vars(["x", "y"])
    boxes = [shapely.box(-161, -1, -159.5, 2), shapely.box(-159.5, -1, -158, 2)]
    result = maps.quick(table, by=geopandas.GeoSeries(boxes, [False, True], 4326))
    maps.assert_same(result, maps.quick(table, by=table.lon > 200.5))


def test_a_tiny_zone_gets_a_reason_and_spoils_no_other(ds):
    codes = xr.where(ds.side == "west", 10.0, 20.0)
    codes[0, :2], codes[1:5, :12], codes[-1] = 30, 40, np.nan
    result = ds.gccm.xmap("a", "b", by=codes, samples=2).isel(link=0)
    assert list(result.zone.values) == [10, 20, 30, 40]
    assert "zone is too small" in result.reason.sel(zone=30).item()
    assert result.lib_size.max() == result.n_lib.max()
    small = result.sel(zone=40)
    assert small.rho.dropna("lib_size")[-1] == small.rho_full
    assert np.isnan(small.rho[-1])
    assert result.verdict.sel(zone=20) == "linked"


def test_zones_join_slices_controls_and_stores(ds, tmp_path):
    ds["b"] = xr.concat([ds.b, -ds.b], "time")
    keywords = {"given": "c", "by": "side", "store": tmp_path / "r", **maps.QUICK, **TESTED}
    result = ds.gccm.partial("a", "b", **keywords)
    assert result.sign.values[0].tolist() == [["positive"] * 2, ["negative"] * 2]
    assert result.rho_partial_full.notnull().all()
    xr.testing.assert_identical(open_result(tmp_path / "r"), result)
    with pytest.raises(ValueError, match="other data"):
        ds.assign(side=ds.side.roll(x=1)).gccm.partial("a", "b", **keywords)


def test_more_zones_read_the_data_no_more_often(ds):
    def reads(zones):
        seen = []
        lazy = ds.a.chunk().data.map_blocks(lambda v: seen.append(1) or v, meta=np.empty((0, 0)))
        with maps.memory("100kB"):
            by = (ds.x * 10).round() % zones
            maps.quick(ds.assign(a=ds.a.copy(data=lazy)), by=by, lib_sizes=[12])
        return len(seen)

    assert 0 < reads(6) <= reads(2)


@pytest.mark.parametrize(
    ("by", "error", "message"),
    [
        ("nowhere", KeyError, "no variable is named"),
        (["a", "b"], TypeError, "one variable's name"),
        (xr.DataArray([1, 2], dims="time"), ValueError, "must lie on the map"),
        (halves().translate(100), ValueError, "no unit of the map"),
        (halves().buffer(1), ValueError, "east and west of by overlap"),
        (halves().centroid, ValueError, "must hold polygons"),
    ],
)
def test_bad_zones_are_refused(ds, by, error, message):
    with pytest.raises(error, match=message):
        maps.quick(ds, by=by)


def test_a_quantity_is_no_zones():
    with pytest.raises(ValueError, match="limit of 5,000 zones"):
        maps.quick(maps.raster((80, 80)), by=np.arange(6400).reshape(80, 80))
    with pytest.raises(ValueError, match="holds a quantity"):
        maps.quick(maps.raster(), by="c")
