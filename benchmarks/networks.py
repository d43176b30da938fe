"""Measure how well `network` finds direct links and their arrows, beside PC and DirectLiNGAM.

    python -m benchmarks.networks [--data DIR] [--systems 48] [--seed 0]

Prints the tables of docs/network.md. The peers are causal-learn's, of the extra `notebooks`.
"""

import argparse
import itertools
import multiprocessing
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import dask
import numpy as np
import pandas as pd
import xarray as xr
from threadpoolctl import threadpool_limits

from benchmarks import slopes, unrelated
from benchmarks.tables import markdown
from gccm_xr.simulate.fields import RandomMaps, mix, standardize

Arrows = set[tuple[str, str]]  # an edge without an arrow is listed both ways
CURVES = [
    np.tanh,
    lambda x: np.exp(0.7 * x),
    np.square,
    lambda x: np.sin(1.5 * x),
    lambda x: np.maximum(x, 0),
]
SETTINGS = {
    "Rasters": ("Raster", False),
    "Rasters, one driver hidden": ("Raster", True),
    "1,000 points": ("1,000 points", False),
}


def system(rng: np.random.Generator, count: int) -> tuple[dict[str, np.ndarray], Arrows]:
    """About 1.3 links a map, of which half are curved. The names say nothing of the order."""
    draw, maps, arrows = RandomMaps((slopes.SIDE, slopes.SIDE), rng).draw, {}, set()
    for name in map(str, rng.permutation(list("abcdefghij"[:count]))):
        own = draw(str(rng.choice(["exp2", "exp4", "exp8", "exp16", "pow3"])))
        parts = []
        for cause in [cause for cause in maps if rng.random() < 2.6 / (count - 1)][:3]:
            curve = CURVES[rng.integers(len(CURVES))] if rng.random() < 0.5 else np.positive
            weight = rng.uniform(0.5, 1) * rng.choice([-1, 1])
            parts.append(weight * standardize(curve(maps[cause].clip(-4, 4))))
            arrows.add((cause, name))
        maps[name] = mix(standardize(sum(parts)), own, rng.uniform(0.3, 0.7)) if parts else own
    return maps, arrows


def ours(ds: xr.Dataset) -> Arrows:
    result = ds.gccm.network(progress=False)
    open_ = result.direct & (
        (result.direction == result.link) | (result.direction == "undetermined")
    )
    return set(zip(result.cause.values[open_], result.effect.values[open_], strict=True))


def _columns(ds: xr.Dataset) -> tuple[list, np.ndarray]:
    names = sorted(ds)
    return names, np.column_stack([ds[name].values.ravel() for name in names])


def pc(ds: xr.Dataset) -> Arrows:
    from causallearn.search.ConstraintBased.PC import pc

    names, values = _columns(ds)
    ends = pc(values, show_progress=False).G.graph
    return {
        (names[a], names[b]) for a, b in np.argwhere((ends == -1) | (ends == 1) & (ends.T == 1))
    }


def lingam(ds: xr.Dataset) -> Arrows:
    from causallearn.search.FCMBased.lingam import DirectLiNGAM

    names, values = _columns(ds)
    return {
        (names[a], names[b]) for b, a in np.argwhere(DirectLiNGAM().fit(values).adjacency_matrix_)
    }


METHODS = {"`network`": ours, "PC": pc, "DirectLiNGAM": lingam}


def scored(found: Arrows, true: Arrows, confounded: set[frozenset]) -> dict[str, int]:
    edges, true_edges = ({*map(frozenset, arrows)} for arrows in (found, true))
    drawn = {arrow for arrow in found if arrow[::-1] not in found}
    return {
        "true": len(true),
        "edges": len(edges),
        "found": len(edges & true_edges),
        "right": len(drawn & true),
        "reversed": len({arrow[::-1] for arrow in drawn} & true),
        "confounded": len(confounded),
        "joined": len(confounded & edges),
        "arrowed": len(confounded & {*map(frozenset, drawn)}),
    }


def measured(seed: int, job: tuple[str, int]) -> list[dict[str, Any]]:
    setting, number = job
    (layout, hidden), rng = SETTINGS[setting], np.random.default_rng([seed, number])
    maps, true = system(rng, 5 + number % 6)
    confounded = set()
    if hidden:
        driver = max(maps, key=lambda name: sum(cause == name for cause, _ in true))
        before, after = [a for a, b in true if b == driver], [b for a, b in true if a == driver]
        true = {a for a in true if driver not in a} | set(itertools.product(before, after))
        confounded = {*map(frozenset, itertools.combinations(after, 2))} - {*map(frozenset, true)}
        del maps[driver]
    ds = slopes.LAYOUTS[layout](rng)(maps)
    with dask.config.set(scheduler="sync"), threadpool_limits(1):
        return [
            {"setting": setting, "method": name} | scored(method(ds), true, confounded)
            for name, method in METHODS.items()
        ]


def triples(data: Path) -> list[dict[str, str]]:
    warnings.filterwarnings("ignore", "taken as planar")
    rows = []
    for row in pd.read_csv(data / "pairs" / "triples.csv").itertuples():
        found = ours(unrelated.opened(data / "pairs" / row.file)[[row.a, row.b, row.c]])
        words = {
            f"{a} → {b}" if (b, a) not in found else " \N{EM DASH} ".join(sorted([a, b]))
            for a, b in found
        }
        known = f"{row.a} → {row.b}" + (" → " if row.structure == "chain" else " and ") + row.c
        rows.append({"File": row.file, "Known": known, "Found": "; ".join(sorted(words)) or "none"})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of third-party data")
    parser.add_argument("--systems", type=int, default=48)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    jobs = [
        (setting, number)
        for setting in SETTINGS
        for number in range(args.systems // (1 if setting == "Rasters" else 2))
    ]
    with multiprocessing.Pool() as pool:
        table = pd.DataFrame(itertools.chain(*pool.map(partial(measured, args.seed), jobs, 1)))
    rows = []
    for (setting, method), n in table.groupby(["setting", "method"], sort=False).sum().iterrows():
        shares = {
            "Found": n.found / n.true,
            "False": 1 - n.found / n.edges,
            "Right arrow": n.right / n.true,
            "Reversed": n.reversed / n.true,
        }
        rows.append(
            {"Maps": f"{setting} ({n.true} links)", "Method": method}
            | {name: f"{100 * share:.1f}" for name, share in shares.items()}
        )
        if n.confounded:
            print(
                f"{method}: of {n.confounded} pairs with only a hidden driver, "
                f"{n.joined} are joined and {n.arrowed} given an arrow."
            )
    print(markdown(rows))
    if args.data:
        print(markdown(triples(args.data)))


if __name__ == "__main__":
    main()
