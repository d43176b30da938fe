"""Decide once, in the units that a file stores, which values are missing; then unpack the rest."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import dask
import numpy as np
import xarray as xr

NETCDF_SUFFIXES = (".nc", ".nc4", ".cdf", ".netcdf")
KEPT = "gccm_keep"  # an attribute: extreme values that are known to be data
_FILL_KEYS = ("_FillValue", "missing_value", "nodata")
_PACKING_KEYS = ("scale_factor", "add_offset", "scales", "offsets", "_Unsigned")
_RANGE_KEYS = ("valid_range", "valid_min", "valid_max")
_FLAG_KEYS = ("flag_values", "flag_meanings")
MISSING_DATA_KEYS = (*_FILL_KEYS, *_RANGE_KEYS, *_FLAG_KEYS, "_Unsigned")
HISTORY = "gccm_history"  # in the encoding: a `History`
BEFORE_RESAMPLING = "gccm_before_resampling"  # in the encoding: the layer on its own grid

# What NetCDF leaves in unwritten cells. Its guide exempts bytes, which need every value.
_DEFAULT_FILLS = {"i2": -32767, "u2": 65535, "i4": 1 - 2**31, "u4": 2**32 - 1, "i8": 2 - 2**63}
_DEFAULT_FILLS |= dict.fromkeys(["f4", "f8"], 15 * 2**119)
# Writers round the float32 limit in many ways (-3.4e38, -3.40282e38), and all mean the same.
_FLOAT32_EDGE = 3.39e38
_NUMBER = re.compile(r"(?:(?<![\d.])[-+])?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_NO_UNITS = ("", "1", "-", "none", "unitless", "dimensionless", "class", "category", "flag")

Attrs = Mapping[Any, Any]


class _Storage(NamedTuple):
    """How a file holds a variable, and the scale and offset that xarray has applied to it."""

    dtype: np.dtype
    unsigned: bool
    scale: float
    offset: float

    def span(self, *numbers: float) -> list[float]:
        """The lowest and highest value that some stored numbers may have become."""
        ends: list[float] = []
        for number in numbers:
            if self.unsigned and np.iinfo(self.dtype).min <= number < 0:
                number += 2 ** (8 * self.dtype.itemsize)
            value = number * self.scale + self.offset
            if abs(number) >= _FLOAT32_EDGE:
                ends += np.copysign([_FLOAT32_EDGE, np.inf], value).tolist()
            elif (self.scale, self.offset) != (1, 0):
                rounding = abs(value) * 1e-6 if self.dtype.kind == "f" else abs(self.scale) / 2
                ends += [value - rounding, value + rounding]
            else:  # a double may describe data that were floats
                ends += [number, float(np.float32(number)) if self.dtype.kind == "f" else number]
        return [min(ends), max(ends)]


class History(NamedTuple):
    """What decoding has done to a variable, and what it has left for the survey to decide."""

    scale: float = 1.0  # value = stored x scale + offset
    offset: float = 0.0
    nodata: Sequence[float] = ()
    ranges: Sequence[Sequence[float]] = ()  # the ways to read a declared range, in final units
    as_read: bool = False  # whether no arithmetic seems to have outdated that range


def decoded(
    array: xr.DataArray,
    dataset_attrs: Attrs | None = None,
    nodata: Sequence[float] = (),
    keep: Sequence[float] = (),
) -> xr.DataArray:
    """Mask and unpack, lazily. What a variable's attrs declare is pending; its encoding is done.

    A reader gives the `nodata` and `keep` of `open_dataset`. An analysis gives `dataset_attrs`,
    where ``to_dataset("band")`` moves a raster's declarations.
    """
    if array.dtype.kind not in "iuf":
        return array
    declared, encoding, applied = array.attrs, array.encoding, {*_FILL_KEYS, *_PACKING_KEYS}
    if HISTORY not in encoding and applied.isdisjoint(declared):
        declared = {**(dataset_attrs or {}), **declared}
    dtype = np.dtype(encoding.get("dtype", array.dtype))
    unsigned = dtype.kind == "i" and str((encoding | declared).get("_Unsigned")).lower() == "true"
    done = float(encoding.get("scale_factor", 1)), float(encoding.get("add_offset", 0))
    scale = _pending_packing(array, declared, "scale_factor", "scales", neutral=1.0)
    offset = _pending_packing(array, declared, "add_offset", "offsets", neutral=0.0)
    pending = bool((scale != 1).any() or (offset != 0).any())
    packing = (float(scale.max()), float(offset.max())) if pending else done
    limits = _declared_range(declared, dtype)

    in_text = {key: value for key, value in encoding.items() if isinstance(value, str)}
    fills = [*nodata, *_fills_in(declared) - _fills_in(encoding), *_fills_in(in_text)]
    source = str(encoding.get("source")).lower()
    is_netcdf = "chunksizes" in encoding or source.endswith(NETCDF_SUFFIXES)
    if is_netcdf and "_FillValue" not in encoding | declared and dtype.str[1:] in _DEFAULT_FILLS:
        fills += [] if unsigned else [_DEFAULT_FILLS[dtype.str[1:]]]
    if _flags_mark_gaps(declared, packing != (1, 0), limits, nodata):
        fills += _numbers(declared["flag_values"])
        applied.update(_FLAG_KEYS)
    if nodata and encoding.get("blended") and {*nodata} - _fills_in(declared):
        raise ValueError(
            "an overview that was not made by nearest neighbour blends undeclared codes with "
            "data, and nodata cannot part them; leave out overview_level"
        )
    kept = [*keep, *filter(np.isfinite, limits)]
    if not (fills or kept or unsigned or packing != (1, 0)):
        return array

    values, storage = array.variable, _Storage(dtype, unsigned, *done)
    if unsigned and values.dtype.kind == "i":
        values = values.astype(f"u{dtype.itemsize}")
    values = values.astype(np.result_type(values.dtype, np.float32))
    for lowest, highest in map(storage.span, fills):
        values = values.where((values < lowest) | (values > highest))
    history = encoding.get(HISTORY, History(*packing, nodata))
    if np.isfinite(limits).any():
        widened = *limits, *keep
        inside = (values >= storage.span(*widened)[0]) & (values <= storage.span(*widened)[1])
        # Limits in floats on packed integers may be in either units: NCEP's are in the final ones.
        in_floats = any(isinstance(limit, float) and np.isfinite(limit) for limit in limits)
        in_doubt = dataset_attrs is not None or (
            in_floats and dtype.kind in "iu" and packing != (1, 0)
        )
        if {*keep} & {*limits} or not (in_doubt or _looks_outdated(values, inside, dtype)):
            values = values.where(inside)
        else:
            as_stored = _Storage(dtype, unsigned, *packing).span(*widened)
            as_read = "dtype" in encoding or HISTORY in encoding
            history = history._replace(ranges=[as_stored, limits], as_read=as_read)
    if pending:
        values = values.astype(np.float64) * scale + offset

    result = array.copy(deep=False, data=values.data)
    result.attrs = {k: v for k, v in array.attrs.items() if k not in {*applied, *_RANGE_KEYS}}
    result.attrs |= {KEPT: [*_numbers(array.attrs.get(KEPT)), *kept]} if kept else {}
    result.encoding = {
        k: v for k, v in encoding.items() if k in ("grid_mapping", BEFORE_RESAMPLING)
    }
    result.encoding[HISTORY] = history
    return result


def _declared_range(attrs: Attrs, dtype: np.dtype) -> list[float]:
    both = _numbers(attrs.get("valid_range"))
    low, high = both if len(both) == 2 else (-np.inf, np.inf)
    low = min(_numbers(attrs.get("valid_min")), default=low)
    high = max(_numbers(attrs.get("valid_max")), default=high)
    if high < 0 <= low and dtype.kind in "iu":  # NetCDF 3 has only signed attributes
        high += 2 ** (8 * dtype.itemsize)
    return [low, high]


def _looks_outdated(values: xr.Variable, inside: xr.Variable, stored: np.dtype) -> bool:
    """Whether a range cuts off the middle of a map, as in anomalies saved with old attributes."""
    halves = dict.fromkeys(values.dims, 1) | dict.fromkeys(values.dims[-2:], 512)
    middle = {
        d: slice(max(0, n // 2 - halves[d]), n // 2 + halves[d]) for d, n in values.sizes.items()
    }
    sample, kept = map(np.asarray, dask.compute(values[middle], inside[middle], scheduler="sync"))
    cut = sample[np.isfinite(sample) & ~kept]
    varies = len(np.unique(cut)) > 20  # more than any product has codes
    return varies and (not kept.any() or (stored.kind == "f" and len(cut) > kept.sum() / 100))


def _flags_mark_gaps(attrs: Attrs, packed: bool, limits: list, nodata: Sequence[float]) -> bool:
    """Whether flags are the exceptions in a measurement, rather than the classes of a map."""
    flags = set(_numbers(attrs.get("flag_values")))
    valid = [flag for flag in flags - {*nodata} if max(0, limits[0]) <= flag <= limits[1]]
    # Legends count up from 0, 1, 10 or 11, unless they are long, as CORINE's is.
    is_legend = len(valid) > 16 or (len(valid) > 1 and min(valid) <= 11)
    has_units = str(attrs.get("units", "")).lower() not in _NO_UNITS
    return bool(flags) and (packed or has_units or not is_legend)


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
