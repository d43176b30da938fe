"""Where the rows of a table lie, and which of them are neighbours."""

import warnings
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.spatial import cKDTree

from gccm_xr.data.axes import is_geographic, marked_axis, unwrap_longitudes

_NEAREST = 8
# Lengths closer than this share of the largest coordinate differ only by rounding.
_ROUNDING = 1e-12
# The widest hairline gap, as a share of the median polygon's side: rounding to whole metres moves
# a vertex 0.7 m between units of 1 km. A small polygon's own side sets a limit too.
_HAIRLINE, _HAIRLINE_OF_OWN_SIDE = 8e-4, 1e-2
# Shares of neighbours that change when x and y are read as degrees. Columbus, which is planar, has
# 2%; eight tables in degrees have 2 to 10%; random points have 14% at 50°, 22% at 60°.
_WARN_IF_CHANGED, _REFUSE_IF_CHANGED = 0.03, 0.12
PLANAR_CRS = 'LOCAL_CS["planar",UNIT["unknown",1]]'
_DROP = "correct or drop those rows"


@dataclass(frozen=True, eq=False)
class Layout:
    """The locations of a table's rows."""

    xy: np.ndarray  # (row, 2): points or planar centroids, with longitudes unwrapped
    geographic: bool  # whether they are longitude and latitude
    shapes: np.ndarray | None = None  # the repaired shapely polygons; None for points
    assumed_planar: bool = False  # neither a CRS nor their names say what the coordinates are
    crs: object = None

    def edge_lengths(self, graph: sparse.csr_array) -> np.ndarray:
        units, neighbors = graph.nonzero()
        return np.hypot(*(self.xy[units] - self.xy[neighbors]).T)


def read_layout(ds: xr.Dataset, dim: Hashable, analysed: Iterable[Hashable] = ()) -> Layout | None:
    """The rows' shapely geometry, or else longitude and latitude, or else x and y, if any.

    `analysed` variables named x or y are data, not locations, and so are points without a CRS that
    were made from them.
    """
    names = sorted([*ds.coords, *ds.data_vars], key=lambda name: name != "geometry")
    names = [name for name in names if ds[name].dims == (dim,)]
    named_as_axes = {name for name in analysed if str(name).lower() in ("x", "y")}
    data = named_as_axes.intersection(names, ds.data_vars)
    columns = [ds[name] for name in names if name not in data]
    geometry = next(filter(holds_geometry, columns), None)
    projected = any("easting" in str(name).lower() for name in names)
    if geometry is not None and not any(_made_from(geometry, ds[name]) for name in data):
        layout = _geometry_layout(geometry, columns)
        return replace(
            layout, crs=crs_of(geometry), assumed_planar=crs_of(geometry) is None and not projected
        )

    # Degrees first: variables called x and y may well be the data.
    numeric = [column for column in columns if column.dtype.kind in "iuf"]
    for geographic in (True, False):
        alike = [column for column in numeric if is_geographic(column) == geographic]
        x, y = (next((c for c in alike if marked_axis(c) == axis), None) for axis in "xy")
        if x is not None and y is not None:
            xy = np.column_stack([x, y]).astype(np.float64)
            _check_coordinates(f"{x.name!r}, {y.name!r}", xy, np.arange(len(xy)), geographic)
            bare = not (geographic or projected or "units" in x.attrs)
            return replace(_point_layout(xy, geographic), assumed_planar=bare)
    return None


def default_graph(layout: Layout) -> sparse.csr_array:
    """The graph that is used when none is given; row i lists the neighbours of unit i.

    Polygons are neighbours if they share a point (queen contiguity), or would but for a hairline
    gap. A point's neighbours are its 8 nearest, by great circle on longitude and latitude, with
    ties going to the earlier row.
    """
    if layout.shapes is not None:
        return _touching_polygons(layout.shapes)
    graph = _nearest_points(_on_sphere(layout.xy) if layout.geographic else layout.xy)
    if layout.assumed_planar:
        _check_not_degrees(layout.xy)
    return graph


