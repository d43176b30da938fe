import numpy as np
import pytest
import shapely
import xarray as xr

from gccm_xr.plot.maps import MAX_PIXELS
from gccm_xr.plot.panels import MAX_POINTS
from tests import results
from tests.plot.drawing import panels, words

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def prediction(residual):
    zero = xr.zeros_like(residual)
    maps = {"residual": residual, "observed": residual, "predicted": zero, "trend": zero}
    return xr.Dataset({**maps, "rho": 0.5}, attrs={"cause": "rain", "effect": "crop"})


@pytest.fixture(scope="module")
def predicted():
    return results.maps().gccm.predict("rain", "crop")


def test_scatter_holds_every_unit(predicted):
    (axes,) = panels(predicted.gccm.plot())
    assert axes.get_ylabel() == "observed rain, detrended"
    drawn = set(map(tuple, axes.collections[0].get_offsets().tolist()))
    assert drawn == set(
        zip(predicted.predicted.values.flat, predicted.observed.values.flat, strict=True)
    )


def test_a_raster_is_drawn_north_up_however_it_is_stored(predicted):
    for stored in predicted, predicted.sortby("y").transpose("x", "y"):
        (axes,) = panels(stored.gccm.plot("map"))
        np.testing.assert_array_equal(axes.images[0].get_array(), predicted.residual)
        assert axes.get_xlim() == axes.get_ylim() == (-0.5, 39.5)


def test_a_slice_without_values_gets_an_empty_panel(predicted):
    result = xr.concat([predicted, predicted * np.nan], "year")
    assert [len(axes.images) for axes in panels(result.gccm.plot("map"))] == [1, 0]
    assert [len(axes.collections[0].get_offsets()) for axes in panels(result.gccm.plot())] == [
        1600,
        0,
    ]


def test_large_rasters_are_reduced():
    values = np.random.default_rng(0).normal(size=(1100, 1501))
    result = prediction(xr.DataArray(values, dims=("y", "x")))
    assert max(result.gccm.plot("map").get(0).data.shape) <= MAX_PIXELS
    (axes,) = panels(result.gccm.plot("scatter"))
    assert len(axes.collections[0].get_offsets()) == MAX_POINTS
    assert "random 5,000" in axes.get_title()


def test_polygons_keep_their_parts_and_holes():
    ring = shapely.box(0, 0, 3, 3) - shapely.box(1, 1, 2, 2)
    islands = shapely.box(4, 0, 5, 1) | shapely.box(4, 2, 5, 3)
    residual = xr.DataArray([1.0, -2.0], {"geometry": ("unit", np.array([ring, islands]))}, "unit")
    (axes,) = panels(prediction(residual).gccm.plot("map"))
    (shapes,) = axes.collections
    assert list(shapes.get_array()) == [1, -2, -2]
    assert [len(path.to_polygons()) for path in shapes.get_paths()] == [2, 1, 1]


def test_points_are_drawn_one_by_one_or_else_binned():
    lon, lat = np.random.default_rng(0).uniform([[0], [40]], [[30], [50]], (2, MAX_POINTS + 1))
    result = prediction(xr.DataArray(lat, {"lon": ("unit", lon), "lat": ("unit", lat)}, "unit"))
    (axes,) = panels(result.isel(unit=slice(9)).gccm.plot("map"))
    assert axes.get_xlabel() == "longitude"
    np.testing.assert_allclose(axes.collections[0].get_offsets(), np.c_[lon, lat][:9])
    image = result.gccm.plot("map").get(0).dframe().dropna()
    np.testing.assert_allclose(image.value, image.y, atol=0.1)


def test_a_table_without_locations_has_no_map():
    with pytest.raises(ValueError, match='kind="scatter"'):
        prediction(xr.DataArray([1.0, 2.0], dims="unit")).gccm.plot("map")


def test_states_of_two_rings_are_the_embedding():
    ds = results.maps().chunk(x=20)
    (axes,) = panels(ds.gccm.plot_states("crop", color="rain", E=2))
    (cloud,) = axes.collections
    drawn = np.c_[cloud.get_offsets(), cloud.get_array()]
    expected = np.c_[ds.gccm.embed("crop", E=2).values.reshape(-1, 2), ds.rain.values.ravel()]
    np.testing.assert_allclose(drawn[drawn[:, 0].argsort()], expected[expected[:, 0].argsort()])


def test_states_of_more_rings_fill_a_labelled_box():
    ds = xr.concat([results.maps(), results.maps() * np.nan], "year")
    full, empty = panels(ds.gccm.plot_states("crop", E=4, tau=2, stack=True, detrend=False))
    assert {"ring 0", "ring 2", "ring 4", f"{ds.crop.max().item():.3g}"} <= set(words(full))
    assert [len(axes.collections[0].get_offsets()) for axes in (full, empty)] == [1600, 0]
    with pytest.raises(ValueError, match="E=2 or more"):
        ds.gccm.plot_states("crop", E=1)
