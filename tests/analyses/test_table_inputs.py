"""Tables and their graphs, through the accessor."""

from decimal import Decimal

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from libpysal.graph import Graph
from numpy.testing import assert_allclose

import gccm_xr
from tests.maps import assert_same, quick, raster, table


@pytest.fixture
def squares():
    """The default raster's cells as polygons, whose queen rings are the raster's."""
    frame = raster(missing=0).to_dataframe().reset_index(drop=True)
    row, column = np.divmod(np.arange(len(frame)), 21)
    return geopandas.GeoDataFrame(frame, geometry=shapely.box(column, -row, column + 1, 1 - row))


def test_square_polygons_are_a_raster(squares):
    names = ["rho", "rho_sample", "rho_full", "exclusion"]
    assert_same(quick(gccm_xr.from_geodataframe(squares))[names], quick(raster(missing=0))[names])


@pytest.mark.parametrize("form", ["graph", "w", "gal"])
def test_shuffled_rows_are_matched_by_id(squares, tmp_path, form):
    squares.index = (squares.index + 1).astype(str)
    graph = Graph.build_contiguity(squares, rook=True)
    expected = quick(gccm_xr.from_geodataframe(squares), graph=graph.sparse)
    graph.to_gal(tmp_path / "rook.gal")
    given = {"graph": graph, "w": graph.to_W(), "gal": tmp_path / "rook.gal"}[form]
    shuffled = gccm_xr.from_geodataframe(squares.sample(frac=1, random_state=0))
    assert_allclose(quick(shuffled, graph=given).rho_full, expected.rho_full, atol=1e-9)


def test_islands_are_counted_and_have_missing_rings(squares):
    squares.loc[0, "geometry"] = shapely.box(50, 50, 51, 51) | shapely.box(55, 55, 56, 56)
    ds = gccm_xr.from_geodataframe(squares)
    result = quick(ds)
    assert (result.n_islands == 1).all()
    assert (result.n_lib == len(squares)).all()
    assert_allclose(ds.gccm.embed("a", detrend=False)[0], [ds.a[0], np.nan, np.nan])


def test_a_missing_shape_names_its_row(squares):
    squares.loc[7, "geometry"] = None
    with pytest.raises(ValueError, match="missing or empty in rows 7"):
        quick(gccm_xr.from_geodataframe(squares))


def test_a_table_without_locations_needs_a_graph():
    with pytest.raises(ValueError, match=r"no geometry.*graph="):
        quick(table().drop_vars(["x", "y"]))


def named_x_and_y(ds, through_csv, folder):
    ds = ds.rename(a="x", b="Y")
    if not through_csv:
        return ds
    ds.to_dataframe().to_csv(folder / "table.csv", index=False)
    return gccm_xr.open_dataset(folder / "table.csv")


@pytest.mark.parametrize("through_csv", [False, True])
def test_analysed_variables_named_x_and_y_are_not_locations(through_csv, tmp_path):
    ds = table().reset_coords()
    located = named_x_and_y(ds.rename(x="easting", y="northing"), through_csv, tmp_path)
    assert_allclose(quick(located, "x", "Y").rho, quick(ds).rho, atol=1e-9)

    bare, graph = ds.drop_vars(["x", "y"]), Graph.build_knn(np.c_[ds.x, ds.y], 5).sparse
    bare["a"] = bare.a.where(bare.unit != 3)
    unlocated = named_x_and_y(bare, through_csv, tmp_path)
    with pytest.raises(ValueError, match=r"besides the variables to analyse.*graph="):
        quick(unlocated, "x", "Y")
    assert_allclose(quick(unlocated, "x", "Y", graph=graph).rho, quick(bare, graph=graph).rho)


def test_polygons_stay_the_locations_of_x_and_y(squares):
    ds = gccm_xr.from_geodataframe(squares)
    assert_allclose(quick(ds.rename(a="x", b="y"), "x", "y").rho, quick(ds).rho)


def test_a_graph_of_row_numbers_is_not_mistaken_for_ids(squares):
    ordered = squares.sort_values("c")
    ds, expected = gccm_xr.from_geodataframe(ordered), quick(gccm_xr.from_geodataframe(squares))
    by_id = Graph.build_contiguity(ordered, rook=False)
    assert_allclose(quick(ds, graph=by_id).rho_full, expected.rho_full, atol=1e-9)
    by_row = Graph.build_contiguity(ordered.reset_index(drop=True), rook=False)
    with pytest.raises(ValueError, match=r"row numbers.*use_index=True"):
        quick(ds, graph=by_row)


@pytest.mark.parametrize("number", [float, Decimal])
def test_numbers_held_as_objects(number):
    ds = table()
    held = np.array([None, pd.NA, *map(number, ds.a.values[2:])], object)
    assert_same(quick(ds.assign(a=("unit", held))), quick(ds.assign(a=ds.a.where(ds.unit > 1))))
    held[5] = "12"
    with pytest.raises(TypeError, match="'a' holds text"):
        quick(ds.assign(a=("unit", held)))
