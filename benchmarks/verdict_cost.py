"""The CPU seconds that the link test adds to one pair, on the rasters of `benchmarks.scale`.

    python -m benchmarks.verdict_cost FOLDER [--sides 64 1000 10000]

On a large map the call's own time varies by more than the test takes, so the calls with and without
it are compared only in the time outside tasks, and in the kinds of task that the test adds to.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import dask
import xarray as xr
from dask.callbacks import Callback
from dask.utils import key_split

from benchmarks.scale import written
from benchmarks.tables import markdown


def seconds(ds: xr.Dataset, **options: Any) -> tuple[float, dict[str, list[float]]]:
    """CPU time outside tasks, and in each task by its kind."""
    tasks: dict[str, list[float]] = defaultdict(list)

    def start(key: Any, *_: Any) -> None:
        tasks[key_split(key)].append(-time.process_time())

    def stop(key: Any, *_: Any) -> None:
        tasks[key_split(key)][-1] += time.process_time()

    began = time.process_time()
    with dask.config.set(scheduler="sync"), Callback(pretask=start, posttask=stop):
        ds.gccm.xmap(
            "cause", "effect", lib_sizes=[100], samples=1, pred=64, progress=False, **options
        )
    return time.process_time() - began - sum(map(sum, tasks.values())), tasks


def added(ds: xr.Dataset) -> float:
    seconds(ds.isel(y=slice(40), x=slice(40)).fillna(0))  # loads the kernels
    (outside_before, before), (outside, after) = seconds(ds, surrogates=0), seconds(ds)
    grown = [kind for kind in after if len(after[kind]) != len(before[kind])]
    return outside - outside_before + sum(sum(after[kind]) - sum(before[kind]) for kind in grown)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sides", nargs="+", type=int, default=[64, 1000, 10000])
    args, rows = parser.parse_args(), []
    for side in args.sides:
        ds = xr.open_zarr(written(args.folder, side), consolidated=False)
        rows.append({"Map": f"{side} x {side}", "CPU s added": f"{added(ds):.2f}"})
    print(markdown(rows))


if __name__ == "__main__":
    main()
