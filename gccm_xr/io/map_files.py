"""A result's maps as a GeoTIFF or a GeoPackage."""

import os
from collections.abc import Hashable, Sequence
from pathlib import Path

import dask.array as da
import numpy as np
import xarray as xr

from gccm_xr._files import replacing
from gccm_xr.data.axes import spatial_dims
from gccm_xr.data.geometry import read_layout
from gccm_xr.io.sources import require
from gccm_xr.tasks import computed_blocks

_RASTER, _TABLE = (".tif", ".tiff"), (".gpkg",)
_CHUNK, _MOST_LAYERS = 1024, 1_900  # a table of SQLite has at most 2,000 columns


def check_suffix(path: str | os.PathLike, suffixes: Sequence[str] = _RASTER + _TABLE) -> None:
    if Path(path).suffix.lower() not in suffixes:
        raise ValueError(f"path={str(path)!r} must end in .tif for a raster, or .gpkg for a table")


def write_maps(
    result: xr.Dataset, names: Sequence[str], dims: Sequence[Hashable], path: str | os.PathLike
) -> None:
    """Each of the variables, on the map's `dims`, gives a layer for each link and slice."""
    check_suffix(path, _RASTER if len(dims) > 1 else _TABLE)
    layers = {}
    for name in names:
        others = [dim for dim in result[name].dims if dim not in dims]
        labels = {dim: result.get_index(dim).astype(str) for dim in others if result.sizes[dim] > 1}
        for positions in np.ndindex(*(result.sizes[dim] for dim in others)):
            at = dict(zip(others, positions, strict=True))
            layers[" ".join([name, *(labels[dim][at[dim]] for dim in labels)])] = result[name].isel(
                at
            )
            if len(layers) > _MOST_LAYERS:
                raise ValueError(
                    f"a file takes up to {_MOST_LAYERS:,} layers; choose some with .sel"
                )
    with replacing(path) as draft:
        (_write_raster if len(dims) > 1 else _write_table)(result, layers, draft)


def _write_raster(result: xr.Dataset, layers: dict[str, xr.DataArray], path: Path) -> None:
    import rasterio
    import rioxarray  # noqa: F401

    first = next(iter(layers.values()))
    y, x = spatial_dims(first)
    grid = first.rio.set_spatial_dims(x, y).rio
    bands = da.stack([da.asarray(layer.transpose(y, x).data) for layer in layers.values()])
    shape = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    place = {"crs": grid.crs, "transform": grid.transform(recalc=True)}
    layout = {"tiled": True, "interleave": "band", "compress": "deflate", "bigtiff": "if_safer"}
    with rasterio.open(
        path, "w", "GTiff", dtype="float32", nodata=np.nan, **shape, **place, **layout
    ) as file:
        file.descriptions = tuple(layers)
        for (band, rows, columns), values in computed_blocks(bands.rechunk((1, _CHUNK, _CHUNK))):
            window = (rows.start, rows.stop), (columns.start, columns.stop)
            file.write(values[0], band.start + 1, window=window)


def _write_table(result: xr.Dataset, layers: dict[str, xr.DataArray], path: Path) -> None:
    geopandas, (dim,) = require("geopandas", "vector"), next(iter(layers.values())).dims
    if (layout := read_layout(result, dim)) is None:
        raise ValueError("this result has no geometry or coordinates to write")
    shapes = (
        result.geometry.to_numpy()
        if "geometry" in result.coords
        else geopandas.points_from_xy(*layout.xy.T)
    )
    columns = {"unit": result.get_index(dim).astype(str)} | {
        n: v.to_numpy() for n, v in layers.items()
    }
    crs = layout.crs or ("EPSG:4326" if layout.geographic else None)
    geopandas.GeoDataFrame(columns, geometry=shapes, crs=crs).to_file(path, driver="GPKG")
