"""The subcommands and their options. Defaults and validation are the library's own."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from gccm_xr._version import __version__
from gccm_xr.cli import words
from gccm_xr.options import KEYWORDS

# By keyword: the form of its value, as in `Keyword.words`, and its help.
Options = dict[str, tuple[str, str]]

VARIABLES: Options = {
    "cause": ("NAME ...", "candidate causes"),
    "effect": ("NAME ...", "their effects"),
    "given": ("NAME ...", "controls"),
    "variables": ("NAME ...", "the maps to use; for a network, by default every numeric one"),
    "exogenous": ("NAME ...", "variables that none of the others drives"),
    "forbid": ("NAME ...", "arrows that cannot be, each as 'cause->effect' in quotes"),
    "variable": ("NAME", "the variable to embed"),
    "target": ("NAME", "the variable to predict, if it is another"),
}
READING: Options = {
    "storage_options": ("KEY=VALUE ...", "fsspec options for URLs, or a JSON object"),
    "nodata": ("[NAME=]VALUE ...", "fill values that the files do not declare"),
    "keep": ("VALUE ...", "values that are data, though they look like fill"),
    "resampling": ("METHOD", "put rasters on the first one's grid, such as bilinear"),
    "chunks": ("N", "cells along a chunk's side"),
    "driver": ("NAME", "a raster's GDAL driver"),
    "overview_level": ("INTEGER", "read a raster's overview"),
    "group": ("NAME", "the group of a NetCDF file or Zarr store"),
    "decode_times": ("", "read the times of a NetCDF file or Zarr store as dates"),
    "layer": ("NAME", "the layer of a vector file"),
    "id": ("COLUMN", "the column that labels a table's units"),
    "time": ("COLUMN", "the column of periods, where a table repeats its units"),
    "sheet": ("NAME", "the sheet of a workbook"),
    "x": ("COLUMN", "CSV: the x column or, alone, a column of WKT; --no-x for no geometry"),
    "y": ("COLUMN", "CSV: the y column"),
    "crs": ("CRS", "the system of a table's coordinates, such as EPSG:4326, or planar"),
    "sep": ("CHAR", "CSV: the separator, or tab"),
    "decimal": ("CHAR", "CSV: the decimal mark"),
    "thousands": ("CHAR", "CSV: the thousands mark"),
    "encoding": ("NAME", "CSV: the text encoding"),
    "skiprows": ("INTEGER", "CSV: lines before the header"),
    "na_values": ("TEXT ...", "CSV: cells that mean missing"),
    "text": ("TEXT ...", "CSV: columns to keep as text"),
}
CLUSTER: Options = {
    "scheduler": ("ADDRESS", "run on this Dask scheduler"),
    "workers": ("INTEGER", "run on so many local one-thread processes"),
    "connect_timeout": ("SECONDS", "wait for --scheduler (default: 10)"),
}
_OUTPUT: Options = {
    "csv": ("PATH", "write the table"),
    "figure": ("PATH", "write the figure as PNG, TIFF, SVG, PDF or HTML"),
    "store_options": ("KEY=VALUE ...", "for the store, instead of --storage-options"),
}
_MAP: Options = {"map": ("PATH", "write the maps, as GeoTIFF (.tif) or GeoPackage (.gpkg)")}
# Each with its variables, of which those with a question mark are optional.
_ANALYSES = {
    "xmap": ("cause effect", "cross-map pairs of variables, and test whether they are linked"),
    "partial": ("cause effect given", "cross-map pairs, and test whether links survive controls"),
    "response": ("cause effect given?", "estimate by how much an effect changes, and where"),
    "network": ("variables? exogenous? forbid?", "find the direct links among many maps"),
    "sensitivity": ("cause effect", "show whether a pair's result survives other settings"),
    "cardinality": ("cause effect", "score how far the neighbourhoods of two maps overlap"),
    "patterns": ("cause effect", "score whether links are positive, negative or dark"),
    "multiview": ("variables target", "predict a map from the best views of several"),
    "tune": ("variable target?", "score combinations of E, tau and k"),
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, argument_default=argparse.SUPPRESS, **settings)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"gccm-xr: error: {message} (see {self.prog} --help)\n")


class _ManyWords(argparse.Action):
    """Reads all of an option's words as one value, however often the option is given."""

    def __init__(self, read: Callable[[list[str]], Any], **settings: Any) -> None:
        super().__init__(nargs="+", **settings)
        self.read = read
        self.words: list[str] = []

    def __call__(self, parser: Any, namespace: Any, values: Any, option: Any = None) -> None:
        self.words += values
        try:
            setattr(namespace, self.dest, self.read(self.words))
        except ValueError as error:
            raise argparse.ArgumentError(self, str(error)) from None


