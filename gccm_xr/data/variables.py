"""Where a user's variables and masks enter: found by name, checked, decoded and made lazy."""

from collections.abc import Hashable
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

from gccm_xr.checks import suggestion
from gccm_xr.data.decoding import decoded
from gccm_xr.data.grid import TILE_SIDE
from gccm_xr.data.near_duplicates import label_tolerance, merge_near_duplicates
from gccm_xr.data.space import Space

_NUMBERS = {"floating", "integer", "mixed-integer-float", "decimal", "boolean"}
_NEEDED = "cross mapping needs a numeric variable, though a control may hold classes"


def find(ds: xr.Dataset, name: Any) -> Hashable:
    """The Dataset's own spelling of a name, which may differ in case or padding."""
    if not isinstance(name, Hashable):
        raise TypeError(f"give variables by name, not as {type(name).__name__}")
    if name in ds.variables:
        return name
    plain = str(name).strip().casefold()
    matches = [known for known in ds.data_vars if str(known).strip().casefold() == plain]
    if len(matches) != 1:
        raise KeyError(f"no variable is named {name!r}; {suggestion(name, ds.data_vars)}")
    return matches[0]


def holds_classes(ds: xr.Dataset, name: Hashable, array: xr.DataArray) -> bool:
    """Whether a control is text, categorical, or codes with meanings. `array` is its numbers."""
    return is_labelled(ds[find(ds, name)]) or "flag_meanings" in array.attrs


def is_labelled(array: xr.DataArray) -> bool:
    if isinstance(array.dtype, pd.CategoricalDtype) or array.dtype.kind in "SUT":
        return True
    return array.dtype.kind == "O" and not _holds_numbers(array)


def _holds_numbers(array: xr.DataArray) -> bool:
    return pd.api.types.infer_dtype(array.values[pd.notna(array.values)]) in _NUMBERS


def class_codes(array: xr.DataArray) -> tuple[xr.DataArray, np.ndarray]:
    """Labels as numbers from 0, and each number's label. As in a CSV file, a blank is missing."""
    labels = pd.Series(array.values.ravel()).astype("string").str.strip().replace("", None)
    codes, names = pd.factorize(labels, sort=True)
    codes = np.where(codes < 0, np.nan, codes).reshape(array.shape)
    return xr.DataArray(codes, array.coords, array.dims), np.array(names, object)


def control(ds: xr.Dataset, name: Hashable, space: Space) -> xr.DataArray:
    """As `numeric`, but classes become codes, and a raster's coordinate is spread over the map."""
    array = ds[find(ds, name)]
    if is_labelled(array):
        array, _ = class_codes(array)
    if set(array.dims) & set(space.dims) and not set(array.dims) >= set(space.dims):
        sizes = dict(array.sizes) | dict(zip(space.dims, space.shape, strict=True))
        array = xr.DataArray(array.variable.to_base_variable().chunk(TILE_SIDE).set_dims(sizes))
    return _as_numbers(array, name, space, ds.attrs)


def numeric(ds: xr.Dataset, name: Hashable, space: Space) -> xr.DataArray:
    """A variable as lazy, decoded numbers, without dimensions of length 1."""
    array = _as_numbers(ds[find(ds, name)], name, space, ds.attrs)
    if "flag_meanings" in array.attrs:
        raise TypeError(
            f"{name!r} is categorical; {_NEEDED}. If its flags only mark gaps in a measurement, "
            "list them all in nodata="
        )
    return array


def _as_numbers(array: xr.DataArray, name: Hashable, space: Space, attrs: dict) -> xr.DataArray:
    if isinstance(array.dtype, pd.CategoricalDtype):
        raise TypeError(f"{name!r} is categorical; {_NEEDED}")
    if array.dtype == object and not array.chunks and _holds_numbers(array):  # as from a database
        array = array.copy(data=np.where(pd.notna(array.values), array, np.nan).astype(float))
    if array.dtype.kind not in "biuf":
        held = "text" if array.dtype.kind in "OSUT" else array.dtype
        raise TypeError(f"{name!r} holds {held}; {_NEEDED}")
    if not isinstance(array.dtype, np.dtype):  # one of pandas' nullable types
        array = array.copy(data=array.to_pandas().to_numpy(float, na_value=np.nan))
    if missing := [dim for dim in space.dims if dim not in array.dims]:
        raise ValueError(
            f"{name!r} lies on {array.dims}, without the map's {missing[0]!r}; put the variables "
            "on one grid, as gccm_xr.open_dataset([...], resampling='bilinear') does"
        )
    single = [dim for dim, size in array.sizes.items() if size == 1 and dim not in space.dims]
    return decoded(space.chunk(array), attrs).squeeze(single, drop=True)


