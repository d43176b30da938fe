"""Decide once, in the units that a file stores, which values are missing; then unpack the rest."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

NETCDF_SUFFIXES = (".nc", ".nc4", ".cdf", ".netcdf")
KEPT = "gccm_keep"  # an attribute: extreme values that are known to be data
_FILL_KEYS = ("_FillValue", "missing_value", "nodata")
_PACKING_KEYS = ("scale_factor", "add_offset", "scales", "offsets", "_Unsigned")
_RANGE_KEYS = ("valid_range", "valid_min", "valid_max")
_FLAG_KEYS = ("flag_values", "flag_meanings")
MISSING_DATA_KEYS = (*_FILL_KEYS, *_RANGE_KEYS, *_FLAG_KEYS, "_Unsigned")
UNPACKED = "gccm_unpacked"  # in the encoding: the scale and offset that we have applied
BEFORE_RESAMPLING = "gccm_before_resampling"  # in the encoding: the layer on its own grid

# What NetCDF leaves in unwritten cells. Its guide exempts bytes, which need every value.
_DEFAULT_FILLS = {"i2": -32767, "u2": 65535, "i4": 1 - 2**31, "u4": 2**32 - 1, "i8": 2 - 2**63}
_DEFAULT_FILLS |= dict.fromkeys(["f4", "f8"], 15 * 2**119)
# Writers round the float32 limit in many ways (-3.4e38, -3.40282e38), and all mean the same.
_FLOAT32_EDGE = 3.39e38
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_NO_UNITS = ("", "1", "-", "none", "unitless", "dimensionless", "class", "category", "flag")

Attrs = Mapping[Any, Any]


class _Storage(NamedTuple):
    """How a file holds a variable, and the scale and offset that xarray has applied to it."""

    dtype: np.dtype
    unsigned: bool
    scale: float
    offset: float

    def span(self, number: float) -> list[float]:
        """The lowest and highest value that a stored number may have become."""
        if abs(number) >= _FLOAT32_EDGE:
            return [_FLOAT32_EDGE, np.inf] if number * self.scale > 0 else [-np.inf, -_FLOAT32_EDGE]
        if self.unsigned and np.iinfo(self.dtype).min <= number < 0:
            number += 2 ** (8 * self.dtype.itemsize)
        if (self.scale, self.offset) == (1, 0):  # a double may describe data that were floats
            return sorted([number, float(np.float32(number)) if self.dtype.kind == "f" else number])
        value = number * self.scale + self.offset
        rounding = abs(value) * 1e-6 if self.dtype.kind == "f" else abs(self.scale) / 2
        return [value - rounding, value + rounding]


def decoded(
    array: xr.DataArray,
    dataset_attrs: Attrs | None = None,
    nodata: Sequence[float] = (),
    keep: Sequence[float] = (),
) -> xr.DataArray:
    """Mask and unpack, lazily. What a variable's attrs declare is pending; its encoding is done.

    ``to_dataset("band")`` moves a raster's declarations to `dataset_attrs`, so they stand in when
    the variable has none. `nodata` and `keep` are those of `open_dataset`.
    """
    if array.dtype.kind not in "iuf":
        return array
    declared, encoding, applied = array.attrs, array.encoding, {*_FILL_KEYS, *_PACKING_KEYS}
    if UNPACKED not in encoding and applied.isdisjoint(declared):
        declared = {**(dataset_attrs or {}), **declared}
    dtype = np.dtype(encoding.get("dtype", array.dtype))
    unsigned = dtype.kind == "i" and str((encoding | declared).get("_Unsigned")).lower() == "true"
    done = float(encoding.get("scale_factor", 1)), float(encoding.get("add_offset", 0))
    storage = _Storage(dtype, unsigned, *done)
    scale = _pending_packing(array, declared, "scale_factor", "scales", neutral=1.0)
    offset = _pending_packing(array, declared, "add_offset", "offsets", neutral=0.0)
    pending = bool((scale != 1).any() or (offset != 0).any())
    packing = (float(scale.max()), float(offset.max())) if pending else done

    fills = [*nodata, *_fills_in(declared) - _fills_in(encoding)]
    is_netcdf = str(encoding.get("source")).lower().endswith(NETCDF_SUFFIXES)
    if is_netcdf and "_FillValue" not in encoding | declared and dtype.str[1:] in _DEFAULT_FILLS:
        fills += [] if unsigned else [_DEFAULT_FILLS[dtype.str[1:]]]
    if _flags_mark_gaps(declared, packing, nodata):
        fills += _numbers(declared["flag_values"])
        applied.update(_FLAG_KEYS)
    low, high = -np.inf, np.inf
    # Arithmetic keeps attributes and drops the encoding, and then a range may no longer hold.
    if encoding.keys() & {"dtype", "rasterio_dtype", UNPACKED} or applied & declared.keys():
        low, high = _stored_range(declared, dtype, *packing)
        applied.update(_RANGE_KEYS)
    kept = [*keep, *filter(np.isfinite, (low, high))]
    if not (fills or kept or unsigned or packing != (1, 0)):
        return array

    values = array.variable
    if unsigned and values.dtype.kind == "i":
        values = values.astype(f"u{dtype.itemsize}")
    values = values.astype(np.result_type(values.dtype, np.float32))
    for lowest, highest in map(storage.span, fills):
        values = values.where((values < lowest) | (values > highest))
    if np.isfinite([low, high]).any():
        ends = [end for limit in (low, high, *keep) for end in storage.span(limit)]
        values = values.where((values >= min(ends)) & (values <= max(ends)))
    if pending:
        values = values.astype(np.float64) * scale + offset

    result = array.copy(deep=False, data=values.data)
    result.attrs = {key: value for key, value in array.attrs.items() if key not in applied}
    result.attrs |= {KEPT: [*_numbers(array.attrs.get(KEPT)), *kept]} if kept else {}
    result.encoding = {UNPACKED: packing}
    for key in encoding.keys() & {"grid_mapping", UNPACKED, BEFORE_RESAMPLING}:
        result.encoding[key] = encoding[key]
    return result


def masked(array: xr.DataArray, fills: Sequence[float]) -> xr.DataArray:
    return decoded(array, nodata=fills)


def declared_range(attrs: Attrs) -> tuple[float, float]:
    """The lowest and highest valid value, as they are declared."""
    low, high = (_numbers(attrs.get("valid_range")) + [np.nan] * 2)[:2]
    if np.isnan(high):
        low, high = -np.inf, np.inf
    lows, highs = (_numbers(attrs.get(key)) for key in ("valid_min", "valid_max"))
    return min(lows, default=low), max(highs, default=high)


def _stored_range(attrs: Attrs, dtype: np.dtype, scale: float, offset: float) -> list[float]:
    """Packed integers with limits in floats, as in NCEP's files, have them in the final units."""
    limits = np.array(declared_range(attrs), float)
    given = [number for key in _RANGE_KEYS for number in _numbers(attrs.get(key))]
    in_floats = dtype.kind in "iu" and any(isinstance(number, float) for number in given)
    # Unless no stored number could reach them: 10000.0 is no NDVI.
    if in_floats and (offset or max(map(abs, given)) <= abs(scale) * 2 ** (8 * dtype.itemsize)):
        limits = np.sort((limits - offset) / scale).round(3)
    return limits.tolist()


