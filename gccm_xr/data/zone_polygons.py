"""Zones that are given as polygons. A unit lies in the one that holds its centre."""

from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import rioxarray  # noqa: F401
import shapely
import xarray as xr
from affine import Affine
from rasterio.features import rasterize
from scipy.interpolate import make_interp_spline

from gccm_xr.data.axes import is_geographic, unwrap_longitudes
from gccm_xr.data.geometry import crs_or_degrees, read_layout
from gccm_xr.data.grid import TILE_SIDE
from gccm_xr.data.space import Space

_SLIVER = 0.01  # the share of a polygon that digitising may leave under its neighbour


def codes_within(
    ds: xr.Dataset, frame: Any, space: Space, like: xr.DataArray
) -> tuple[xr.DataArray, np.ndarray]:
    """Each unit's code, and the codes' names: the frame's index, whose repeats make one zone."""
    codes, names = pd.factorize(frame.index.to_flat_index(), sort=True)
    if space.regular:
        crs, geographic = like.rio.crs or ds.rio.crs, is_geographic(ds[space.dims[1]])
    elif layout := read_layout(ds, space.dims[0]):
        crs, geographic = layout.crs, layout.geographic
    else:
        raise ValueError("by holds polygons, but the table has no coordinates")
    crs = crs_or_degrees(crs, geographic)
    shapes = (frame.to_crs(crs) if frame.crs and crs else frame).geometry.to_numpy()
    shapes, codes = _checked(shapes, codes, names)
    if geographic:  # the map may count longitudes from 0 to 360
        turned = [shapely.transform(shapes, partial(np.add, [by, 0])) for by in (0, 360, -360)]
        shapes, codes = np.concatenate(turned), np.tile(codes, 3)
    values: Any
    if space.regular:
        values = _on_raster(ds, space, shapes, codes, geographic)
    else:
        assert layout
        values, centres = np.full(space.shape, np.nan), shapely.points(layout.xy)
        if layout.shapes is not None:  # a centroid may lie outside its own polygon
            inner = shapely.point_on_surface(layout.shapes)
            centres = np.where(shapely.contains(layout.shapes, centres), centres, inner)
        shape, unit = shapely.STRtree(centres).query(shapes, "intersects")
        np.fmax.at(values, unit, codes[shape])
    labels = (
        names.to_numpy() if names.dtype.kind in "biuf" else np.array([*map(str, names)], object)
    )
    return xr.DataArray(values, dims=space.dims), labels


def _checked(shapes: np.ndarray, codes: np.ndarray, names: pd.Index) -> tuple[np.ndarray, ...]:
    known = (codes >= 0) & shapely.is_geometry(shapes) & ~shapely.is_empty(shapes)
    if not known.any() or (shapely.get_dimensions(shapes[known]) != 2).any():
        raise ValueError("by must hold polygons, and neither points nor lines")
    order = np.flatnonzero(known)[np.argsort(codes[known], kind="stable")]
    shapes = shapely.make_valid(shapes[order], method="structure", keep_collapsed=False)
    codes, areas = codes[order], shapely.area(shapes)
    pairs = shapely.STRtree(shapes).query(shapes, "intersects")
    first, second = pairs[:, codes[pairs[0]] < codes[pairs[1]]]
    shared = shapely.area(shapely.intersection(shapes[first], shapes[second]))
    for i in np.flatnonzero(shared > _SLIVER * np.minimum(areas[first], areas[second]))[:1]:
        raise ValueError(
            f"the zones {names[codes[first[i]]]} and {names[codes[second[i]]]} of by overlap; "
            "cut one out of the other, or analyse them in separate calls"
        )
    return shapes, codes


def _on_raster(
    ds: xr.Dataset, space: Space, shapes: np.ndarray, codes: np.ndarray, geographic: bool
) -> da.Array:
    if any(dim not in ds.coords for dim in space.dims):
        raise ValueError(f"by holds polygons, but the raster has no coordinates on {space.dims}")
    y, x = (ds[dim].to_numpy().astype(float) for dim in space.dims)
    # In rows and columns, so that axes may run either way and need not be even.
    row_at, column_at = (
        make_interp_spline(np.sort(axis), np.argsort(axis) + 0.5, k=1)
        for axis in (y, unwrap_longitudes(x) if geographic else x)
    )
    shapes = shapely.transform(shapes, lambda xy: np.c_[column_at(xy[:, 0]), row_at(xy[:, 1])])
    rows, columns = (da.arange(size, chunks=TILE_SIDE) for size in space.shape)
    return da.blockwise(
        _burnt, "yx", rows, "y", columns, "x", dtype=np.float32, shapes=shapes, codes=codes
    )


def _burnt(rows: Any, columns: Any, *, shapes: np.ndarray, codes: np.ndarray) -> np.ndarray:
    chunk = np.full((len(rows), len(columns)), np.nan, np.float32)
    if chunk.size:
        near = shapely.clip_by_rect(
            shapes, columns[0] - 1, rows[0] - 1, columns[-1] + 2, rows[-1] + 2
        )
        if (meets := ~shapely.is_empty(near)).any():
            corner = Affine.translation(columns[0], rows[0])
            rasterize(zip(near[meets], codes[meets], strict=True), out=chunk, transform=corner)
    return chunk
