"""Results that lie on the input's own map."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from gccm_xr.data.axes import marked_axis
from gccm_xr.data.maps import Maps


def place_coords(maps: Maps, name: Hashable) -> xr.Coordinates:
    """What says where a variable's units lie: its labels, shapes, axes and CRS."""
    ds, source, dims = maps.ds, maps.arrays[name], set(maps.space.dims)
    # Unless a file is opened with decode_coords="all", its CRS is a data variable.
    wanted = [_grid_mapping(source), "spatial_ref", "geometry", *dims]
    wanted += [n for n in source.coords if source[n].dims and source[n].dtype.kind in "iuf"]
    wanted += [n for n in ds.data_vars if n not in maps.names and marked_axis(ds[n])]
    kept = [n for n in dict.fromkeys(wanted) if n in ds.variables and set(ds[n].dims) <= dims]
    places = ds[kept].set_coords(kept)
    return places.drop_vars(set(places.coords) - set(kept)).compute().coords


def _grid_mapping(source: xr.DataArray) -> str | None:
    return source.attrs.get("grid_mapping", source.encoding.get("grid_mapping"))


def on_map(
    maps: Maps, like: Hashable, values: Any, dims: Sequence[Hashable], **attrs: str
) -> xr.Variable:
    """From values on the map in canonical order, and then on `dims`; laid out as `like` is."""
    source, space = maps.arrays[like], maps.space
    if mapping := _grid_mapping(source):
        attrs["grid_mapping"] = mapping
    variable = xr.Variable((*space.dims, *dims), space.restore(values), attrs)
    if variable.dtype.kind == "f":
        variable.encoding["_FillValue"] = np.nan
    return variable.transpose(*dims, *(dim for dim in source.dims if dim in space.dims))
