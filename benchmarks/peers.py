"""CPU seconds of other tools on a workload, or None where one is not installed."""

import functools
import importlib.util
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.spatial import cKDTree

from benchmarks.workloads import Workload

_FUNCTIONS = {"xmap": "gccm", "tune": "simplex", "partial": "scpcm", "false_neighbors": "fnn"}
_FUNCTIONS |= {"cardinality": "gcmc", "patterns": "gpc", "multiview": "multiview"}
_TABLE = """
table = read.csv("table.csv"); data = sf::st_as_sf(table, coords = c("lon", "lat"), crs = 4326)
"""
_RASTER = """
table = read.csv("table.csv")
data = terra::rast(nrows = {0}, ncols = {1}, nlyrs = ncol(table), names = names(table),
                   xmin = 0, xmax = {1}, ymin = 0, ymax = {0}, crs = "EPSG:3857")
terra::values(data) = as.matrix(table)
"""


def _rscript(code: str, folder: str | None = None) -> subprocess.CompletedProcess:
    return subprocess.run(["Rscript", "-e", code], cwd=folder, capture_output=True, text=True)


@functools.cache
def has_spedm() -> bool:
    return bool(shutil.which("Rscript")) and _rscript("library(spEDM)").returncode == 0


def _r(value: Any) -> str:
    array = np.asarray(value)
    items = f"c({', '.join(map(repr, array.ravel().tolist()))})"
    return f"matrix({items}, ncol = 2, byrow = TRUE)" if array.ndim == 2 else items


def _spedm_seconds(work: Workload, ds: xr.Dataset, thinning: int) -> float:
    options, names = work.options, [*work.arguments]
    raster = ds[names[-1]].ndim == 2
    arguments = {key: options[key] for key in ("E", "k", "algorithm") if key in options}
    if isinstance(options.get("E"), dict):
        arguments["E"] = [options["E"][name] for name in names]
    if "lib_sizes" in options:
        arguments["libsizes"] = (
            np.c_[(options["lib_sizes"],) * 2] if raster else options["lib_sizes"]
        )
    if "stride_ratio" in options:
        arguments["win.ratio"] = options["stride_ratio"]
    if "pred" in options or thinning > 1:
        arguments["pred"] = options.get("pred", np.arange(ds[names[0]].size))[::thinning] + 1
    names += [options["given"]] if "given" in options else names * (work.method == "tune")
    call = [*map(_r, names), *(f"{key} = {_r(value)}" for key, value in arguments.items())]
    if work.method == "multiview":
        call, names = [*call, "nvar = 3"], [*names[0], names[1]]
    has_bar = "lib_sizes" in options or work.method in ("cardinality", "patterns")
    call += ["threads = 1", *["progressbar = FALSE"] * has_bar]
    setup = _RASTER.format(*ds[names[0]].shape) if raster else _TABLE
    if "graph" in options:
        setup += f"nb = spdep::read.gal({_r(str(options['graph'].resolve()))})\n"
        call.append("nb = nb")
    with tempfile.TemporaryDirectory() as folder:
        columns = dict.fromkeys(names if raster else [*names, "lon", "lat"])
        table = pd.DataFrame({name: ds[name].values.ravel() for name in columns})
        table.to_csv(Path(folder, "table.csv"), index=False, na_rep="NA")
        timed = f"system.time({_FUNCTIONS[work.method]}(data, {', '.join(call)}))"
        Path(folder, "run.R").write_text(f"library(spEDM){setup}cat(sum({timed}[1:2]))")
        done = _rscript("source('run.R')", folder)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return float(done.stdout.split()[-1])


def spedm(work: Workload, ds: xr.Dataset, thinning: int) -> tuple[float, str] | None:
    """With thinning, a call of many minutes is timed on two shares of its predicted units."""
    if not has_spedm():
        return (work.recorded, "spEDM, as recorded") if work.recorded else None
    if thinning == 1 or (work.recorded or 0) < 600:
        return _spedm_seconds(work, ds, 1), "spEDM"
    half, share = (_spedm_seconds(work, ds, step) for step in (2 * thinning, thinning))
    return share + (share - half) * 2 * (thinning - 1), "spEDM, extrapolated"


def _per_library(
    work: Workload, ds: xr.Dataset, predict: Callable[..., Any], samples: int
) -> float:
    """Seconds to predict from each library in turn, scaled up from so many samples."""
    states = ds.gccm.embed("effect", detrend=False).values.reshape(-1, 3)
    cause, rng = ds.cause.values.ravel(), np.random.default_rng(0)
    pred = rng.choice(len(cause), work.options["pred"], replace=False)
    start = time.process_time()
    for size in work.options["lib_sizes"] * samples:
        library = rng.choice(len(cause), size, replace=False)
        np.corrcoef(predict(states[library], cause[library], states[pred]), cause[pred])
    return (time.process_time() - start) * work.options["samples"] / samples


def kdtree(work: Workload, ds: xr.Dataset, thinning: int) -> tuple[float, str]:
    def predict(library: np.ndarray, cause: np.ndarray, pred: np.ndarray) -> np.ndarray:
        distance, nearest = cKDTree(library, balanced_tree=False).query(pred, 5)
        weights = np.exp(-distance / distance[:, :1].clip(1e-300)).clip(1e-6)
        return (weights * cause[nearest]).sum(axis=1) / weights.sum(axis=1)

    return _per_library(work, ds, predict, work.options["samples"]), "cKDTree"


def kedm(work: Workload, ds: xr.Dataset, thinning: int) -> tuple[float, str] | None:
    """Brute force in single precision, with two neighbours; one sample is timed."""
    if not importlib.util.find_spec("kedm"):
        return None
    import kedm

    def predict(library: np.ndarray, cause: np.ndarray, pred: np.ndarray) -> np.ndarray:
        parts = np.array_split(pred, 1 + len(library) * len(pred) // 10**8)  # to bound its memory
        return np.concatenate([kedm.simplex(library, p, target=cause, E=1, Tp=0) for p in parts])

    return _per_library(work, ds, predict, 1), "kEDM, from one sample"


PEERS = {"spEDM": spedm, "cKDTree": kdtree, "kEDM": kedm}