def _add_option(group: Any, keyword: str, form: str, help: str, **settings: Any) -> None:
    if not form:
        settings.update(action=argparse.BooleanOptionalAction)
    elif form == "[auto]":
        settings.update(metavar="auto", nargs="?", const=True, type=words.switch)
    elif form in words.OF_MANY:
        settings.update(metavar=form.split()[0], action=_ManyWords, read=words.OF_MANY[form])
    else:
        settings.update(metavar=form, type=words.OF_ONE.get(form, str))
    flag = keyword.replace("_", "-")
    group.add_argument(f"--{flag}", help=help, **settings)
    if form == "[auto]" or keyword == "x":  # these take False as well as a word
        hidden = argparse.SUPPRESS
        group.add_argument(f"--no-{flag}", dest=keyword, action="store_false", help=hidden)


def _add_analysis(parser: _Parser, analysis: str, roles: list[str]) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="rasters or tables; paths or URLs")
    group = parser.add_argument_group("variables")
    for role in roles:
        name = role.removesuffix("?")
        _add_option(group, name, *VARIABLES[name], required=name == role)
    group = parser.add_argument_group("analysis")
    for name, keyword in KEYWORDS[analysis].items():
        help = words.for_the_shell(keyword.help, KEYWORDS[analysis])
        if keyword.default is not None:
            help += f" (default: {keyword.default})"
        if name not in READING:
            _add_option(group, name, keyword.words, help)
    output = _OUTPUT | (_MAP if analysis in ("response", "patterns", "multiview") else {})
    for title, options in ("output", output), ("input", READING), ("cluster", CLUSTER):
        group = parser.add_argument_group(title)
        for name, (form, help) in options.items():
            _add_option(group, name, form, help)


def parse(argv: Sequence[str] | None) -> dict[str, Any]:
    """The given options by keyword. Exits on --help, --version and bad usage."""
    parser = _Parser(prog="gccm-xr", description="Geographical Convergent Cross Mapping.")
    parser.add_argument("--version", action="version", version=f"gccm-xr {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def add_command(name: str, summary: str) -> _Parser:
        command = commands.add_parser(name, help=summary, description=summary)
        command.add_argument("--traceback", action="store_true", help="show where an error arose")
        return command

    demo = add_command("demo", "cross-map simulated maps with one true link")
    _add_option(demo, "output", "DIR", "where to write (default: %(default)s)", default="gccm-demo")
    for analysis, (roles, summary) in _ANALYSES.items():
        _add_analysis(add_command(analysis, summary), analysis, roles.split())
    report = add_command("report", "write a stored result as one HTML page")
    report.add_argument("store", metavar="STORE", help="the --store of a finished analysis")
    _add_option(report, "output", "PATH", "the page (default: %(default)s)", default="report.html")
    _add_option(report, "csv", *_OUTPUT["csv"])
    _add_option(report, "storage_options", *READING["storage_options"])

    given, unknown = parser.parse_known_args(argv)
    refuse = commands.choices[given.command].error
    if unknown:  # only the first is named, as the rest may be a misspelt option's secrets
        refuse(f"unrecognized argument {unknown[0].partition('=')[0]}")
    if "scheduler" in given and "workers" in given:
        refuse("give --scheduler or --workers, not both")
    return vars(given)
