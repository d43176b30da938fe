"""Apply the fill values, scale and offset that a variable declares but still carries."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

_FILL_KEYS = ("_FillValue", "missing_value", "nodata")
_PACKING_KEYS = ("scale_factor", "add_offset", "scales", "offsets")
_KEYS = _FILL_KEYS + _PACKING_KEYS
_DONE = "gccm_decoded"  # in the encoding: the Dataset's declarations no longer apply

# Writers round the float32 limit in many ways (-3.4e38, -3.40282e38), and all mean the same.
_FLOAT32_EDGE = 3.39e38


def decoded(array: xr.DataArray, dataset_attrs: Mapping[Any, Any] | None = None) -> xr.DataArray:
    """Mask declared fill values and apply a declared scale and offset, lazily.

    Parameters
    ----------
    array
        A variable. What its ``attrs`` declare is pending; what its ``encoding`` holds is done.
    dataset_attrs
        The attributes of the Dataset it came from. ``to_dataset("band")`` moves a raster's
        declarations there, so they stand in when the variable has none of its own.

    Returns
    -------
    xarray.DataArray
        ``array`` itself when nothing is pending; otherwise floats with NaN where missing.
    """
    if array.dtype.kind not in "iuf":
        return array
    self_described = _DONE in array.encoding or any(key in array.attrs for key in _KEYS)
    declared = array.attrs if self_described else dataset_attrs or {}
    fills = _pending_fills(array, declared)
    scale = _pending_packing(array, declared, "scale_factor", "scales", neutral=1.0)
    offset = _pending_packing(array, declared, "add_offset", "offsets", neutral=0.0)
    packed = bool((scale != 1).any() or (offset != 0).any())
    if not fills and not packed:
        return array

    result = masked(array, fills)
    if packed:
        result = result.copy(data=(result.variable.astype(np.float64) * scale + offset).data)
    result.attrs = {key: value for key, value in array.attrs.items() if key not in _KEYS}
    result.encoding = {_DONE: True}
    if "grid_mapping" in array.encoding:
        result.encoding["grid_mapping"] = array.encoding["grid_mapping"]
    return result


def masked(array: xr.DataArray, fills: Sequence[float]) -> xr.DataArray:
    """Replace ``fills``, given as the file stores them, with NaN, lazily.

    Parameters
    ----------
    array
        A variable; text and dates are returned as they are.
    fills
        Values that mean "missing", before any scale and offset that a reader has applied.

    Returns
    -------
    xarray.DataArray
        Floats wide enough to hold every other value exactly.
    """
    if not fills or array.dtype.kind not in "iuf":
        return array
    values = array.variable.astype(np.result_type(array.dtype, np.float32))
    for fill in fills:
        values = values.where(~_is_fill(values, fill, array.encoding))
    return array.copy(deep=False, data=values.data)


def _is_fill(values: xr.Variable, fill: float, encoding: Mapping[Hashable, Any]) -> xr.Variable:
    if abs(fill) >= _FLOAT32_EDGE:
        return values >= _FLOAT32_EDGE if fill > 0 else values <= -_FLOAT32_EDGE
    scale, offset = encoding.get("scale_factor", 1), encoding.get("add_offset", 0)
    if (scale, offset) != (1, 0):
        unpacked = fill * float(scale) + float(offset)
        stored_as_integers = np.dtype(encoding.get("dtype", float)).kind in "iu"
        tolerance = abs(scale) / 2 if stored_as_integers else abs(unpacked) * 1e-6
        return abs(values - unpacked) <= tolerance
    # The data may have passed through float32 while the declaration stayed a double.
    return (values == fill) | (values == float(np.float32(fill)))


def _pending_fills(array: xr.DataArray, declared: Mapping[Any, Any]) -> list[float]:
    return sorted(_fills_in(declared) - _fills_in(array.encoding))


def _fills_in(metadata: Mapping[Any, Any]) -> set[float]:
    fills = set()
    for key in _FILL_KEYS:
        for value in np.ravel(metadata.get(key, ())):
            try:
                fills.add(float(value))
            except (TypeError, ValueError):  # None, or a word such as "none": no value declared
                continue
    return {fill for fill in fills if not np.isnan(fill)}


def _pending_packing(
    array: xr.DataArray, declared: Mapping[Any, Any], key: str, by_band_key: str, neutral: float
) -> xr.Variable:
    """The scale or offset still to apply; rioxarray lists it by band when the bands differ."""
    if by_band_key in declared:
        band = array.coords["band"].variable if "band" in array.coords else None
        numbers = np.asarray(array.name if band is None else band)
        by_band = np.asarray(declared[by_band_key], dtype=float)
        if numbers.dtype.kind in "iu" and ((numbers >= 1) & (numbers <= by_band.size)).all():
            return xr.Variable(() if band is None else band.dims, by_band[numbers - 1])
    pending = key in declared and array.encoding.get(key, neutral) == neutral
    return xr.Variable((), float(np.ravel(declared[key])[0]) if pending else neutral)
