"""Resample lazy layers onto another grid, tile by tile, whatever format they came from."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import dask.array
import numpy as np
import xarray as xr

from gccm_xr.io.footprints import Footprint
from gccm_xr.io.rasters import CHUNK_SIDE

_KERNEL_RADIUS = 4  # Lanczos, the widest, reaches three cells
_PROBES = 21  # points along a tile's side that find its outline in the source
_PLANE = 'LOCAL_CS["plane",UNIT["metre",1]]'  # stands in when neither grid has a CRS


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
    # rasterio hides this about its own scratch dataset, in a way that fails between threads.
    warnings.filterwarnings("ignore", "Dataset has no geotransform", module="rasterio.warp")
    warp = _Warp.between(source, target, method)
    # Tiles shrink when the source is finer, so that a task still reads about one chunk of it.
    side = max(1, int(CHUNK_SIDE / max(1, *warp.ratios)))
    rows, cols = ([(at, min(at + side, n)) for at in range(0, n, side)] for n in target.shape)
    tiles = [[(row, col, warp.window(row, col)) for col in cols] for row in rows]
    if not any(window for line in tiles for *_, window in line):
        raise ValueError("they do not overlap; check their CRSs")

    layers = {}
    for name, layer in source.dataset.data_vars.items():
        if set(source.dims) <= set(layer.dims) and layer.dtype.kind in "biuf":
            layer = layer.transpose(..., *source.dims)
            values = layer.chunk().data.astype(np.result_type(layer.dtype, np.float32))
            data = dask.array.block([[warp.tile(values, *tile) for tile in line] for line in tiles])
            data = data.rechunk({-2: CHUNK_SIDE, -1: CHUNK_SIDE})
            layers[name] = xr.Variable(layer.dims, data, layer.attrs)
    return source.dataset.drop_dims(source.dims).assign(layers)


@dataclass(frozen=True)
class _Warp:
    source_transform: Any
    source_crs: str
    source_shape: tuple[int, int]
    source_in_degrees: bool
    target_transform: Any
    target_crs: str
    method: Any
    ratios: tuple[float, float] = (1.0, 1.0)  # source cells along a target cell's y and x

    @classmethod
    def between(cls, source: Footprint, target: Footprint, method: Any) -> "_Warp":
        if (source.crs is None) != (target.crs is None):
            raise ValueError("only one of them has a CRS; give the other one with rio.write_crs")
        transforms = source.transform(), target.transform()
        if None in transforms:
            raise ValueError("resampling needs evenly spaced x and y in both; regrid them first")
        crs = [grid.crs.to_wkt() if grid.crs else _PLANE for grid in (source, target)]
        grids = (transforms[0], crs[0], source.shape, source.in_degrees, transforms[1], crs[1])
        rows, cols = cls(*grids, method).probe((0, target.shape[0]), (0, target.shape[1]))
        lengths = [np.hypot(np.diff(rows, axis=axis), np.diff(cols, axis=axis)) for axis in (0, 1)]
        y_ratio, x_ratio = (
            float(np.nanmedian(length)) * (_PROBES - 1) / size if np.isfinite(length).any() else 1.0
            for length, size in zip(lengths, target.shape, strict=True)
        )
        return cls(*grids, method, (y_ratio, x_ratio))

    def probe(self, rows: tuple[int, int], cols: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """The source's rows and columns under a lattice of points that spans a target tile."""
        from pyproj import Transformer

        col, row = np.meshgrid(np.linspace(*cols, _PROBES), np.linspace(*rows, _PROBES))
        x, y = _apply(self.target_transform, col, row)
        if self.source_crs != self.target_crs:
            transformer = Transformer.from_crs(self.target_crs, self.source_crs, always_xy=True)
            x, y = (np.where(np.isfinite(v), v, np.nan) for v in transformer.transform(x, y))
        if self.source_in_degrees:
            middle, _ = _apply(self.source_transform, self.source_shape[1] / 2, 0)
            x = (x - middle + 180) % 360 + middle - 180
        col, row = _apply(~self.source_transform, x, y)
        return row, col

    def window(self, rows: tuple[int, int], cols: tuple[int, int]) -> tuple[slice, ...] | None:
        """The part of the source that a target tile needs, or None if it lies outside."""
        window = []
        for at, size in zip(self.probe(rows, cols), self.source_shape, strict=True):
            if np.isnan(at).all():
                return None
            # The outline may bulge between probes, or end between them at the edge of the world.
            between_probes = (np.nanmax(at) - np.nanmin(at)) / (_PROBES - 1)
            margin = _KERNEL_RADIUS * max(1, *self.ratios) + between_probes
            start = max(0, math.floor(np.nanmin(at) - margin))
            stop = min(size, math.ceil(np.nanmax(at) + margin))
            if start >= stop:
                return None
            window.append(slice(start, stop))
        return tuple(window)

    def tile(
        self,
        values: dask.array.Array,
        rows: tuple[int, int],
        cols: tuple[int, int],
        window: tuple[slice, ...] | None,
    ) -> dask.array.Array:
        """One lazy tile of the target, with the source's leading dimensions."""
        shape = (rows[1] - rows[0], cols[1] - cols[0])
        chunks = (*values.chunks[:-2], shape[:1], shape[1:])
        if window is None:
            full_shape = (*values.shape[:-2], *shape)
            return dask.array.full(full_shape, np.nan, dtype=values.dtype, chunks=chunks)
        return dask.array.map_blocks(
            _reproject,
            values[..., *window].rechunk({-2: -1, -1: -1}),
            shape=shape,
            src_transform=_from_corner(self.source_transform, window[0].start, window[1].start),
            src_crs=self.source_crs,
            dst_transform=_from_corner(self.target_transform, rows[0], cols[0]),
            dst_crs=self.target_crs,
            resampling=self.method,
            # GDAL would otherwise size its kernel anew for each tile, and leave seams.
            YSCALE=1 / self.ratios[0],
            XSCALE=1 / self.ratios[1],
            chunks=chunks,
            meta=values._meta,
        )


def _apply(transform: Any, x: Any, y: Any) -> tuple[Any, Any]:
    a, b, c, d, e, f = transform[:6]
    return a * x + b * y + c, d * x + e * y + f


def _from_corner(transform: Any, row: int, col: int) -> tuple[float, ...]:
    x, y = _apply(transform, col, row)
    return transform.a, transform.b, x, transform.d, transform.e, y


def _reproject(
    values: np.ndarray,
    shape: tuple[int, int],
    src_transform: tuple[float, ...],
    dst_transform: tuple[float, ...],
    **options: Any,
) -> np.ndarray:
    from affine import Affine
    from rasterio.warp import reproject

    result = np.full((*values.shape[:-2], *shape), np.nan, values.dtype)
    # Map by map, because GDAL takes a cell as missing only if it is so in every band.
    for index in np.ndindex(values.shape[:-2]):
        reproject(
            np.ascontiguousarray(values[index]),
            result[index],
            src_transform=Affine(*src_transform),
            dst_transform=Affine(*dst_transform),
            src_nodata=np.nan,
            dst_nodata=np.nan,
            **options,
        )
    return result
