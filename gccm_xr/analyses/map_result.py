"""Results that lie on the input's own map."""

import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from gccm_xr.data.axes import marked_axis
from gccm_xr.data.maps import Inputs, Maps
from gccm_xr.data.zones import ZONE

MAX_CELLS = 50_000_000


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


def without_zones(maps: Inputs) -> dict[Hashable, int]:
    return {dim: n for dim, n in maps.slice_sizes.items() if not (maps.zones and dim == ZONE)}


def by_map[Item](maps: Inputs, by_slice: Sequence[Item]) -> list[tuple[Item, ...]]:
    """Grouped by the map that they lie on. Zones are the last dimension, so theirs are adjacent."""
    return list(
        itertools.batched(by_slice, maps.slice_sizes[ZONE] if maps.zones else 1, strict=True)
    )


def check_in_memory(analysis: str, maps: Inputs, links: int) -> None:
    if (cells := links * math.prod((*without_zones(maps).values(), *maps.space.shape))) > MAX_CELLS:
        raise ValueError(
            f"{analysis} returns maps in memory, up to a limit of {MAX_CELLS:,} cells, and these "
            f"have {cells:,}; select a region or fewer slices"
        )


def mosaic(
    maps: Maps,
    parts: Sequence[tuple[np.ndarray, np.ndarray] | None],
    layers: int,
    outer: Mapping[Hashable, int],
) -> tuple[np.ndarray, list[Hashable]]:
    """Layers for `on_map`, and their further dimensions. The zones join in one map.

    Each part has some units and their (layer, unit). They count through `outer`, then the slices.
    """
    sizes = {**outer, **without_zones(maps)}
    values = np.full((layers, math.prod(maps.space.shape), math.prod(sizes.values())), np.nan)
    for i, zones in enumerate(by_map(maps, parts)):
        for units, own in filter(None, zones):
            values[:, units, i] = own
    return values.reshape(layers, *maps.space.shape, *sizes.values()), list(sizes)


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