def check_row_order(graph: sparse.csr_array, layout: Layout | None, column: str) -> None:
    """Check a graph that was matched by row number, since the table lacks its id `column`."""
    problem = f"graph is labelled by the column {column!r}, which the table lacks"
    fix = "add that column, or name the one that holds the same ids with id="
    if layout is None:
        warnings.warn(f"{problem}, so rows are matched in their order; {fix}", stacklevel=2)
        return
    # Of China's 2,806 counties, nearly all touch one of their 8 nearest; with the rows sorted by
    # any column, at most 33% seem to.
    near = _nearest_points(layout.xy).multiply(graph).sum(axis=1) > 0
    if near.sum() < 0.8 * (graph.sum(axis=1) > 0).sum():
        raise ValueError(f"{problem}, and in the order of the rows it joins distant units; {fix}")


def graph_from_matrix(weights: sparse.sparray) -> sparse.csr_array:
    """A boolean graph with sorted indices and no self-loops. Any weight but zero is an edge."""
    units, neighbors = weights.nonzero()
    return _graph_from_edges(units, neighbors, weights.shape[0])


def _graph_from_edges(units: np.ndarray, neighbors: np.ndarray, n: int) -> sparse.csr_array:
    keep = units != neighbors
    edges = np.ones(keep.sum(), dtype=bool), (units[keep], neighbors[keep])
    graph = sparse.csr_array(edges, shape=(n, n))
    graph.sum_duplicates()
    return graph


def examples(values: Iterable[object]) -> str:
    """List the first few values for an error message, and count the rest."""
    values = list(values)
    rest = f" and {len(values) - 5} more" if len(values) > 5 else ""
    return ", ".join(map(str, values[:5])) + rest


def _refuse(rows: np.ndarray, problem: str, fix: str = _DROP) -> None:
    if rows.size:
        raise ValueError(f"{problem} in rows {examples(np.unique(rows))} (counted from 0); {fix}")


def _check_coordinates(name: str, xy: np.ndarray, rows: np.ndarray, geographic: bool) -> None:
    _refuse(rows[~np.isfinite(xy).all(axis=1)], f"the coordinates in {name} are not finite")
    if geographic:
        _refuse(
            rows[np.abs(xy[:, 1]) > 90.001],
            f"the latitudes in {name} are beyond 90 degrees",
            "swap longitude and latitude, or mark projected coordinates as such "
            "(by their CRS, or the names x and y)",
        )


def _check_not_degrees(xy: np.ndarray) -> None:
    """Object if unlabelled coordinates may be degrees, and the neighbours depend on it."""
    low, high = xy.min(axis=0), xy.max(axis=0)
    from_origin = (np.abs(low) <= (high - low) / 10).all()  # as plots and simulations are
    if from_origin or (low < (-180, -90)).any() or (high > (360, 90)).any():
        return
    sample = xy[:5000]
    planar = _nearest_points(sample)
    if not planar.nnz:
        return
    changed = 1 - planar.multiply(_nearest_points(_on_sphere(sample))).nnz / planar.nnz
    message = (
        f"the points have no CRS and may be in degrees, which would change {changed:.0%} of their "
        "neighbours; open the file with crs='EPSG:4326' if they are, or with crs='planar' if not. "
        "In Python, a frame's own CRS or the names lon and lat, or easting and northing, tell too"
    )
    if changed > _REFUSE_IF_CHANGED:
        raise ValueError(message)
    if changed > _WARN_IF_CHANGED:
        warnings.warn(f"taken as planar, but {message}", stacklevel=2)


def _point_layout(xy: np.ndarray, geographic: bool) -> Layout:
    if geographic:
        xy = np.column_stack([unwrap_longitudes(xy[:, 0]), xy[:, 1]])
    return Layout(xy, geographic=geographic)


