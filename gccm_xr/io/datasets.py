"""The public reader: files of any format in, one Dataset out."""

import os
import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gccm_xr.data.decoding import NETCDF_SUFFIXES, decoded
from gccm_xr.io import tables
from gccm_xr.io.cubes import read_netcdf, read_zarr
from gccm_xr.io.merging import merge_rasters, with_distinct_names
from gccm_xr.io.places import Column
from gccm_xr.io.rasters import read_raster
from gccm_xr.io.sources import Source

PathLike = str | os.PathLike[str]
Values = float | Sequence[float]

# What to open in a zip archive: the first kind that it holds. The rest describe or accompany it.
_MEMBERS = (
    r"(.*?)/?(?:zarr\.json|\.zgroup)$",
    r"(.*\.gdb)/|(.*\.(?:shp|gpkg|geojson|fgb|parquet))$",
    r"(.*\.(?:tiff?|nc4?|asc|img|bil|jp2|grib2?|vrt))$",
    r"(.*\.(?:csv|tsv|xlsx?))$",
    r"(.*\.txt)$",
)
_NOT_DATA = re.compile(r"__MACOSX|(read.?me|licen[cs]e)[^/]*\.txt$", re.IGNORECASE)


def open_dataset(
    source: PathLike | Iterable[PathLike],
    *,
    x: Column = None,
    y: Column = None,
    id: str | None = None,
    time: str | None = None,
    resampling: str | None = None,
    nodata: Values | Mapping[str, Values] | None = None,
    keep: Values | None = None,
    storage_options: Mapping[str, Any] | None = None,
    **kwargs: Any,
) -> xr.Dataset:
    """Open one file or several as a Dataset; rasters are read lazily.

    Parameters
    ----------
    source : str, path or list of them
        GeoTIFF and other GDAL rasters, NetCDF and Zarr; or vector files, CSV and Excel; or zip
        archives of those. The suffix tells the format, and a folder or URL without one is Zarr.
    x, y : str or False, optional
        A table's coordinate columns, by default a pair such as lon and lat. ``x`` alone names a
        column of WKT or GeoJSON, and False gives no locations.
    id : str, optional
        The column that labels a table's units, and by which several tables are joined.
    time : str, optional
        The column of periods in a table that lists each unit once a period.
    resampling : str, optional
        A rasterio method, such as "bilinear" or "average", that puts later rasters on the first
        one's grid. Without it, rasters on different grids are refused.
    nodata : float, list, or mapping of those by variable, optional
        Fill values that the files do not declare, as stored. In a mapping, "*" names every one.
    keep : float or list, optional
        Values that are data, though they look like fill values or lie outside a declared range.
    storage_options : mapping, optional
        fsspec options for URLs, such as ``key``, ``secret`` and ``endpoint_url``.
    **kwargs
        Options of the format; one that no file uses is refused. Rasters: ``chunks``, ``driver``
        and ``overview_level``. NetCDF and Zarr: those of ``xarray.open_dataset``. Tables: ``crs``,
        such as "EPSG:4326" or "planar". Vector files: those of ``pyogrio.read_dataframe``, such as
        ``layer``. CSV and Excel: ``decimal``, ``thousands``, ``skiprows``, ``na_values`` and
        ``text``; ``sep`` and ``encoding`` for CSV, and ``sheet`` for Excel.

    Returns
    -------
    xarray.Dataset
        Rasters have one variable a band, masked and scaled. Tables lie on the dimension ``unit``,
        as from `from_geodataframe`. A name that several files use gets each file's stem in front.
    """
    several = isinstance(source, Iterable) and not isinstance(source, str | Mapping | pd.DataFrame)
    paths: list[object] = list(source) if several else [source]  # type: ignore[arg-type]
    if not paths:
        raise ValueError("source is an empty list; give at least one file")
    given = [Source.at(path, storage_options) for path in paths]
    sources = [member for each in given for member in _unzipped(each, kwargs.get("layer"))]
    readers = [_raster_reader(each) for each in sources]
    _check_options_apply(sources, readers, x=x, y=y, id=id, time=time, resampling=resampling)
    by_variable = dict(nodata) if isinstance(nodata, Mapping) else {"*": nodata}
    fills = _numbers("nodata", by_variable.pop("*", None))

    def masked(dataset: xr.Dataset) -> xr.Dataset:
        for name, array in dataset.data_vars.items():
            own = _numbers("nodata", by_variable.get(str(name)))
            dataset[name] = decoded(array, None, fills + own, _numbers("keep", keep)).variable
        return dataset

    if readers[0] is None:
        dataset = masked(tables.read_tables(sources, fills, id=id, time=time, x=x, y=y, **kwargs))
    else:
        parts = [read(each, **kwargs) for each, read in zip(sources, readers, strict=True)]
        parts = [masked(part) for part in with_distinct_names(sources, parts)]
        dataset = merge_rasters(sources, parts, resampling) if parts[1:] else parts[0]
    if unknown := by_variable.keys() - map(str, dataset.data_vars):
        raise ValueError(f"nodata names {unknown.pop()!r}; choose from {list(dataset.data_vars)}")
    return dataset


