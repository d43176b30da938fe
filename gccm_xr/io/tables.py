"""Tables of spatial units as Datasets on the dimension ``unit``."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from gccm_xr.io.decoding import masked
from gccm_xr.io.delimited import find_column, read_csv
from gccm_xr.io.merging import with_distinct_names
from gccm_xr.io.sources import Source, require

Column = str | Literal[False] | None

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
SUFFIXES = (
    *_TEXT_SUFFIXES,
    ".gpkg",
    ".shp",
    ".geojson",
    ".json",
    ".fgb",
    ".parquet",
    ".geoparquet",
)
_DEGREE_COLUMNS = [
    ("lon", "lat"),
    ("longitude", "latitude"),
    ("long", "lat"),
    ("lng", "lat"),
    ("decimallongitude", "decimallatitude"),
]
_PLANAR_COLUMNS = [
    ("x", "y"),
    ("easting", "northing"),
    ("point_x", "point_y"),
    ("x_coord", "y_coord"),
    ("xcoord", "ycoord"),
]


def read_table(
    source: Source,
    nodata: Sequence[float],
    *,
    id: str | None,
    time: str | None,
    x: Column,
    y: Column,
    **options: Any,
) -> xr.Dataset:
    if source.path.suffix.lower() in _TEXT_SUFFIXES:
        return read_points(source, nodata, id, x, y, **options)
    return read_vector(source, nodata, id, **options)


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


def join_tables(
    sources: Sequence[Source], datasets: Sequence[xr.Dataset], id: str | None
) -> xr.Dataset:
    """Join tables that list the same ids; geometry comes from the first that has any."""
    if id is None:
        raise ValueError(
            f"the rows of {sources[0]} and {sources[1]} can only be matched by an id; "
            "pass id= with a column that every table has"
        )
    # As text, since one format stores 17 where another stores "17".
    labels = [pd.Index(dataset["unit"].to_numpy().astype(str)) for dataset in datasets]
    tables: list[xr.Dataset] = []
    for source, dataset, own in zip(sources, datasets, labels, strict=True):
        if unmatched := own.symmetric_difference(labels[0]).tolist():
            raise ValueError(
                f"{len(unmatched)} value(s) of {id!r} are in only one of {sources[0]} and "
                f"{source}, such as {unmatched[:5]}; list the same units in both"
            )
        table = dataset.isel(unit=own.get_indexer(labels[0])).drop_vars("unit")
        repeats = [
            name
            for name, column in table.items()
            if any(name in seen and seen[name].variable.equals(column.variable) for seen in tables)
        ]
        tables.append(table.drop_vars(repeats))

    columns = [table.drop_vars("geometry", errors="ignore") for table in tables]
    merged = xr.merge(with_distinct_names(sources, columns), compat="identical", join="exact")
    merged = merged.assign_coords(unit=datasets[0]["unit"].variable)
    for table in tables:
        if "geometry" in table.coords:
            crs = table.xindexes["geometry"].crs  # type: ignore[attr-defined]
            return with_geometry(merged, table["geometry"].to_numpy(), crs)
    return merged


def table_dataset(frame: pd.DataFrame, id: str | None) -> xr.Dataset:
    """One variable a column, with the frame's active geometry, if any, as a coordinate."""
    geometry_name = getattr(frame, "active_geometry_name", None)
    columns = pd.DataFrame(frame.drop(columns=[] if geometry_name is None else geometry_name))
    columns = columns.rename(columns=lambda name: str(name).strip())
    if id is not None and id != frame.index.name:
        columns = columns.set_index(find_column(columns.columns, id, "id"))
    columns = columns.rename(columns={"unit": "unit_", "geometry": "geometry_"})
    if columns.columns.has_duplicates:
        repeated = columns.columns[columns.columns.duplicated()][0]
        raise ValueError(f"two columns are named {repeated!r}; rename one")

    dataset = xr.Dataset(
        {name: ("unit", _plain_values(column)) for name, column in columns.items()},
        coords={"unit": _unit_labels(columns.index)},
    )
    if geometry_name is None:
        return dataset
    return with_geometry(dataset, np.asarray(frame.geometry.array), frame.crs)


def with_geometry(dataset: xr.Dataset, shapes: np.ndarray, crs: Any) -> xr.Dataset:
    """Attach shapely objects, in the order of ``unit``, with an index that carries the CRS."""
    xvec = require("xvec", "vector")
    # The index takes no None; an empty shape says the same.
    shapes = np.where(pd.isna(shapes), require("shapely", "vector").Point(), shapes)
    dataset = dataset.assign_coords(geometry=("unit", shapes))
    return dataset.set_xindex("geometry", xvec.GeometryIndex, crs=crs)


