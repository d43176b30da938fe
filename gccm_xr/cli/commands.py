"""One function a subcommand: open the input, call the accessor, write what was asked for."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from gccm_xr import simulate
from gccm_xr.cli import inputs, options
from gccm_xr.cli.cluster import cluster
from gccm_xr.cli.destinations import check_destinations
from gccm_xr.io.datasets import open_dataset
from gccm_xr.io.report import write_csv
from gccm_xr.io.store import open_result

Given = Mapping[str, Any]
log = logging.getLogger("gccm_xr")


def _among(given: Given, keywords: Iterable[str]) -> dict[str, Any]:
    return {keyword: given[keyword] for keyword in keywords if keyword in given}


def _show(result: xr.Dataset, given: Given) -> None:
    """Print the table, then write the files that were asked for."""
    table = result.gccm.summary()
    shown = table.drop(columns=["cause", "effect"], errors="ignore").reset_index()
    rounded = dict.fromkeys(table.select_dtypes(float), "{:.3g}".format)  # but no slice's label
    print(shown.to_string(index=False, formatters=rounded), flush=True)
    writers: dict[str, Callable[[str], Any]] = {
        "csv": lambda path: write_csv(table, path),
        "figure": lambda path: result.gccm.plot(path=path),
        "output": lambda path: result.gccm.report(path),
    }
    for option, path in _among(given, writers).items():
        writers[option](os.path.expanduser(path))
        log.info("wrote %s", path)


def _names_a_file(word: str) -> bool:
    return os.path.isfile(word) or word.lower().endswith(".csv")


def _analyse(given: Given, analysis: Callable[..., xr.Dataset]) -> None:
    """Call `analysis(ds, **keywords)` with those of its keywords that were given."""
    read = [*given["files"], *filter(_names_a_file, _among(given, ["lib", "pred"]).values())]
    read += _among(given, ["graph"]).values()
    check_destinations(_among(given, ["store", "csv", "figure"]), read)
    ds = open_dataset(given["files"], **_among(given, options.READING))
    keywords, access = (
        _among(given, options.of_analysis(given["command"])),
        given.get("storage_options"),
    )
    for keyword, word in _among(given, ["lib", "pred"]).items():
        keywords[keyword] = inputs.units(ds, word, access)
    if "store" in given or "store_options" in given:
        keywords["storage_options"] = given.get("store_options", access)
    with cluster(**_among(given, options.CLUSTER | options.CONNECTING)):
        result = analysis(ds, **keywords)
    _show(result, given)


def xmap(given: Given) -> None:
    def analysis(ds: xr.Dataset, **keywords: Any) -> xr.Dataset:
        cause, effect = (inputs.variables(ds, given[role]) for role in options.PAIRS)
        return ds.gccm.xmap(cause, effect, **keywords)

    _analyse(given, analysis)


def partial(given: Given) -> None:
    def analysis(ds: xr.Dataset, **keywords: Any) -> xr.Dataset:
        roles = (*options.PAIRS, "given")
        cause, effect, controls = (inputs.variables(ds, given[role]) for role in roles)
        return ds.gccm.partial(cause, effect, given=controls, **keywords)

    _analyse(given, analysis)


def tune(given: Given) -> None:
    def analysis(ds: xr.Dataset, **keywords: Any) -> xr.Dataset:
        return ds.gccm.tune(given["variable"], target=given.get("target"), **keywords)

    _analyse(given, analysis)


def report(given: Given) -> None:
    check_destinations(_among(given, ["output", "csv"]), [given["store"]])
    _show(open_result(given["store"], **_among(given, options.ACCESS)), given)


def demo(given: Given) -> None:
    folder = Path(given["output"]).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    store, figure = str(folder / "result.zarr"), str(folder / "convergence.png")
    check_destinations({"store": store, "figure": figure}, [])
    ds = simulate.static().assign(unrelated=simulate.field(seed=1))
    result = ds.gccm.xmap(["cause", "unrelated"], "effect", store=store, overwrite=True)
    print("Three simulated maps: cause drives effect, and unrelated has no link to either.\n")
    _show(result, {"figure": figure})
    print(f"\nResult: {store}\nFigure: {figure}")
