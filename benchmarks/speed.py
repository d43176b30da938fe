"""Time the accessor beside its peers, and print the table of docs/benchmarks.md.

    python -m benchmarks.speed [--data DIR] [--only WORD ...] [--no-peers] [--thin N]

Each call runs in a process of its own, on Dask's threads, after calls on a tiny map have
loaded the kernels. spEDM is timed if Rscript on the PATH can load it.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from dask.callbacks import Callback

from benchmarks.peers import PEERS
from benchmarks.tables import markdown
from benchmarks.workloads import workloads
from gccm_xr import simulate


def measure(data: Path | None, number: int) -> dict[str, float]:
    """The median of three calls, or one if it is long."""
    work = workloads(data)[number]
    ds, runs, tasks = work.load(), [], []
    for options in {}, {"algorithm": "smap"}, {"stack": True}, {"preset": "spedm"}:
        simulate.static((20, 20)).gccm.xmap("cause", "effect", progress=False, **options)
    while len(runs) < 3 and sum(wall for wall, _ in runs) < 4:
        tasks.clear()
        wall, cpu = time.perf_counter(), time.process_time()
        with Callback(pretask=lambda *_: tasks.append(None)):
            work.call(ds)
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    wall, cpu = sorted(runs)[(len(runs) - 1) // 2]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {"wall": wall, "cpu": cpu, "peak": peak, "tasks": len(tasks)}


def apart(function: Any, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def time_peer(data: Path | None, number: int, peer: str, thinning: int) -> Any:
    work = workloads(data)[number]
    return PEERS[peer](work, work.load(), thinning)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of third-party data")
    parser.add_argument("--only", nargs="+", default=[""], help="calls with any of these words")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument(
        "--thin", type=int, default=1, help="extrapolate spEDM's vignettes from 1/N of their units"
    )
    args, rows = parser.parse_args(), []
    for number, work in enumerate(workloads(args.data)):
        if not any(word in work.name for word in args.only):
            continue
        ours = apart(measure, args.data, number)
        wanted = () if args.no_peers else work.peers
        peers = [apart(time_peer, args.data, number, peer, args.thin) for peer in wanted]
        beside = [
            f"{who}: {s:,.1f} s, **{s / ours['cpu']:,.1f}x**" for s, who in filter(None, peers)
        ]
        row = {
            "Call": work.name,
            "Wall s": f"{ours['wall']:.2f}",
            "CPU s": f"{ours['cpu']:.2f}",
            "Peak MB": f"{ours['peak']:.0f}",
            "Tasks": ours["tasks"],
            "Peer's CPU time, and its ratio to ours": "; ".join(beside),
        }
        print(*row.values(), sep=" | ", file=sys.stderr)
        rows.append(row)
    print(markdown(rows))


if __name__ == "__main__":
    main()