def holds_geometry(column: xr.DataArray | xr.Variable) -> bool:
    return column.dtype.kind == "O" and any(
        kind.__module__.startswith("shapely.") for kind in set(map(type, column.to_numpy().flat))
    )


def _made_from(geometry: xr.DataArray, column: xr.DataArray) -> bool:
    """Whether shapes without a CRS have the column, named x or y, as that coordinate."""
    import shapely

    if crs_of(geometry) is not None or column.dtype.kind not in "iuf":
        return False
    xy, rows = shapely.get_coordinates(geometry.to_numpy(), return_index=True)
    axis = 0 if str(column.name).lower() == "x" else 1
    return np.array_equal(xy[:, axis], column.to_numpy()[rows])


def crs_or_degrees(crs: object, geographic: bool) -> Any:
    """Longitudes and latitudes that name no CRS are taken as those of WGS 84."""
    return crs or ("EPSG:4326" if geographic else None)


def crs_of(column: xr.DataArray) -> object:
    # xvec keeps the CRS on its index, and geopandas on its array.
    return (
        getattr(column.xindexes.get(column.name), "crs", None)
        or getattr(column.dtype, "crs", None)
        or getattr(column.data, "crs", None)
        or column.attrs.get("crs")
    )


def _geometry_layout(column: xr.DataArray, others: list[xr.DataArray]) -> Layout:
    import shapely
    from pyproj import CRS

    name, crs = repr(column.name), crs_of(column)
    geographic = crs is not None and CRS.from_user_input(crs).is_geographic
    shapes = column.to_numpy()
    shapes = np.where(shapely.is_geometry(shapes), shapes, np.array(None))
    absent = shapely.is_missing(shapes) | shapely.is_empty(shapes)
    if absent.any():
        gaps = {other.name: other.isnull().to_numpy() for other in others if other is not column}
        blank = [repr(other) for other, gap in gaps.items() if gap.any() and absent[gap].all()]
        fix = f"fill in {examples(blank)} there, or drop those rows" if blank else _DROP
        _refuse(np.flatnonzero(absent), f"{name} is missing or empty", fix)
    vertices, rows = shapely.get_coordinates(shapes, return_index=True)
    _check_coordinates(name, vertices, rows, geographic)

    dimensions = shapely.get_dimensions(shapes)
    to_points = "use points (gdf.centroid) or polygons throughout"
    _refuse(np.flatnonzero(dimensions == 1), f"{name} holds lines", to_points)
    polygons = bool(np.mean(dimensions == 2) >= 0.5)
    mixture = "points among polygons" if polygons else "polygons among points"
    _refuse(np.flatnonzero((dimensions == 2) != polygons), f"{name} holds {mixture}", to_points)
    if not polygons:
        return _point_layout(shapely.get_coordinates(shapely.centroid(shapes)), geographic)

    if geographic and np.ptp(vertices[:, 0]) > 180:
        shapes = _unwrap_polygons(shapes)
    invalid = ~shapely.is_valid(shapes)
    shapes[invalid] = shapely.make_valid(shapes[invalid], method="structure", keep_collapsed=False)
    _refuse(np.flatnonzero(shapely.is_empty(shapes)), f"{name} has no area, even repaired,")
    centroids = shapely.get_coordinates(shapely.centroid(shapes))
    return Layout(centroids, geographic=geographic, shapes=shapes)


def _unwrap_polygons(shapes: np.ndarray) -> np.ndarray:
    """Join a region that the longitudes split, unless the new cut would run through a polygon."""
    import shapely

    def widths(polygons: np.ndarray) -> np.ndarray:
        west, _, east, _ = shapely.bounds(shapely.get_parts(polygons)).T
        return east - west

    moved = shapely.transform(shapes, lambda x, y: (unwrap_longitudes(x), y), interleaved=False)
    return shapes if (widths(moved) > widths(shapes) + 1e-6).any() else moved