def _unzipped(source: Source, layer: object) -> list[Source]:
    """The data in a zip archive, or else the source itself."""
    suffix = source.path.suffix.lower()
    misnamed = suffix in NETCDF_SUFFIXES and zipfile.is_zipfile(source.location)  # as from the CDS
    if source.member is not None or not (suffix == ".zip" or misnamed):
        return [source]
    with source.reading("a zip archive"), source.open() as file:
        names = [name for name in zipfile.ZipFile(file).namelist() if not _NOT_DATA.search(name)]
    for pattern in _MEMBERS:
        matches = filter(None, (re.match(pattern, name, re.IGNORECASE) for name in names))
        found = sorted({match[match.lastindex or 0] for match in matches})
        if members := [replace(source, member=name) for name in found]:
            break
    else:
        raise ValueError(f"{source} holds no known format; name a file in it as {source}/NAME")
    if pattern == _MEMBERS[0]:  # the store's root, and not its arrays
        return members[:1]
    members = [member for member in members if member.path.stem == layer] or members
    if members[1:] and _raster_reader(members[0]) is None:
        raise ValueError(f"{source} holds the tables {found}; open one, such as {members[0]}")
    return members


def _raster_reader(source: Source) -> Any:
    """The function that reads a raster or a cube; None for a table."""
    suffix = source.path.suffix.lower()
    if suffix == ".txt":  # what ArcGIS calls its ASCII grids
        with source.reading("text"), source.open() as file:
            return read_raster if file.read(64).lower().split()[:1] == [b"ncols"] else None
    if suffix in tables.SUFFIXES:
        return None
    if suffix in NETCDF_SUFFIXES:
        return read_netcdf
    elsewhere = source.protocol or source.member is not None
    is_store = suffix in ("", ".zip") if elsewhere else os.path.isdir(source.location)
    return read_zarr if is_store or suffix == ".zarr" else read_raster  # GDAL looks at contents


def _check_options_apply(sources: list[Source], readers: list[Any], **options: object) -> None:
    kinds = ("tables" if read is None else "rasters" for read in readers)
    by_kind = dict(zip(kinds, sources, strict=True))
    if len(by_kind) > 1:
        raise ValueError(
            f"{by_kind['tables']} is a table and {by_kind['rasters']} a raster; "
            "open them separately, or summarise the raster by unit first"
        )
    for name, value in options.items():
        kind = "rasters" if name == "resampling" else "tables"
        if value is not None and kind not in by_kind:
            raise ValueError(f"{name}={value!r} is for {kind}, not {sources[0]}; leave it out")


def _numbers(name: str, values: object) -> list[float]:
    try:
        return [] if values is None else np.asarray(values, dtype=float).ravel().tolist()
    except TypeError, ValueError:
        raise TypeError(f"{name} must be a number or a list of them, not {values!r}") from None
