"""Tables of spatial units as Datasets on the dimension ``unit``."""

from collections.abc import Sequence
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gccm_xr.data.geometry import PLANAR_CRS
from gccm_xr.data.panels import refuse_panel
from gccm_xr.io.columns import find_column
from gccm_xr.io.joins import by_period, join_tables
from gccm_xr.io.places import Column, shapes_in
from gccm_xr.io.sheets import WORKBOOK_ENGINES, read_sheet
from gccm_xr.io.sources import Source, require

_TEXT, _PARQUET = (".csv", ".tsv", ".txt"), (".parquet", ".geoparquet")
_SHEETS = (*_TEXT, *WORKBOOK_ENGINES)
SUFFIXES = (*_SHEETS, *_PARQUET, ".gpkg", ".shp", ".gdb", ".geojson", ".json", ".fgb")
_SHEET_OPTIONS = {"decimal", "thousands", "skiprows", "na_values", "text"}


def read_tables(
    sources: Sequence[Source],
    nodata: Sequence[float],
    *,
    id: str | None,
    time: str | None,
    x: Column,
    y: Column,
    crs: Any = None,
    **options: Any,
) -> xr.Dataset:
    """Read CSV files, workbooks and vector files, and join them. Every keyword must be of use."""
    frames = []
    for source, own_options in zip(sources, _options_by_file(sources, options), strict=True):
        with source.reading("a table"):
            frames.append(_read_frame(source, id, own_options))
    located = all(getattr(frame, "active_geometry_name", None) for frame in frames)
    if located and (x is not None or y is not None):
        raise ValueError(f"{sources[0]} has its own geometry; leave out x= and y=")
    # Outlines that are joined to a panel have no periods.
    times = [time if str(time).lower() in _lower_names(frame) else None for frame in frames]
    if time is not None and not any(times):
        columns = [name for frame in frames for name in frame.columns]
        raise ValueError(f"time={time!r} is not a column; choose from {columns}")
    datasets = []
    for source, frame, own_time in zip(sources, frames, times, strict=True):
        with source.reading("a table"):
            table, shapes, own_crs = _split(frame)
            if shapes is None:
                shapes, own_crs = shapes_in(table, x, y, nodata)
            own_crs = PLANAR_CRS if crs == "planar" else crs or own_crs
            datasets.append(_dataset(table, shapes, own_crs, id, own_time))
    dataset = join_tables(sources, datasets, id) if datasets[1:] else datasets[0]
    if crs is not None and "geometry" not in dataset.coords:
        raise ValueError(f"crs={crs!r} needs locations; name them with x= and y=, or leave it out")
    return dataset


def from_geodataframe(
    gdf: pd.DataFrame, *, id: str | None = None, time: str | None = None
) -> xr.Dataset:
    """Turn a GeoDataFrame into a Dataset on the dimension ``unit``.

    Parameters
    ----------
    gdf : geopandas.GeoDataFrame
        One row a spatial unit. A plain DataFrame gives a Dataset without geometry.
    id : str, optional
        The column that labels the units, instead of the frame's index.
    time : str, optional
        The column of periods, if each unit has a row a period. It becomes a dimension.

    Returns
    -------
    xarray.Dataset
        One variable a column. The coordinate ``geometry`` holds the shapes, and its xvec index
        the CRS. Columns named "unit" or "geometry" get a trailing underscore.
    """
    if not isinstance(gdf, pd.DataFrame):
        raise TypeError(f"gdf is a {type(gdf).__name__}, not a frame; open_dataset reads files")
    return _dataset(*_split(gdf), id, time)


def _options_by_file(sources: Sequence[Source], options: dict[str, Any]) -> list[dict[str, Any]]:
    """Give each file the options of its format, and refuse one that no file takes."""
    options = {name: value for name, value in options.items() if value is not None}
    suffixes = [source.path.suffix.lower() for source in sources]
    taken = []
    for suffix in suffixes:
        if suffix in _SHEETS:
            names = _SHEET_OPTIONS | ({"sep", "encoding"} if suffix in _TEXT else {"sheet"})
        elif suffix in _PARQUET:
            names = {"columns", "bbox", "filters"}
        else:  # GDAL's own options are in capitals
            reader = require("pyogrio", "vector").read_dataframe
            _path, *keywords, _kwargs = signature(reader).parameters
            names = {*keywords, *filter(str.isupper, options)}
            if {*suffixes} & {*_TEXT}:  # a vector file knows its encoding, and a CSV file does not
                names.remove("encoding")
        taken.append(names)
    known = {"id", "time", "x", "y", "crs", "nodata", "keep", "storage_options"}.union(*taken)
    if unused := sorted(options.keys() - known):
        raise TypeError(
            f"{unused[0]}= is not an option for {' or '.join(map(str, sources))}; leave it out, "
            f"or choose from {', '.join(sorted(known))}"
        )
    return [{name: options[name] for name in names & options.keys()} for names in taken]


