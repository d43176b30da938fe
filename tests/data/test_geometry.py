import subprocess
import sys

import geopandas as gpd
import numpy as np
import pytest
import shapely
import xarray as xr
from shapely import LineString, MultiPolygon, Point, Polygon, box
from xvec import GeometryIndex

from gccm_xr.data.geometry import default_graph, read_layout


def shapes_layout(shapes, crs=None):
    ds = xr.Dataset(coords={"geometry": ("unit", np.array(shapes, dtype=object))})
    return read_layout(ds.set_xindex("geometry", GeometryIndex, crs=crs) if crs else ds, "unit")


def points_layout(xy, names=("x", "y")):
    columns = zip(names, np.transpose(xy), strict=True)
    return read_layout(xr.Dataset({name: ("unit", values) for name, values in columns}), "unit")


def neighbors(layout):
    graph = default_graph(layout)
    return [row.tolist() for row in np.split(graph.indices, graph.indptr[1:-1])]


def nearest_eight(distance):
    np.fill_diagonal(distance, np.inf)
    return np.sort(np.argsort(distance, axis=1, kind="stable")[:, :8]).tolist()


def test_columbus_has_its_usual_queen_graph(data_dir):
    frame = gpd.read_file(data_dir / "columbus.gpkg")
    layout = shapes_layout(frame.geometry, frame.crs)
    assert (layout.shapes is not None, layout.geographic) == (True, False)
    np.testing.assert_array_equal(layout.xy, frame.centroid.get_coordinates())
    vertices = [set(map(tuple, shapely.get_coordinates(shape))) for shape in frame.geometry]
    expected = [
        [j for j, other in enumerate(vertices) if i != j and own & other]
        for i, own in enumerate(vertices)
    ]
    assert neighbors(layout) == expected
    assert default_graph(layout).nnz == 236


def test_corners_edges_multipolygons_and_islands():
    two_parts = MultiPolygon([box(3, 3, 4, 4), box(9, 9, 10, 10)])
    shapes = [box(0, 0, 3, 3), box(3, 1, 4, 2), two_parts, box(10, 9, 11, 10), box(5, 5, 6, 6)]
    assert neighbors(shapes_layout(shapes)) == [[1, 2], [0], [0, 3], [2], []]


@pytest.mark.parametrize("segment", [10, 0.01], ids=["simple", "detailed"])
def test_a_vertex_rounded_off_a_slanted_edge_still_touches(segment):
    slope = Polygon([(0, 0), (3, 1), (3, 0)]).segmentize(segment)
    tips = [Polygon([(x, x / 3), (x, 2), (x - 0.01, 2)]) for x in np.linspace(0.1, 2.9, 20)]
    assert not shapely.intersects(slope, tips).all()
    assert neighbors(shapes_layout([slope, *tips]))[0] == list(range(1, 21))


@pytest.mark.parametrize(("side", "origin"), [(1000, 4e6), (0.01, 40)], ids=["metres", "degrees"])
@pytest.mark.parametrize("noise", [1e-10, 1e-6, 1e-4])
def test_hairline_gaps_and_slivers_change_no_neighbors(side, origin, noise):
    x, y = origin + side * np.array(np.divmod(np.arange(64), 8))
    exact, rng = shapely.box(x, y, x + side, y + side), np.random.default_rng(0)
    corners = shapely.get_coordinates(exact).reshape(64, 5, 2)[:, :4]
    moved = shapely.polygons(corners + side * rng.uniform(-noise, noise, corners.shape))
    shrunk = shapely.buffer(exact, -side * noise * rng.integers(2, size=64), join_style="mitre")
    expected = neighbors(shapes_layout(exact))
    assert neighbors(shapes_layout(moved)) == neighbors(shapes_layout(shrunk)) == expected


def test_real_gaps_stay():
    shapes = [box(0, 0, 1000, 1000), box(1005, 0, 2000, 1000), box(-2.5, 0, -0.5, 2)]
    assert neighbors(shapes_layout(shapes)) == [[], [], []]


def test_a_short_border_is_not_a_gap():
    left, right = Polygon([(0, 0), (-1, 1), (-1, -1)]), Polygon([(1e-5, 0), (1, 1), (1, -1)])
    above, below = (Polygon([(0, 0), (1e-5, 0), (1, y), (-1, y)]) for y in (1, -1))
    assert neighbors(shapes_layout([left, right, above, below]))[:2] == [[2, 3], [2, 3]]


def test_invalid_polygons_are_repaired_in_a_copy():
    bowtie = Polygon([(0, 0), (2, 2), (2, 0), (0, 2)])
    ds = xr.Dataset({"outline": ("unit", np.array([bowtie, box(2, 0, 3, 2)]))})
    layout = read_layout(ds, "unit")
    np.testing.assert_allclose(layout.xy, [[1, 1], [2.5, 1]])
    assert ds.outline.values[0] is bowtie


