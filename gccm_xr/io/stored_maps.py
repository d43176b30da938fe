"""What a store must do for the maps in a result: hold shapes, and pass large ones in parts."""

import math
from collections.abc import Hashable, Iterator, MutableMapping, Sequence
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
import zarr

from gccm_xr.data.geometry import crs_of, holds_geometry
from gccm_xr.io.sources import require
from gccm_xr.tasks import computed_blocks

_SHAPES = "gccm_xr_wkb_crs"  # marks shapes that are held as text, and gives their CRS or ""
_CHUNK = 1024


def with_shapes_as_text(result: xr.Dataset) -> xr.Dataset:
    for name in [name for name, coord in result.coords.items() if holds_geometry(coord)]:
        from pyproj import CRS

        text = require("shapely", "vector").to_wkb(result[name].to_numpy(), hex=True)
        crs = CRS.from_user_input(crs).to_wkt() if (crs := crs_of(result[name])) else ""
        result = result.drop_vars([name]).assign_coords(
            {name: (result[name].dims, text, {_SHAPES: crs})}
        )
    return result


def with_shapes(result: xr.Dataset) -> xr.Dataset:
    for name, text in [(n, v) for n, v in result.variables.items() if _SHAPES in v.attrs]:
        shapes = require("shapely", "vector").from_wkb(text.values)
        plain = xr.Coordinates({name: (text.dims, shapes)}, indexes={})
        result = result.drop_vars([name]).assign_coords(plain)
        result = result.set_xindex(
            [name], require("xvec", "vector").GeometryIndex, crs=text.attrs[_SHAPES] or None
        )
    return result


def large_maps(result: xr.Dataset) -> list[str]:
    """The variables that are lazy. They have one shape, whose last axes are a map's."""
    return [str(name) for name, variable in result.data_vars.items() if variable.chunks]


def evenly_chunked(result: xr.Dataset) -> xr.Dataset:
    def chunked(array: xr.DataArray) -> xr.DataArray:
        return array.chunk({dim: _CHUNK if dim in array.dims[-2:] else 1 for dim in array.dims})

    return result.assign({name: chunked(result[name]) for name in large_maps(result)})


def chunk_files(
    result: xr.Dataset, objects: MutableMapping[str, Any]
) -> Iterator[tuple[str, bytes]]:
    """Compute the large maps a few chunks at a time. `objects` hold their arrays, still empty."""
    if not (names := large_maps(result)):
        return
    with zarr.config.set({"array.write_empty_chunks": True}):
        arrays = [zarr.open_array(objects, path=name) for name in names]
    for (*region, which), values in computed_blocks(da.stack([result[n].data for n in names], -1)):
        arrays[which.start][tuple(region)] = values[..., 0]
        for key in [key for key in objects if key.startswith(f"{names[which.start]}/c/")]:
            yield key, objects.pop(key).to_bytes()


def chunk_paths(stored: xr.Dataset, names: Sequence[Hashable]) -> Iterator[str]:
    for name in names:
        sizes = zip(stored[name].shape, stored[name].encoding["chunks"], strict=True)
        for index in np.ndindex(*(math.ceil(size / chunk) for size, chunk in sizes)):
            yield "/".join([str(name), "c", *map(str, index)])