def _read_frame(source: Source, id: str | None, options: dict[str, Any]) -> pd.DataFrame:
    if source.path.suffix.lower() in _SHEETS:
        return read_sheet(source, id, **options).reset_index(drop=True)
    geopandas = require("geopandas", "vector")
    with source.on_disk() as path:
        if source.path.suffix.lower() in _PARQUET:
            return geopandas.read_parquet(path, **options)
        if "layer" in options:
            return geopandas.read_file(path, **options)
        layers = geopandas.list_layers(path).dropna()["name"].tolist()  # those with geometry
        if len(layers) > 1:
            raise ValueError(f"it has the layers {layers}; choose one with layer={layers[0]!r}")
        return geopandas.read_file(path, layer=layers[0] if layers else None, **options)


def _lower_names(frame: pd.DataFrame) -> set[str]:
    return {str(name).strip().lower() for name in (*frame.columns, *frame.index.names)}


def _split(frame: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray | None, Any]:
    """A frame's plain columns, its active geometry if it has any, and the CRS."""
    name = getattr(frame, "active_geometry_name", None)
    table = pd.DataFrame(frame.drop(columns=[] if name is None else name))
    table = table.rename(columns=lambda column: str(column).strip())
    if repeated := table.columns[table.columns.duplicated()].tolist():
        raise ValueError(f"two columns are named {repeated[0]!r}; rename one")
    return (table, None, None) if name is None else (table, np.asarray(frame[name]), frame.crs)


def _dataset(
    table: pd.DataFrame, shapes: np.ndarray | None, crs: Any, id: str | None, time: str | None
) -> xr.Dataset:
    if time is not None and any(table.index.names):
        table = table.reset_index()
    if id is not None and id != table.index.name:
        table = table.set_index(find_column(table, id, "id"))
    table = table.rename(columns={"unit": "unit_", "geometry": "geometry_"})
    dataset = xr.Dataset({name: ("unit", _plain_values(column)) for name, column in table.items()})
    if shapes is not None:  # the index takes no None; an empty shape says the same
        shapes = np.where(pd.isna(shapes), require("shapely", "vector").Point(), shapes)
        dataset.coords["geometry"] = "unit", shapes
    if id is not None or time is None:
        dataset.coords["unit"] = _unit_labels(table, may_repeat=time is not None)
    if time is not None:
        dataset = by_period(dataset, find_column(table, time, "time"))
    if shapes is None:
        return dataset
    return dataset.set_xindex("geometry", require("xvec", "vector").GeometryIndex, crs=crs)


def _plain_values(column: pd.Series) -> np.ndarray:
    """NumPy values; categories become objects, so that their codes are not taken as numbers."""
    if isinstance(column.dtype, np.dtype):
        return column.to_numpy(copy=True)
    if pd.api.types.is_numeric_dtype(column.dtype):
        return column.to_numpy(dtype=float, na_value=np.nan)
    return column.to_numpy(dtype=object, na_value=None)


def _unit_labels(table: pd.DataFrame, may_repeat: bool) -> np.ndarray:
    index = table.index
    origin = "the index" if index.name is None else f"the id column {index.name!r}"
    if index.nlevels > 1:
        raise ValueError(f"the index has {index.nlevels} levels; call reset_index() first")
    if index.hasnans:
        rows = np.flatnonzero(index.isna())[:5].tolist()
        raise ValueError(f"{origin} is empty in rows {rows} (from 0); give every unit an id")
    if index.has_duplicates and not may_repeat:
        refuse_panel(index.factorize()[0], table)
        repeated = index[index.duplicated()].unique()[:5].tolist()
        raise ValueError(f"{origin} repeats {repeated}; give every unit its own id")
    labels = index.to_numpy()
    is_whole = labels.dtype.kind == "f" and (labels % 1 == 0).all()  # as Shapefiles store ids
    return labels.astype(np.int64) if is_whole else labels
