"""The options, by the library's keywords. Defaults and validation are the library's own."""

from argparse import BooleanOptionalAction
from typing import Any

from gccm_xr.cli import words
from gccm_xr.cli.advice import for_the_shell
from gccm_xr.options import KEYWORDS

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


# By `Keyword.words`: how an analysis's keyword is read.
_READERS: dict[str, Any] = {"N": words.number, "WORD": str, "PATH": str, "UNITS": str}
_LIST_READERS = {"[NAME=]N": words.by_variable, "SIZE ...": words.sizes}
_LIST_READERS |= {"N ...": words.numbers, "WORD ...": words.numbers}


def of_analysis(analysis: str) -> Options:
    """Its keywords, but for `storage_options`, which serves the input too."""
    options: Options = {}
    for name, keyword in KEYWORDS[analysis].items():
        form, help = keyword.words, for_the_shell(keyword.help, KEYWORDS[analysis])
        help += "" if keyword.default is None else f" (default: {keyword.default})"
        if not form:
            options[name] = _flag(help)
        elif form == "[auto]":
            switch = {"nargs": "?", "const": True, "negated": True}
            options[name] = _one("auto", help, words.switch) | switch
        elif form in _READERS:
            options[name] = _one(form, help, _READERS[form])
        elif name != "storage_options":
            options[name] = _many(form.removesuffix(" ..."), help, _LIST_READERS[form])
    return options


PAIRS: Options = {
    "cause": _variables("candidate causes, which are predicted"),
    "effect": _variables("effects, which are embedded"),
}
TUNED: Options = {
    "variable": _one("NAME", "the variable to embed") | {"required": True},
    "target": _one("NAME", "the variable to predict, if it is another"),
}
CONTROLS: Options = {"given": _variables("controls, from the cause's side to the effect's")}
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