def _touching_polygons(shapes: np.ndarray) -> sparse.csr_array:
    import shapely

    # A vertex on a neighbour's slanted edge misses it by a rounding error.
    bounds, sides = shapely.bounds(shapes), np.sqrt(shapely.area(shapes))
    rounding = _ROUNDING * np.abs(bounds).max()
    hairline = rounding + np.minimum(_HAIRLINE * np.median(sides), _HAIRLINE_OF_OWN_SIDE * sides)
    boxes = shapely.box(*(bounds + np.outer(hairline, [-1, -1, 1, 1])).T)
    pairs = shapely.STRtree(shapes).query(boxes)
    pairs = pairs[:, pairs[0] < pairs[1]]
    # Indexing the edges of detailed outlines is 10 to 20 times faster, but slows simple ones.
    detailed = shapes[(shapely.get_num_coordinates(shapes) > 50) & ~shapely.is_prepared(shapes)]
    shapely.prepare(detailed)
    touch = shapely.dwithin(*shapes[pairs], rounding)
    apart = pairs[:, ~touch]
    close = apart[:, shapely.dwithin(*shapes[apart], hairline[apart].min(axis=0))]
    bridges = shapely.shortest_line(*shapes[close])
    shapely.destroy_prepared(detailed)
    bridged = np.delete(close, _along_an_outline(bridges, shapes, rounding), axis=1)
    first, second = np.hstack([pairs[:, touch], bridged])
    return _graph_from_edges(np.r_[first, second], np.r_[second, first], len(shapes))


def _along_an_outline(lines: np.ndarray, shapes: np.ndarray, rounding: float) -> np.ndarray:
    """The lines that end on one polygon's outline at both ends: short borders, and not gaps."""
    import shapely

    line, shape = shapely.STRtree(shapes).query(lines, "dwithin", rounding)
    outlines = shapely.boundary(shapes[shape])
    ends = (shapely.get_point(lines[line], end) for end in (0, 1))
    return line[np.all([shapely.dwithin(outlines, end, rounding) for end in ends], axis=0)]


def _on_sphere(degrees: np.ndarray) -> np.ndarray:
    """Unit vectors, whose straight distances rank as great circles do."""
    lon, lat = np.radians(degrees).T
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def _nearest_points(points: np.ndarray) -> sparse.csr_array:
    n = len(points)
    k = min(_NEAREST, n - 1)
    if k < 1:
        return sparse.csr_array((n, n), dtype=bool)
    rounding = _ROUNDING * np.abs(points).max() or 1.0
    places = pd.Series(np.arange(n)).groupby(list(np.round(points / rounding).T))
    crowded = np.flatnonzero(places.transform("size") > k)
    if crowded.size > n / 2:
        _refuse(
            crowded,
            f"most points coincide with all {k} of their nearest neighbours,",
            "average the rows at each location, or pass graph=",
        )
    # Ties go to the earlier row, so later rows at one place are nobody's neighbour. Leaving
    # them out keeps the search from turning quadratic.
    eligible = np.flatnonzero(places.cumcount() <= k)
    tree = cKDTree(points[eligible])

    neighbors = np.empty((n, k), dtype=np.intp)
    pending, width = np.arange(n), k + 2
    while pending.size:
        width = min(width, eligible.size)
        distance, found = tree.query(points[pending], width)
        found, farthest = eligible[found], distance[:, -1].copy()
        distance[found == pending[:, None]] = np.inf
        last = np.sort(distance, axis=1)[:, [k - 1]]
        distance = np.where(np.abs(distance - last) <= rounding, last, distance)
        neighbors[pending] = np.take_along_axis(found, np.lexsort((found, distance))[:, :k], 1)
        # Ask for more wherever the ties for last place may go on.
        pending = pending[(farthest <= last[:, 0] + rounding) & (width < eligible.size)]
        width *= 2
    return _graph_from_edges(np.repeat(np.arange(n), k), neighbors.ravel(), n)
