"""The subcommands: open the input, call the accessor, write what was asked for."""

import logging
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from gccm_xr import open_dataset, open_result, simulate
from gccm_xr.cli import words
from gccm_xr.cli.cluster import cluster
from gccm_xr.cli.destinations import check_destinations
from gccm_xr.cli.parser import CLUSTER, READING
from gccm_xr.data.geometry import crs_of
from gccm_xr.data.variables import is_labelled
from gccm_xr.io.columns import find_column
from gccm_xr.io.map_files import check_suffix
from gccm_xr.io.report import write_csv
from gccm_xr.io.sheets import read_sheet
from gccm_xr.io.sources import Source, require
from gccm_xr.options import KEYWORDS

Given = Mapping[str, Any]
_OUTPUTS = "csv", "figure", "map"
log = logging.getLogger("gccm_xr")


def analyse(given: Given) -> None:
    """Run the analysis that the command names."""
    analysis, access = given["command"], given.get("storage_options")
    selections = _among(given, ["lib", "pred", "by"])
    inputs = [*given["files"], *_among(given, ["graph"]).values()]
    inputs += [word for word in selections.values() if os.path.exists(word) or _is_csv(word)]
    check_destinations(_among(given, ["store", *_OUTPUTS]), inputs)
    ds = open_dataset(given["files"], **_among(given, READING))
    if "map" in given and {"unit", "spatial_ref"} & {*ds.coords}:
        check_suffix(given["map"], raster="unit" not in ds.coords)

    keywords = _among(given, ["target", *KEYWORDS[analysis]])
    if analysis == "tune":
        keywords["name"] = given["variable"]
    for role, names in _among(
        given, ["cause", "effect", "given", "variables", "exogenous", "forbid"]
    ).items():
        keywords[role] = _variables(ds, names)
    for keyword, word in selections.items():
        keywords[keyword] = _zones(ds, word, given) if keyword == "by" else _units(ds, word, access)
    keywords["storage_options"] = given.get("store_options", access if "store" in given else None)
    with cluster(**_among(given, CLUSTER)):
        result = getattr(ds.gccm, analysis)(**keywords)
        _show(result, **_among(given, _OUTPUTS))  # lazy maps need the cluster still


def report(given: Given) -> None:
    outputs = _among(given, ["csv", "output"])
    check_destinations(outputs, [given["store"]])
    _show(open_result(given["store"], storage_options=given.get("storage_options")), **outputs)


def demo(given: Given) -> None:
    folder = Path(given["output"]).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    store, figure = str(folder / "result.zarr"), str(folder / "convergence.png")
    check_destinations({"store": store, "figure": figure}, [])
    ds = simulate.static().assign(unrelated=simulate.field(seed=1))
    result = ds.gccm.xmap(["cause", "unrelated"], "effect", store=store, overwrite=True)
    print("Three simulated maps: cause drives effect, and unrelated has no link to either.\n")
    _show(result, figure=figure)
    print(f"\nResult: {store}\nFigure: {figure}")


def _among(given: Given, keywords: Iterable[str]) -> dict[str, Any]:
    return {keyword: given[keyword] for keyword in keywords if keyword in given}


def _is_csv(word: str) -> bool:
    return word.lower().endswith(".csv")


def _variables(ds: xr.Dataset, given: list[str]) -> list[str]:
    """Commas separate names, unless they are part of one."""
    return [name for word in given for name in ([word] if word in ds else words.items([word]))]


def _units(ds: xr.Dataset, word: str, storage_options: Given | None) -> Any:
    """`lib` or `pred`: a variable's name, the positions in a CSV file, a count or "all"."""
    if word in ds:
        return word
    if not _is_csv(word):
        return words.number(word)
    source = Source.at(word, storage_options)
    with source.reading("positions (one column, or the columns row and col)"):
        table = read_sheet(source, None)
        if table.shape[1] == 1:
            return table.iloc[:, 0].to_numpy()
        return table[[find_column(table, name, "column") for name in ("row", "col")]].to_numpy()


def _zones(ds: xr.Dataset, word: str, given: Given) -> Any:
    """`by`: a variable's name, a raster of regions, or a file of polygons."""
    if word in ds.variables or not (os.path.exists(word) or "://" in word):
        return word
    zones = open_dataset(word, **_among(given, ["storage_options"]))
    if "geometry" not in zones.coords:
        return next(iter(zones.data_vars.values()))
    # The polygons are named by their first column of text, or else by their rows.
    labels = [zones[name] for name in zones.data_vars if is_labelled(zones[name])]
    shapes, names = zones.geometry, next(iter(labels), zones.unit).to_numpy()
    return require("geopandas", "vector").GeoSeries(shapes.to_numpy(), names, crs_of(shapes))


def _show(result: xr.Dataset, **paths: str) -> None:
    """Print the table, then write the files that were asked for."""
    table = result.gccm.summary()
    shown = table.drop(columns=["cause", "effect"], errors="ignore").reset_index()
    rounded = dict.fromkeys(table.select_dtypes(float), "{:.3g}".format)  # but no slice's label
    print(shown.to_string(index=False, formatters=rounded), flush=True)
    for option, path in paths.items():
        if option == "csv":
            write_csv(table, path)
        elif option == "figure":
            result.gccm.plot(path=path)
        elif option == "map":
            result.gccm.to_file(path)
        else:
            result.gccm.report(path)
        log.info("wrote %s", path)