def read_vector(
    source: Source, nodata: Sequence[float], id: str | None, **options: Any
) -> xr.Dataset:
    """Read a vector file; ``options`` go to pyogrio, or to ``geopandas.read_parquet``."""
    geopandas = require("geopandas", "vector")
    with source.reading("a vector file"):
        if source.path.suffix.lower() in (".parquet", ".geoparquet"):
            require("pyarrow", "vector")
            with source.open() as file:
                frame = geopandas.read_parquet(file, **options)
        else:
            with source.on_disk() as path:
                frame = _read_layer(path, options)
        return _without(nodata, table_dataset(frame, id))


def read_points(
    source: Source, nodata: Sequence[float], id: str | None, x: Column, y: Column, **options: Any
) -> xr.Dataset:
    """Read a CSV file, with its coordinate columns, if it has any, as points."""
    crs = options.pop("crs", None)
    with source.reading("CSV"):
        table = read_csv(source, id, **options).reset_index(drop=True)
        dataset = _without(nodata, table_dataset(table, id))
        names = _coordinate_columns(dataset, x, y)
        if names is None:
            return dataset
        xs, ys = (_coordinate_values(dataset[name]) for name in names)
        named_as_degrees = (names[0].lower(), names[1].lower()) in _DEGREE_COLUMNS
        if crs is None and named_as_degrees and not ((abs(xs) > 360) | (abs(ys) > 90)).any():
            crs = "EPSG:4326"
        points = require("shapely", "vector").points(xs, ys)
        points[~np.isfinite(xs + ys)] = None
        return with_geometry(dataset, points, crs)


def _read_layer(path_or_bytes: str | bytes, options: dict[str, Any]) -> pd.DataFrame:
    pyogrio = require("pyogrio", "vector")
    if "layer" not in options:
        layers = [name for name, geometry in pyogrio.list_layers(path_or_bytes) if geometry]
        if len(layers) > 1:
            raise ValueError(f"it has the layers {layers}; choose one with layer=")
        options = {**options, "layer": layers[0] if layers else None}
    return pyogrio.read_dataframe(path_or_bytes, **options)


def _without(nodata: Sequence[float], dataset: xr.Dataset) -> xr.Dataset:
    return dataset.assign({name: masked(v, nodata).variable for name, v in dataset.items()})


def _plain_values(column: pd.Series) -> np.ndarray:
    """NumPy values; categories become objects, so that their codes are not taken as numbers."""
    if isinstance(column.dtype, np.dtype):
        return column.to_numpy(copy=True)
    if pd.api.types.is_numeric_dtype(column.dtype):
        return column.to_numpy(dtype=float, na_value=np.nan)
    return column.to_numpy(dtype=object, na_value=None)


def _unit_labels(index: pd.Index) -> xr.Variable:
    origin = "the index" if index.name is None else f"the id column {index.name!r}"
    if index.nlevels > 1:
        raise ValueError(f"the index has {index.nlevels} levels; call reset_index() first")
    if index.hasnans:
        rows = np.flatnonzero(index.isna())[:5].tolist()
        raise ValueError(f"{origin} is empty in rows {rows} (from 0); give every unit an id")
    if index.has_duplicates:
        repeated = index[index.duplicated()].unique()[:5].tolist()
        raise ValueError(f"{origin} repeats {repeated}; give every unit its own id")
    labels = index.to_numpy()
    if labels.dtype.kind == "f" and (labels % 1 == 0).all():  # Shapefiles store ids as reals
        labels = labels.astype(np.int64)
    return xr.Variable("unit", labels)


def _coordinate_columns(dataset: xr.Dataset, x: Column, y: Column) -> tuple[str, str] | None:
    if x is False or y is False:
        return None
    if x is None and y is None:
        present = {str(name).lower() for name in dataset.data_vars}
        pairs = [pair for pair in _DEGREE_COLUMNS + _PLANAR_COLUMNS if present.issuperset(pair)]
        if not pairs:
            return None
        x, y = pairs[0]
    if x is None or y is None:
        raise ValueError(f"x={x!r} and y={y!r}: name both coordinate columns, or neither")
    return find_column(dataset.data_vars, x, "x"), find_column(dataset.data_vars, y, "y")


def _coordinate_values(column: xr.DataArray) -> np.ndarray:
    if column.dtype.kind not in "iuf":
        raise ValueError(
            f"the coordinate column {column.name!r} holds text such as {column.values[0]!r}; "
            "give plain numbers, or name other columns with x= and y="
        )
    return column.to_numpy().astype(float)
