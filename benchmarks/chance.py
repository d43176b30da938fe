"""Measure how often `cardinality`, `patterns` and `multiview` give p <= 0.05.

    python -m benchmarks.chance [--pairs 40] [--seed 0]

Prints the table of docs/other-methods.md.
"""

import argparse
import multiprocessing
import zlib
from functools import partial

import dask
import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from benchmarks import slopes
from benchmarks.tables import markdown
from gccm_xr.simulate.fields import RandomMaps

KINDS = ["exp2", "exp8", "exp24", "gau3", "gau6", "pow3", "aniso8", "logn", "hetero", "trend"]
ANALYSES = ["cardinality", "patterns", "multiview"]
SURROGATES = 39  # few, for speed; p then has steps of 0.025
OTHERS = {
    "84% zeros": ("zero", "Raster", 0),
    "Counts": ("counts", "Raster", 0),
    "Both smooth in the west and rough in the east": ("mixed", "Raster", 0),
    "exp8, on 1,000 points": ("exp8", "1,000 points", 0),
    "exp8, on 600 polygons": ("exp8", "600 polygons", 0),
    "Linked: exp8, with r = 0.45": ("exp8", "Raster", 0.5),
}


def found(ds: xr.Dataset) -> list[bool]:
    calls = (getattr(ds.gccm, analysis) for analysis in ANALYSES)
    return [
        call("a", "b", surrogates=SURROGATES, progress=False).p_value.min() <= 0.05
        for call in calls
    ]


def measured(args: argparse.Namespace, name: str) -> np.ndarray:
    kind, layout, link = OTHERS.get(name, (name, "Raster", 0))
    rng, outcomes = np.random.default_rng([args.seed, zlib.crc32(name.encode())]), []
    draw = RandomMaps((slopes.SIDE, slopes.SIDE), rng).draw
    with dask.config.set(scheduler="sync"), threadpool_limits(1):
        for _ in range(args.pairs):
            a = draw(kind)
            outcomes.append(
                found(slopes.LAYOUTS[layout](rng)({"a": a, "b": link * a + draw(kind)}))
            )
    return 100 * np.mean(outcomes, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    args, names = parser.parse_args(), [*KINDS, *OTHERS]
    with multiprocessing.Pool() as pool:
        rates = dict(zip(names, pool.map(partial(measured, args), names, 1), strict=True))
    by_kind = np.array([rates.pop(kind) for kind in KINDS])
    rates = {
        "Ten kinds of field, pooled": by_kind.mean(axis=0),
        "The worst of them": by_kind.max(axis=0),
    } | rates
    print(*zip(KINDS, by_kind.tolist(), strict=True), sep="\n")
    print(
        markdown(
            [
                {"Maps": name}
                | {f"`{a}`": f"{rate:.1f}" for a, rate in zip(ANALYSES, row, strict=True)}
                for name, row in rates.items()
            ]
        )
    )


if __name__ == "__main__":
    main()