def _flags_mark_gaps(attrs: Attrs, packing: tuple[float, float], nodata: Sequence[float]) -> bool:
    """Whether flags are the exceptions in a measurement, rather than the classes of a map."""
    flags, (low, high) = set(_numbers(attrs.get("flag_values"))), declared_range(attrs)
    has_units = str(attrs.get("units", "")).lower() not in _NO_UNITS
    # Legends count up from 0, 1, 10 or 111.
    like_classes = any(0 <= flag <= 127 and low <= flag <= high for flag in flags - {*nodata})
    return bool(flags) and (packing != (1, 0) or has_units or not like_classes)


def _numbers(declaration: Any) -> list[Any]:
    """The numbers of an attribute, which GDAL's tags and many files hold as text."""
    numbers = []
    for item in np.ravel(declaration).tolist():
        if isinstance(item, str):
            words = _NUMBER.findall(item)
            numbers += [int(word) if word.lstrip("+-").isdigit() else float(word) for word in words]
        elif item is not None and not np.isnan(item):
            numbers.append(item)
    return numbers


def _fills_in(metadata: Attrs) -> set[float]:
    return {fill for key in _FILL_KEYS for fill in _numbers(metadata.get(key))}


def _pending_packing(
    array: xr.DataArray, declared: Attrs, key: str, by_band_key: str, neutral: float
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
