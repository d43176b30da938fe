"""Time a default call on large Zarr rasters, and print the table of docs/big-rasters.md.

    python -m benchmarks.scale FOLDER [--runs SIDE:WORKERS ...] [--call xmap]

Rasters are written to FOLDER once. Workers are local processes with one thread and 1.5 GB each.
"""

import argparse
import sys
import threading
import time
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import psutil
import xarray as xr
from distributed import Client, LocalCluster

from benchmarks.speed import apart
from benchmarks.tables import markdown
from gccm_xr import simulate

CHUNK = 1000


def _chunk(block: np.ndarray, block_id: tuple[int, ...]) -> np.ndarray:
    ds = simulate.static(block.shape[1:], seed=block_id)
    land = simulate.field(block.shape[1:], "exp24", seed=(1, *block_id)).values > -0.84
    return np.where(land, ds[["cause", "effect"]].to_dataarray().values, np.nan).astype(np.float32)


def write(path: Path, side: int) -> None:
    """Two linked float32 layers, with a fifth of the cells missing in patches."""
    layers = da.empty((2, side, side), chunks=(2, CHUNK, CHUNK)).map_blocks(_chunk, dtype="f4")
    ds = xr.Dataset({"cause": (("y", "x"), layers[0]), "effect": (("y", "x"), layers[1])})
    ds.to_zarr(path, consolidated=False)


def written(folder: Path, side: int) -> Path:
    path = folder / f"raster-{side}.zarr"
    if not path.exists():
        apart(write, path, side)
    return path


def _response(ds: xr.Dataset) -> None:
    """With both maps computed."""
    ds.gccm.response("cause", "effect", progress=False).mean().compute()


def _network(ds: xr.Dataset) -> None:
    """Of three maps, one of which has other gaps."""
    ds.assign(later=ds.effect + ds.cause.data[::-1]).gccm.network(progress=False)


CALLS = {
    "xmap": lambda ds: ds.gccm.xmap("cause", "effect", progress=False),
    "response": _response,
    "network": _network,
}


def measure(path: Path, workers: int, call: str) -> dict[str, Any]:
    ds = xr.open_zarr(path, consolidated=False)
    options = {"threads_per_worker": 1, "memory_limit": "1.5GB"}
    # With no dashboard address, the scheduler would answer HTTP on every interface.
    options |= {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=workers, **options) as cluster,
        Client(cluster) as client,
    ):

        def moved() -> int:
            return sum(
                client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values()
            )

        def tasks() -> int:
            return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

        def watch() -> None:
            while not finished.wait(0.1):
                for i, process in enumerate(processes):
                    peaks[i] = max(peaks[i], process.memory_info().rss)

        corner = ds.isel(y=slice(1500), x=slice(1500))
        corner.gccm.xmap("cause", "effect", samples=2, pred=500, surrogates=39, progress=False)
        passes = []
        for _ in range(3):
            start = time.perf_counter()
            ds.mean().compute()
            passes.append(time.perf_counter() - start)

        ids = client.run(lambda: psutil.Process().pid)
        processes = [psutil.Process(), *map(psutil.Process, ids.values())]
        peaks, finished, before = [0] * len(processes), threading.Event(), (tasks(), moved())
        threading.Thread(target=watch, daemon=True).start()
        start = time.perf_counter()
        CALLS[call](ds)
        seconds = time.perf_counter() - start
        finished.set()
        if client.run(lambda: psutil.Process().pid) != ids:
            raise RuntimeError("a worker was killed")
        return {
            "Cells": f"{ds.cause.size:.0e}",
            "Workers": workers,
            "Seconds": f"{seconds:.1f}",
            "One pass, s": f"{min(passes):.2f}",
            "Passes": f"{seconds / min(passes):.0f}",
            "Tasks": f"{tasks() - before[0]:,}",
            "MB moved": f"{(moved() - before[1]) / 1e6:,.0f}",
            "Worker peak MB": f"{max(peaks[1:]) / 1e6:,.0f}",
            "Client peak MB": f"{peaks[0] / 1e6:,.0f}",
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", nargs="+", default=["1000:2", "3162:2", "10000:2", "10000:1"])
    parser.add_argument("--call", choices=CALLS, default="xmap")
    args, rows = parser.parse_args(), []
    for run in args.runs:
        side, workers = map(int, run.split(":"))
        rows.append(apart(measure, written(args.folder, side), workers, args.call))
        print(rows[-1], file=sys.stderr)
    print(markdown(rows))


if __name__ == "__main__":
    main()
