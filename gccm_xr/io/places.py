"""Find the columns that locate a table's rows, and make shapes of them."""

import re
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from gccm_xr.io.columns import find_column
from gccm_xr.io.sources import require

Column = str | Literal[False] | None

_PAIRS = [("lon", "lat"), ("longitude", "latitude"), ("long", "lat"), ("lng", "lat")]
_PAIRS += [("x", "y"), ("easting", "northing"), ("east", "north")]
# What surrounds those names, as in POINT_X, INTPTLON, dec_lat_va and "Easting (m)".
_TRIMMINGS = (
    r"\(.*\)|\[.*\]|decimal|cent(roid|er|re)?|coord(inate)?s?|point|intpt|utm|gps|wgs.?84|site"
    r"|station|deg(rees)?|measure|^dec|_(va|dd|k?m)$|[\W_]"
)
_SHAPE = re.compile(
    r'(SRID=\d+;)?(MULTI)?(POINT|POLYGON)[ ZM]*\(|\{.*"coordinates"\W*\d', re.IGNORECASE
)


def shapes_in(table: pd.DataFrame, x: Column, y: Column, nodata: Sequence[float]) -> tuple:
    """Each row's point or outline, if the table has any, and the CRS that it implies."""
    if x is False or y is False:
        return None, None
    outlines = [name for name, column in table.items() if _SHAPE.match(_first_cell(column))]
    if x is None and y is None:
        names = _pair(table, "") or outlines[:1] or _pair(table, _TRIMMINGS)
    else:
        names = [find_column(table, name, axis) for axis, name in (("x", x), ("y", y)) if name]
    if len(names) == 2:
        return _points(table[names], nodata)
    if names and names[0] not in outlines:
        raise ValueError(f"{names[0]!r} is one coordinate; name both columns, with x= and y=")
    return _outlines(table[names[0]]) if names else (None, None)


def _first_cell(column: pd.Series) -> str:
    return str(column.get(column.first_valid_index()))


def _pair(table: pd.DataFrame, ignored: str) -> list[str]:
    names = {re.sub(ignored, "", name.lower()): name for name in reversed(table.columns)}
    return next(([names[x], names[y]] for x, y in _PAIRS if x in names and y in names), [])


def _points(columns: pd.DataFrame, nodata: Sequence[float]) -> tuple[np.ndarray, Any]:
    for name, column in columns.select_dtypes(exclude="number").items():
        raise ValueError(
            f"the coordinate column {name!r} holds text such as {_first_cell(column)!r}; "
            "give plain numbers, or name other columns with x= and y="
        )
    xy = columns.mask(columns.isin(nodata)).to_numpy(float, na_value=np.nan)
    points = require("shapely", "vector").points(xy)
    points[~np.isfinite(xy).all(axis=1)] = None
    in_degrees = "lat" in columns.columns[1].lower() and not (abs(xy) > (360, 90)).any()
    return points, "EPSG:4326" if in_degrees else None


def _outlines(column: pd.Series) -> tuple[np.ndarray, Any]:
    """WKT or GeoJSON. A cell that is neither gives no shape, and the analysis names its row."""
    shapely, first = require("shapely", "vector"), _first_cell(column)
    code = re.search(r"(?:SRID=|EPSG:+)(\d+)", first)
    cells = column.str.replace(r"^SRID=\d+;", "", regex=True).to_numpy(object, na_value=None)
    if first.startswith("{"):
        return shapely.from_geojson(cells, on_invalid="ignore"), int(code[1]) if code else 4326
    return shapely.from_wkt(cells, on_invalid="ignore"), int(code[1]) if code else None
