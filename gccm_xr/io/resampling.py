"""Resample lazy layers onto another grid, tile by tile, whatever format they came from.

odc-geo would do this in one call, but its cubic and Lanczos kernels leave seams between tiles.
"""

import math
import warnings
from functools import partial
from typing import Any

import dask.array
import numpy as np
import xarray as xr
from affine import Affine

from gccm_xr.data.decoding import BEFORE_RESAMPLING
from gccm_xr.io.footprints import Footprint
from gccm_xr.io.rasters import CHUNK_SIDE

_KERNEL_RADIUS = 4  # Lanczos, the widest, reaches three cells
_PROBES = 21  # points along a tile's side that find its outline in the source
_PLANE = 'LOCAL_CS["plane",UNIT["metre",1]]'  # stands in when neither grid has a CRS

Window = tuple[slice, ...]


def resampling_method(name: object) -> Any:
    """The rasterio method of this name."""
    from rasterio.warp import SUPPORTED_RESAMPLING

    methods = {method.name: method for method in SUPPORTED_RESAMPLING}
    key = str(getattr(name, "name", name)).lower()
    if key not in methods:
        raise ValueError(f"resampling={name!r} is not a method; choose from {', '.join(methods)}")
    return methods[key]


def resampled(source: Footprint, target: Footprint, method: Any) -> xr.Dataset:
    """The maps of ``source`` on the cells of ``target``, under their own dimensions' names."""
    if (source.crs is None) != (target.crs is None):
        raise ValueError("only one of them has a CRS; assign the other its own in a GIS")
    if source.transform is None or target.transform is None:
        raise ValueError("resampling needs evenly spaced x and y in both; regrid them first")
    # rasterio hides this about its own scratch dataset, in a way that fails between threads.
    warnings.filterwarnings("ignore", "Dataset has no geotransform", module="rasterio.warp")
    everything = tuple(slice(0, size) for size in target.shape)
    y_ratio, x_ratio = _cells_per_cell(source, target, everything)
    # Tiles shrink when the source is finer, so that a task still reads about one chunk of it.
    ratio = max(1, y_ratio, x_ratio)
    side = max(1, int(CHUNK_SIDE / ratio))
    rows, cols = _spans(target.shape[0], side), _spans(target.shape[1], side)
    windows = [[_window(source, target, (row, col), ratio) for col in cols] for row in rows]
    if not any(map(any, windows)):
        raise ValueError("they do not overlap; check their CRSs")
    src_crs, dst_crs = (grid.crs.to_wkt() if grid.crs else _PLANE for grid in (source, target))
    # GDAL would otherwise size its kernel anew for each tile, and leave seams.
    kernel = {"resampling": method, "YSCALE": 1 / y_ratio, "XSCALE": 1 / x_ratio}

    def tile(values: dask.array.Array, cells: Window, window: Window) -> dask.array.Array:
        shape = tuple(span.stop - span.start for span in cells)
        chunks = (*values.chunks[:-2], shape[:1], shape[1:])
        if not window:
            return dask.array.full_like(
                values, np.nan, shape=tuple(map(sum, chunks)), chunks=chunks
            )
        grids: dict = {"src_transform": _from_corner(source, window), "src_crs": src_crs}
        grids |= {"dst_transform": _from_corner(target, cells), "dst_crs": dst_crs}
        part = values[..., *window].rechunk({-2: -1, -1: -1})
        warp = partial(_reproject, shape=shape, **grids, **kernel)
        return part.map_blocks(warp, chunks=chunks, meta=values._meta)

    layers, read = {}, _window(source, target, everything, ratio)
    for name, layer in source.dataset.data_vars.items():
        if set(source.dims) <= set(layer.dims) and layer.dtype.kind in "biuf":
            layer = layer.transpose(..., *source.dims)
            values = layer.chunk().data.astype(np.result_type(layer.dtype, np.float32))
            tiles = [
                [tile(values, (row, col), window) for col, window in zip(cols, line, strict=True)]
                for row, line in zip(rows, windows, strict=True)
            ]
            data = dask.array.block(tiles).rechunk({-2: CHUNK_SIDE, -1: CHUNK_SIDE})
            encoding = layer.encoding | {BEFORE_RESAMPLING: layer[..., *read]}
            layers[name] = xr.Variable(layer.dims, data, layer.attrs, encoding)
    return source.dataset.drop_dims(source.dims).assign(layers)


def _spans(size: int, side: int) -> list[slice]:
    return [slice(start, min(start + side, size)) for start in range(0, size, side)]


def _probe(source: Footprint, target: Footprint, cells: Window) -> tuple[np.ndarray, np.ndarray]:
    """The source's rows and columns under a lattice of points that spans some target cells."""
    from pyproj import Transformer

    lattice = (np.linspace(span.start, span.stop, _PROBES) for span in reversed(cells))
    x, y = _apply(target.transform, *np.meshgrid(*lattice))
    if source.crs != target.crs:
        transformer = Transformer.from_crs(target.crs, source.crs, always_xy=True)
        x, y = (np.where(np.isfinite(v), v, np.nan) for v in transformer.transform(x, y))
    if source.in_degrees:
        middle, _ = _apply(source.transform, source.shape[1] / 2, 0)
        x = (x - middle + 180) % 360 + middle - 180
    cols, rows = _apply(~source.transform, x, y)
    return rows, cols


def _cells_per_cell(source: Footprint, target: Footprint, everything: Window) -> list[float]:
    """The number of source cells along a target cell's y and x."""
    rows, cols = _probe(source, target, everything)
    lengths = [np.hypot(np.diff(rows, axis=axis), np.diff(cols, axis=axis)) for axis in (0, 1)]
    return [
        float(np.nanmedian(length)) * (_PROBES - 1) / size if np.isfinite(length).any() else 1.0
        for length, size in zip(lengths, target.shape, strict=True)
    ]


def _window(source: Footprint, target: Footprint, cells: Window, ratio: float) -> Window:
    """The part of the source that some target cells need; empty if they lie outside it."""
    window = []
    for at, size in zip(_probe(source, target, cells), source.shape, strict=True):
        if np.isnan(at).all():
            return ()
        # The outline may bulge between probes, or end between them at the edge of the world.
        margin = _KERNEL_RADIUS * ratio + (np.nanmax(at) - np.nanmin(at)) / (_PROBES - 1)
        start, stop = math.floor(np.nanmin(at) - margin), math.ceil(np.nanmax(at) + margin)
        window.append(slice(max(0, start), min(size, stop)))
    return tuple(window) if all(span.start < span.stop for span in window) else ()


def _apply(transform: Any, x: Any, y: Any) -> tuple[Any, Any]:
    """By hand, because affine 3 deprecates the operator of affine 2."""
    a, b, c, d, e, f = transform[:6]
    return a * x + b * y + c, d * x + e * y + f


def _from_corner(grid: Footprint, window: Window) -> Affine:
    a, b, _, d, e, _ = grid.transform[:6]
    x, y = _apply(grid.transform, window[1].start, window[0].start)
    return Affine(a, b, x, d, e, y)


def _reproject(values: np.ndarray, shape: tuple[int, int], **options: Any) -> np.ndarray:
    from rasterio.warp import reproject

    result = np.full((*values.shape[:-2], *shape), np.nan, values.dtype)
    # Map by map, because GDAL takes a cell as missing only if it is so in every band.
    for index in np.ndindex(values.shape[:-2]):
        one = np.ascontiguousarray(values[index])
        reproject(one, result[index], src_nodata=np.nan, dst_nodata=np.nan, **options)
    return result