def test_polygons_join_across_the_date_line():
    split = MultiPolygon([box(179, 0, 180, 1), box(-180, 0, -179, 1)])
    layout = shapes_layout([box(178, 0, 179, 1), split, box(-179, 0, -178, 1)], 4326)
    np.testing.assert_allclose(layout.xy[:, 0], [178.5, 180, 181.5])
    assert neighbors(layout) == [[1], [0, 2], [1]]


def test_global_polygons_are_not_torn():
    west = np.arange(-180, 180, 30)
    layout = shapes_layout(shapely.box(west, 0, west + 30, 10), 4326)
    np.testing.assert_allclose(layout.xy[:, 0], west + 15)


def test_geometry_as_the_dimension_or_a_geopandas_column():
    points = gpd.points_from_xy([359, 1], [5, 6], crs=4326)
    indexed = xr.Dataset(coords={"site": np.array(points)}).xvec.set_geom_indexes("site", crs=4326)
    column = xr.Dataset.from_dataframe(gpd.GeoDataFrame(geometry=points).rename_axis("site"))
    for ds in (indexed, column):
        layout = read_layout(ds, "site")
        assert (layout.shapes is not None, layout.geographic) == (False, True)
        assert layout.xy.tolist() == [[-1, 5], [1, 6]]


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        (None, "is missing or empty"),
        (np.nan, "is missing or empty"),
        (Polygon(), "is missing or empty"),
        (Point(np.inf, 0), "are not finite"),
        (LineString([(0, 0), (1, 1)]), "holds lines"),
        (Point(0, 0), "holds points among polygons"),
        (Polygon([(0, 0), (1, 1), (2, 2)]), "has no area, even repaired,"),
    ],
)
def test_unusable_geometry_names_the_rows(shape, message):
    with pytest.raises(ValueError, match=rf"'geometry' {message} in rows 1 \("):
        shapes_layout([box(0, 0, 1, 1), shape, box(1, 0, 2, 1)])


@pytest.mark.parametrize(("latitude", "message"), [(np.nan, "not finite"), (116, "90 degrees")])
def test_unusable_coordinates_name_the_rows(latitude, message):
    with pytest.raises(ValueError, match=rf"'lon', 'lat' are .*{message} in rows 1 \("):
        points_layout([[0, 0], [1, latitude]], ("lon", "lat"))


def test_degrees_are_preferred_and_half_a_pair_is_no_layout():
    layout = points_layout([[1, 2, 3, 4], [5, 6, 7, 8]], ("x", "y", "Latitude", "LON"))
    assert layout.xy.tolist() == [[4, 3], [8, 7]]
    assert points_layout([[1, 2], [3, 4]], ("lon", "height")) is None


def test_nearest_points_follow_great_circles():
    rng = np.random.default_rng(0)
    lon, lat = rng.uniform(-180, 180, 200), rng.uniform(55, 89, 200)
    a, b = np.radians(lon), np.radians(lat)
    haversine = np.sin((b - b[:, None]) / 2) ** 2
    haversine += np.outer(np.cos(b), np.cos(b)) * np.sin((a - a[:, None]) / 2) ** 2
    assert neighbors(points_layout(np.c_[lon, lat], ("lon", "lat"))) == nearest_eight(haversine)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (0.1, 1e6), (1e-9, 0)])
def test_ties_and_coincident_points_go_to_the_earlier_row(scale, offset):
    rng = np.random.default_rng(0)
    xy = rng.permutation(np.r_[rng.integers(12, size=(200, 2)), np.full((30, 2), 5)])
    expected = nearest_eight(np.linalg.norm(xy - xy[:, None], axis=2))
    assert neighbors(points_layout(xy * scale + offset)) == expected


def test_few_points_are_all_neighbors():
    assert neighbors(points_layout([[0, 0], [1, 0], [5, 5]])) == [[1, 2], [0, 2], [0, 1]]
    assert neighbors(points_layout([[0, 0]])) == [[]]


def test_mostly_coincident_points_are_refused():
    layout = points_layout([[9, 9]] + [[0, 0], [1, 1]] * 10)
    with pytest.raises(ValueError, match=r"coincide.*rows 1, 2, 3, 4, 5 and 15 more"):
        default_graph(layout)


def test_points_need_no_vector_library():
    script = """
import sys, xarray, gccm_xr.data.neighbour_lists
from gccm_xr.data.geometry import default_graph, read_layout
default_graph(read_layout(xarray.Dataset({"lon": ("u", [1, 2]), "lat": ("u", [1, 2])}), "u"))
print({"shapely", "geopandas", "xvec", "libpysal"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
