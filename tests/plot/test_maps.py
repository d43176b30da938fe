import holoviews as hv
import numpy as np
import pytest
import shapely
from bokeh.models import ColorBar

from tests import maps
from tests.plot.drawing import panels, words

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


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


def test_the_colour_bar_names_the_residual_in_both_backends(predicted):
    figure, name = predicted.gccm.plot("map"), "observed \N{MINUS SIGN} predicted rain"
    assert name in words(panels(figure)[0])
    assert hv.render(figure, "bokeh").select_one(ColorBar).title == name


def test_a_slice_without_values_gets_an_empty_panel(two_years):
    result = two_years.gccm.predict("rain", "crop")
    assert [len(axes.images) for axes in panels(result.gccm.plot("map"))] == [1, 0]
    assert [len(axes.collections[0].get_offsets()) for axes in panels(result.gccm.plot())] == [
        1600,
        0,
    ]


def test_a_single_row_of_a_raster_is_drawn(predicted):
    row = predicted.isel(y=[3])
    (axes,) = panels(row.gccm.plot("map"))
    np.testing.assert_array_equal(axes.images[0].get_array()[:1], row.residual)
    assert axes.get_ylim() == (row.y - 0.5, row.y + 0.5)


def test_large_rasters_are_reduced():
    result = maps.raster((13, 1501), missing=0).gccm.predict("a", "b", exclusion=0)
    (axes,) = panels(result.gccm.plot("map"))
    assert axes.images[0].get_array().shape == (4, 376)
    assert "means of 4 x 4 cells" in axes.get_title()
    (axes,) = panels(result.gccm.plot("scatter"))
    assert len(axes.collections[0].get_offsets()) == 5000
    assert "random 5,000" in axes.get_title()


def test_polygons_keep_their_parts_and_holes():
    shapes = np.array([shapely.box(x, y, x + 1, y + 1) for x in range(8) for y in range(8)])
    shapes[0] -= shapely.box(0.3, 0.3, 0.6, 0.6)
    shapes[1] |= shapely.box(-2, 0, -1, 1)
    ds = maps.table(64).drop_vars(["x", "y"]).assign_coords(geometry=("unit", shapes))
    result = ds.gccm.predict("a", "b")
    (axes,) = panels(result.gccm.plot("map"))
    (drawn,) = axes.collections
    np.testing.assert_array_equal(drawn.get_array(), result.residual[[0, 1, *range(1, 64)]])
    assert [len(path.to_polygons()) for path in drawn.get_paths()] == [2] + [1] * 64


@pytest.fixture(scope="module")
def points():
    ds = maps.table(5001).rename(x="lon", y="lat")
    return ds.assign_coords(lon=30 * ds.lon, lat=40 + 10 * ds.lat).gccm.predict("a", "b")


def test_points_are_drawn_one_by_one_or_else_binned(points):
    (axes,) = panels(points.isel(unit=slice(9)).gccm.plot("map"))
    assert axes.get_xlabel() == "longitude"
    np.testing.assert_allclose(axes.collections[0].get_offsets(), np.c_[points.lon, points.lat][:9])

    image = points.gccm.plot("map").get(0).data.value
    assert image.shape == (150, 150)
    nearest = image.sel(x=points.lon, y=points.lat, method="nearest")
    means = points.residual.to_series().groupby([nearest.x.values, nearest.y.values])
    np.testing.assert_allclose(nearest, means.transform("mean"))


def test_a_table_without_locations_has_no_map(points):
    with pytest.raises(ValueError, match='kind="scatter"'):
        points.drop_vars(["lon", "lat"]).gccm.plot("map")


def test_states_of_two_rings_are_the_embedding(fields):
    ds = fields.chunk(x=20)
    (axes,) = panels(ds.gccm.plot_states("crop", color="rain", E=2))
    (cloud,) = axes.collections
    drawn = np.c_[cloud.get_offsets(), cloud.get_array()]
    expected = np.c_[ds.gccm.embed("crop", E=2).values.reshape(-1, 2), ds.rain.values.ravel()]
    np.testing.assert_allclose(drawn[drawn[:, 0].argsort()], expected[expected[:, 0].argsort()])


def test_states_of_more_rings_fill_a_labelled_box(two_years):
    ds = two_years
    full, empty = panels(ds.gccm.plot_states("crop", E=4, tau=2, stack=True, detrend=False))
    assert {"ring 0", "ring 2", "ring 4", f"{ds.crop.max().item():.3g}"} <= set(words(full))
    assert [len(axes.collections[0].get_offsets()) for axes in (full, empty)] == [1600, 0]
    with pytest.raises(ValueError, match="E=2 or more"):
        ds.gccm.plot_states("crop", E=1)
