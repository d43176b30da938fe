"""The options, by the library's keywords. Defaults and validation are the library's own."""

from argparse import BooleanOptionalAction
from typing import Any

from gccm_xr.cli import words

# By keyword, the arguments of `add_argument`. `read` turns all of an option's words into a value.
Options = dict[str, dict[str, Any]]


def _one(metavar: str, help: str, type: Any = str) -> dict[str, Any]:
    return {"metavar": metavar, "help": help, "type": type}


def _many(metavar: str, help: str, read: Any = list) -> dict[str, Any]:
    return {"metavar": metavar, "help": help, "nargs": "+", "action": "extend", "read": read}


def _flag(help: str) -> dict[str, Any]:
    return {"help": help, "action": BooleanOptionalAction}


def _variables(help: str) -> dict[str, Any]:
    return _many("NAME", help) | {"required": True}


PAIRS: Options = {
    "cause": _variables("candidate causes, which are predicted"),
    "effect": _variables("effects, which are embedded"),
}
TUNED: Options = {
    "variable": _one("NAME", "the variable to embed") | {"required": True},
    "target": _one("NAME", "the variable to predict, if it is another"),
}
STATES: Options = {
    "E": _many("[NAME=]N", "rings in a state, or auto", words.by_variable),
    "tau": _many("[NAME=]N", "steps between rings", words.by_variable),
    "k": _many("[NAME=]N", "nearest neighbours", words.by_variable),
}
CONTROLS: Options = {
    "given": _variables("controls, from the cause's side to the effect's"),
    "chained": _flag("predict through the controls in turn, rather than through each alone"),
}
TRIALS: Options = {
    name: _many("N", f"values of {name} to try", words.numbers) for name in (*STATES, "theta")
}
SEARCH: Options = {
    "preset": _one("NAME", "other defaults: spedm or paper"),
    "focal": _flag("start a state with the unit's own value"),
    "stack": _flag("keep every cell of a ring rather than their mean"),
    "directions": _many("D", "parts of a ring to keep: N NE E SE S SW W NW", words.numbers),
    "metric": _one("NAME", "euclidean or manhattan"),
    "average_distance": _flag("divide distances by the number of shared components"),
    "detrend": _one("auto", "remove a plane; --no-detrend keeps it", words.switch)
    | {"nargs": "?", "const": True, "negated": True},
    "algorithm": _one("NAME", "simplex or smap"),
    "exclusion": _one("STEPS", "units this near are no candidates; or auto", words.number),
    "lib": _one("UNITS", "the library: a mask variable, or a CSV file of positions"),
    "pred": _one("UNITS", "units to predict: as for --lib, or a count, or all"),
    "graph": _one("GAL", "a table's neighbours"),
    "seed": _one("N", "seed of all random draws", words.number),
    "progress": _flag("show a progress bar rather than log lines"),
}
CURVES: Options = {
    "sampling": _one("KIND", "libraries: random, window or run"),
    "lib_sizes": _many("SIZE", "numbers of units; for windows, sides or ROWSxCOLS", words.sizes),
    "samples": _one("N", "random libraries of each size", words.number),
    "stride_ratio": _one("RATIO", "thin out windows", words.number),
    "surrogates": _one("N", "unrelated maps in the link test; 0 skips it", words.number),
    "bidirectional": _flag("also score each reverse link"),
    "theta": _one("X", "how fast an S-map's weights fall with distance", words.number),
}
STORING: Options = {
    "store": _one("PATH", "a Zarr store, local or a URL; the same command resumes it"),
    "overwrite": _flag("replace a stored result"),
}
STORE_ACCESS: Options = {
    "store_options": _many(
        "KEY=VALUE", "for the store, instead of --storage-options", words.storage_options
    ),
}
ACCESS: Options = {
    "storage_options": _many(
        "KEY=VALUE", "fsspec options for URLs, or a JSON object", words.storage_options
    ),
}
READING: Options = ACCESS | {
    "nodata": _many("[NAME=]VALUE", "fill values that the files do not declare", words.fills),
    "keep": _many("VALUE", "values that are data, though they look like fill", words.floats),
    "resampling": _one("METHOD", "put rasters on the first one's grid, such as bilinear"),
    "chunks": _one("SIZE", "cells along a chunk's side", words.number),
    "driver": _one("NAME", "a raster's GDAL driver"),
    "overview_level": _one("N", "read a raster's overview", int),
    "group": _one("NAME", "the group of a NetCDF file or Zarr store"),
    "decode_times": _flag("read the times of a NetCDF file or Zarr store as dates"),
    "layer": _one("NAME", "the layer of a vector file"),
    "id": _one("COLUMN", "the column that labels a table's units"),
    "time": _one("COLUMN", "the column of periods, where a table repeats its units"),
    "sheet": _one("NAME", "the sheet of a workbook"),
    "x": _one("COLUMN", "CSV: the x column; --no-x for no geometry") | {"negated": True},
    "y": _one("COLUMN", "CSV: the y column"),
    "crs": _one("CRS", "CSV: the coordinates' system, such as EPSG:4326"),
    "sep": _one("CHAR", "CSV: the separator, or tab", words.separator),
    "decimal": _one("CHAR", "CSV: the decimal mark"),
    "thousands": _one("CHAR", "CSV: the thousands mark"),
    "encoding": _one("NAME", "CSV: the text encoding"),
    "skiprows": _one("N", "CSV: lines before the header", int),
    "na_values": _many("TEXT", "CSV: cells that mean missing", words.items),
    "text": _many("COLUMN", "CSV: columns to keep as text", words.items),
}
CLUSTER: Options = {
    "scheduler": _one("ADDRESS", "run on this Dask scheduler"),
    "workers": _one("N", "run on so many local one-thread processes", int),
}
CONNECTING: Options = {
    "connect_timeout": _one("SECONDS", "wait for --scheduler (default %(default)s)", float)
    | {"default": 10},
}
TABLE: Options = {"csv": _one("PATH", "write the table")}
FIGURE: Options = {"figure": _one("PATH", "write the figure as PNG, SVG, PDF or HTML")}
DEMO: Options = {
    "output": _one("DIR", "where to write (default %(default)s)") | {"default": "gccm-demo"}
}
PAGE: Options = {
    "output": _one("PATH", "the page (default %(default)s)") | {"default": "report.html"}
}

XMAP = STATES | SEARCH | CURVES | STORING
TUNE = TRIALS | SEARCH | STORING