def _label_positions(own: pd.Index, wanted: pd.Index, rounded: bool) -> np.ndarray:
    """Where each wanted label lies among a mask's own, or -1."""
    if not rounded or {own.dtype.kind, wanted.dtype.kind} != {"f"}:
        return own.get_indexer(wanted)
    order, tolerance = own.argsort(), label_tolerance(wanted.to_numpy())
    found = own[order].get_indexer(wanted, "nearest", tolerance=tolerance)
    return np.where(found < 0, -1, order[found])


def aligned(mask: xr.DataArray, ds: xr.Dataset, argument: str, space: Space) -> xr.DataArray:
    """A mask on the Dataset's labels, in whatever order and rounding it has them."""
    axes = space.dims if space.regular else ()
    mask = merge_near_duplicates(mask, axes)
    for dim in mask.dims:
        if dim not in ds.dims:
            raise ValueError(f"{argument} has a dimension {dim!r} that the Dataset lacks")
        if dim in mask.indexes and dim in ds.indexes:
            if not mask.indexes[dim].equals(ds.indexes[dim]):
                places = _label_positions(mask.indexes[dim], ds.indexes[dim], dim in axes)
                if (places < 0).any():
                    raise ValueError(
                        f"{argument} lacks {dim}={ds.indexes[dim][places < 0][0]}; "
                        "give a mask on the Dataset's own coordinates"
                    )
                mask = mask.isel({dim: places})
        elif mask.sizes[dim] != ds.sizes[dim]:
            raise ValueError(
                f"{argument} has {mask.sizes[dim]} along {dim!r}; the Dataset has {ds.sizes[dim]}"
            )
    return mask


def selection(
    ds: xr.Dataset, value: Any, argument: str, space: Space, like: xr.DataArray
) -> xr.DataArray | np.ndarray:
    """`lib` or `pred` as a lazy mask, or as the units that it lists.

    An unlabelled mask is laid out as the variable `like`.
    """
    if isinstance(value, str):
        return numeric(ds, value, space)
    dims = [dim for dim in like.dims if dim in space.dims]
    shape = tuple(like.sizes[dim] for dim in dims)
    if isinstance(value, np.ma.MaskedArray) and value.shape == shape:
        value = value.filled(0)
    if isinstance(value, pd.Series) and value.dtype == bool and len(dims) == 1:
        value = xr.DataArray(value, dims=dims)
    if not isinstance(value, xr.DataArray) or not set(value.dims) & set(dims):
        array = value if isinstance(value, da.Array) else np.asarray(value)
        if not array.size:
            raise ValueError(f"{argument} is empty; leave it out to use every valid unit")
        is_mask = array.dtype == bool or (array.shape == shape and np.isin(array, (0, 1)).all())
        if not is_mask:
            if array.dtype.kind not in "iuf" or not array.ndim or (array % 1 != 0).any():
                raise TypeError(
                    f"{argument} must be a boolean mask, a variable's name or whole positions, "
                    f"not {array.dtype} of shape {array.shape}"
                )
            return np.unique(space.units_at(np.asarray(array), argument))
        if array.shape != shape:
            raise ValueError(f"{argument} has shape {array.shape}, but the map has {shape}")
        value = xr.DataArray(array, dims=dims)
    mask = aligned(value, ds, argument, space).variable
    sizes = dict(mask.sizes) | {dim: ds.sizes[dim] for dim in dims}
    return numeric(xr.Dataset({argument: mask.set_dims(sizes)}), argument, space)
