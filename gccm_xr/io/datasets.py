"""The public readers: files or a GeoDataFrame in, one Dataset out."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gccm_xr.io.cubes import read_netcdf, read_zarr
from gccm_xr.io.merging import merge_rasters, merge_tables
from gccm_xr.io.rasters import read_raster
from gccm_xr.io.resampling import resampling_method
from gccm_xr.io.sources import Source
from gccm_xr.io.tables import Column, read_points, read_vector, table_dataset

PathLike = str | os.PathLike[str]

_SUFFIXES = {
    "csv": (".csv", ".tsv", ".txt"),
    "vector": (".gpkg", ".shp", ".geojson", ".json", ".fgb", ".zip", ".parquet", ".geoparquet"),
    "netcdf": (".nc", ".nc4", ".cdf", ".netcdf"),
    "zarr": (".zarr",),
}


def open_dataset(
    source: PathLike | Iterable[PathLike],
    *,
    x: Column = None,
    y: Column = None,
    id: str | None = None,
    resampling: str | None = None,
    nodata: float | Sequence[float] | None = None,
    storage_options: Mapping[str, Any] | None = None,
    **kwargs: Any,
) -> xr.Dataset:
    """Open one file or several as a Dataset; rasters are read lazily.

    Parameters
    ----------
    source : str, path or list of them
        GeoTIFF and other GDAL rasters, NetCDF and Zarr; or GeoPackage, Shapefile, GeoJSON,
        GeoParquet and CSV. The suffix tells the format, and a folder or URL without one is Zarr.
    x, y : str or False, optional
        The coordinate columns of a CSV file. By default a pair such as lon and lat, or x and y,
        in any case. With False, or with no such pair, the table has no geometry.
    id : str, optional
        The column that labels a table's units, and by which several tables are joined.
    resampling : str, optional
        A rasterio method, such as "bilinear" or "average", that puts later rasters on the first
        one's grid. Without it, rasters on different grids are refused.
    nodata : float or list of float, optional
        Fill values that the files do not declare, as stored (before any scale and offset).
    storage_options : mapping, optional
        fsspec options for URLs, such as ``key``, ``secret`` and ``endpoint_url``.
    **kwargs
        Options of the format, given to every file. Rasters: ``chunks``, ``driver`` and
        ``overview_level``. NetCDF and Zarr: those of ``xarray.open_dataset``. Vector files: those
        of ``pyogrio.read_dataframe``, such as ``layer``. CSV: ``sep``, ``decimal``,
        ``thousands``, ``encoding``, ``skiprows`` (a count), ``na_values``, ``text`` (columns to
        keep as text) and ``crs``.

    Returns
    -------
    xarray.Dataset
        Rasters have one variable a band, masked and scaled. Tables lie on the dimension ``unit``,
        as from `from_geodataframe`. A name that several files use gets each file's stem in front.

    Raises
    ------
    OSError
        If a file is missing, truncated or out of reach.
    ValueError
        If a file could be misread, or the files do not fit together.

    Examples
    --------
    >>> ds = open_dataset(["copper.tif", "industry.tif"], resampling="bilinear")  # doctest: +SKIP
    """
    several = isinstance(source, Iterable) and not isinstance(source, str | Mapping | pd.DataFrame)
    paths: list[object] = list(source) if several else [source]  # type: ignore[arg-type]
    sources = [Source.at(path, storage_options) for path in paths]
    if not sources:
        raise ValueError("source is an empty list; give at least one file")
    formats = [_format_of(each) for each in sources]
    _check_options_apply(sources, formats, x=x, y=y, id=id, resampling=resampling)
    method = None if resampling is None else resampling_method(resampling)
    fills = _fill_values(nodata)

    def read(each: Source, format: str) -> xr.Dataset:
        if format == "csv":
            return read_points(each, fills, id, x, y, **kwargs)
        if format == "vector":
            return read_vector(each, fills, id, **kwargs)
        reader = {"netcdf": read_netcdf, "zarr": read_zarr, "raster": read_raster}[format]
        return reader(each, fills, **kwargs)

    datasets = list(map(read, sources, formats))
    if len(datasets) == 1:
        return datasets[0]
    if _is_table(formats[0]):
        return merge_tables(sources, datasets, id)
    return merge_rasters(sources, datasets, method)


def from_geodataframe(gdf: pd.DataFrame, *, id: str | None = None) -> xr.Dataset:
    """Turn a GeoDataFrame into a Dataset on the dimension ``unit``.

    Parameters
    ----------
    gdf : geopandas.GeoDataFrame
        One row a spatial unit. A plain DataFrame gives a Dataset without geometry.
    id : str, optional
        The column that labels the units, instead of the frame's index.

    Returns
    -------
    xarray.Dataset
        One variable a column. The coordinate ``geometry`` holds the shapes as they are (an empty
        point for a missing one), and its xvec index the CRS. Columns named "unit" or "geometry"
        get a trailing underscore.

    Raises
    ------
    ValueError
        If labels are repeated or missing.
    """
    if not isinstance(gdf, pd.DataFrame):
        raise TypeError(
            f"gdf must be a GeoDataFrame, not {type(gdf).__name__}; for a file, use open_dataset"
        )
    return table_dataset(gdf, id)


def _format_of(source: Source) -> str:
    suffix = source.path.suffix.lower()
    for format, suffixes in _SUFFIXES.items():
        if suffix in suffixes:
            return format
    is_store = not suffix if source.protocol else os.path.isdir(source.location)
    return "zarr" if is_store else "raster"  # GDAL knows its many formats by their content


def _is_table(format: str) -> bool:
    return format in ("csv", "vector")


def _check_options_apply(sources: list[Source], formats: list[str], **options: object) -> None:
    by_kind = {_is_table(format): each for each, format in zip(sources, formats, strict=True)}
    if len(by_kind) > 1:
        raise ValueError(
            f"{by_kind[True]} is a table and {by_kind[False]} a raster; "
            "open them separately, or summarise the raster by unit first"
        )
    scopes = {
        "x": ("CSV files", "csv" in formats),
        "y": ("CSV files", "csv" in formats),
        "id": ("tables", True in by_kind),
        "resampling": ("rasters", False in by_kind),
    }
    for name, (scope, applies) in scopes.items():
        if options[name] is not None and not applies:
            raise ValueError(
                f"{name}={options[name]!r} is for {scope}, not {sources[0]}; leave it out"
            )


def _fill_values(nodata: object) -> list[float]:
    try:
        return [] if nodata is None else np.asarray(nodata, dtype=float).ravel().tolist()
    except (TypeError, ValueError):
        raise TypeError(f"nodata must be a number or a list of them, not {nodata!r}") from None
