"""`by`: the zones of a map, which are analysed apart along a dimension of their own."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gccm_xr.data import variables
from gccm_xr.data.reader import Reader
from gccm_xr.data.space import Space
from gccm_xr.run import SURVEY, Steps, values_of
from gccm_xr.tasks import reduce, task

ZONE = "zone"  # the dimension
CODES = "mask", "by"  # their key among a call's arrays
MAX_ZONES = 5_000
_MOST_FRACTIONS = 40  # codes such as 1.1 and 1.2 are fewer


@dataclass(frozen=True, eq=False)
class Zones:
    names: np.ndarray | None  # by code, where the codes are not the user's own numbers
    codes: np.ndarray | None = None  # those that occur, once the map has been read

    @property
    def labels(self) -> np.ndarray:
        assert self.codes is not None
        if self.names is not None:
            return self.names[self.codes.astype(int)]
        return self.codes.astype(int) if (self.codes % 1 == 0).all() else self.codes


def zoning(ds: xr.Dataset, by: Any, space: Space, like: xr.DataArray) -> tuple[xr.DataArray, Zones]:
    """Each unit's code, lazily. An unlabelled array is laid out as the variable `like`."""
    names: np.ndarray | None
    if hasattr(by, "geom_type") and hasattr(by, "index"):
        from gccm_xr.data.zone_polygons import codes_within  # needs the extra "vector"

        by, names = codes_within(ds, by, space, like)
        return variables.control(xr.Dataset({"by": by.variable}), "by", space), Zones(names)
    array = ds[variables.find(ds, by)] if isinstance(by, Hashable) else _labelled(by, space, like)
    if not set(array.dims) & set(space.dims):
        raise ValueError(f"by must lie on the map's {space.dims}, and lies on {array.dims}")
    array = variables.aligned(array, ds, "by", space)
    names = np.array([False, True]) if array.dtype == bool else None
    if variables.is_labelled(array):
        array, names = variables.class_codes(array)
    alone = xr.Dataset({"by": array.variable}, attrs=ds.attrs)
    return variables.control(alone, "by", space), Zones(names)


def _labelled(by: Any, space: Space, like: xr.DataArray) -> xr.DataArray:
    if isinstance(by, xr.DataArray):
        single = [dim for dim, size in by.sizes.items() if size == 1 and dim not in space.dims]
        return by.squeeze(single, drop=True)
    dims = [dim for dim in like.dims if dim in space.dims]
    if np.shape(by) != tuple(like.sizes[dim] for dim in dims):
        raise TypeError(
            "by must be one variable's name, a DataArray, an array of the map's shape, or a "
            f"GeoDataFrame of polygons, not {type(by).__name__} of shape {np.shape(by)}"
        )
    return xr.DataArray(by if isinstance(by, pd.Series) else np.asanyarray(by), dims=dims)


def _distinct(parts: list[np.ndarray]) -> np.ndarray:
    codes = np.unique(np.concatenate([pd.unique(part.ravel()) for part in parts]).astype(float))
    return codes[np.isfinite(codes)][: MAX_ZONES + 1]


def found(zones: Zones, reader: Reader) -> Steps[Zones]:
    """With the codes that occur, from one pass over them."""
    parts = [task(_distinct, [chunk]) for chunk in reader.sources[CODES].to_delayed().flat]
    codes = (yield from values_of({CODES: reduce(_distinct, parts)}, SURVEY))[CODES]
    if not len(codes):
        raise ValueError("by puts no unit of the map in a zone; check its extent and its CRS")
    if np.count_nonzero(codes % 1) > _MOST_FRACTIONS:
        raise ValueError(
            "by holds a quantity, and not classes; group its values first, and resample a raster "
            "of classes with resampling='nearest'"
        )
    if len(codes) > MAX_ZONES:
        raise ValueError(f"by has more than the limit of {MAX_ZONES:,} zones; merge some")
    return Zones(zones.names, codes)
