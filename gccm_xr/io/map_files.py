"""A result's maps as a GeoTIFF or a GeoPackage."""

import math
import os
import shutil
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path

import dask.array as da
import numpy as np
import xarray as xr
from affine import Affine

from gccm_xr._files import replacing
from gccm_xr.data.axes import is_geographic, spatial_dims, unwrap_longitudes
from gccm_xr.data.geometry import crs_or_degrees, read_layout
from gccm_xr.io.sources import require
from gccm_xr.tasks import computed_blocks

_TAGS = "units", "flag_meanings"
_OFF_GRID = 0.1  # of a cell; rounded coordinates stay within it
_CHUNK, _MOST_LAYERS = 1024, 1_900  # a table of SQLite has at most 2,000 columns


def check_suffix(path: str | os.PathLike, raster: bool) -> None:
    kind, suffixes = ("raster", (".tif", ".tiff")) if raster else ("table", (".gpkg",))
    if Path(path).suffix.lower() not in suffixes:
        raise ValueError(f"path={str(path)!r} must end in {suffixes[0]} for the maps of a {kind}")


def write_maps(result: xr.Dataset, names: Sequence[str], path: str | os.PathLike) -> None:
    """Each of the variables gives a layer for each link and slice."""
    dims = _map_dims(result, names[0])
    check_suffix(path, raster=len(dims) > 1)
    if (
        count := sum(result[n].size // math.prod(result.sizes[d] for d in dims) for n in names)
    ) > _MOST_LAYERS:
        raise ValueError(
            f"{count:,} layers are above the limit of {_MOST_LAYERS:,}; choose some with .sel"
        )
    layers = {label: layer for name in names for label, layer in _layers(result[name], dims)}
    with replacing(path) as draft:
        if len(dims) > 1:
            _write_raster(layers, dims, draft)
        else:
            if Path(path).expanduser().is_file():  # its other layers stay
                shutil.copyfile(Path(path).expanduser(), draft)
            _write_table(result, layers, draft)


def _map_dims(result: xr.Dataset, name: str) -> Sequence[Hashable]:
    dims = result[name].dims
    rows = [dim for dim in dims if dim == "unit" or len(dims) == 1 or read_layout(result, dim)]
    return rows[:1] or spatial_dims(result[name])


def _layers(array: xr.DataArray, dims: Sequence[Hashable]) -> Iterator[tuple[str, xr.DataArray]]:
    """A layer's name has its labels along any other dimensions that have several."""
    others = {dim: size for dim, size in array.sizes.items() if dim not in dims}
    for positions in np.ndindex(*others.values()):
        at = dict(zip(others, positions, strict=True))
        labels = [str(array.get_index(dim)[at[dim]]) for dim in others if others[dim] > 1]
        yield " ".join([str(array.name), *labels]), array.isel(at)


def _edge_and_step(axis: xr.DataArray) -> tuple[float, float]:
    centres = axis.to_numpy().astype(float)
    centres = unwrap_longitudes(centres) if is_geographic(axis) else centres
    step = (centres[-1] - centres[0]) / max(len(centres) - 1, 1) or 1
    if np.abs(centres - centres[0] - step * np.arange(len(centres))).max() > _OFF_GRID * abs(step):
        raise ValueError(
            f"a GeoTIFF needs evenly spaced cells, and {axis.name!r} has none; use to_netcdf"
        )
    return centres[0] - step / 2, step


def _write_raster(layers: dict[str, xr.DataArray], dims: Sequence[Hashable], path: Path) -> None:
    import rasterio
    import rioxarray  # noqa: F401

    (y, x), first = dims, next(iter(layers.values()))
    (left, width), (top, height) = _edge_and_step(first[x]), _edge_and_step(first[y])
    bands = da.stack([da.asarray(layer.transpose(y, x).data) for layer in layers.values()])
    shape = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    place = {"crs": crs_or_degrees(first.rio.crs, is_geographic(first[x]))}
    place["transform"] = Affine(width, 0, left, 0, height, top)
    layout = {"tiled": True, "interleave": "band", "compress": "deflate", "bigtiff": "if_safer"}
    with rasterio.open(
        path, "w", "GTiff", dtype="float32", nodata=np.nan, **shape, **place, **layout
    ) as file:
        file.descriptions = tuple(layers)
        for number, layer in enumerate(layers.values(), 1):
            file.update_tags(
                number, **{key: layer.attrs[key] for key in _TAGS if key in layer.attrs}
            )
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
    crs = crs_or_degrees(layout.crs, layout.geographic)
    geopandas.GeoDataFrame(columns, geometry=shapes, crs=crs).to_file(path, driver="GPKG")
