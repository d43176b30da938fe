"""Measure how often `direction` is right, beside the published rule and RECI on the same pairs.

    python -m benchmarks.direction [--data DIR] [--pairs 100] [--seed 0]

Prints the tables of docs/direction.md.
"""

import argparse
import multiprocessing
import warnings
import zlib
from functools import partial
from pathlib import Path
from typing import Any

import dask
import numpy as np
import pandas as pd
import xarray as xr
from threadpoolctl import threadpool_limits

from benchmarks import confounded, mechanisms, real_pairs, unrelated
from benchmarks.tables import markdown

FAMILIES = {
    "Kept out of training": mechanisms.KEPT_OUT,
    "Like some in training": mechanisms.FAMILIAR,
    "Without a direction": mechanisms.UNDIRECTED,
}
CONTROLLED = {
    "A common driver": partial(confounded.driven, direct=True),
    "A mediator": partial(confounded.chain, links=["tanh"], direct=True),
}
RULES = ["`direction`", "`leads`", "Published", "RECI"]


def reci(cause: np.ndarray, effect: np.ndarray) -> float:
    """Blöbaum and others (2018): on a range of 0 to 1, a cubic fits the true direction better."""
    both = np.isfinite(cause + effect)
    x, y = ((v[both] - v[both].min()) / np.ptp(v[both]) for v in (cause, effect))
    forward, reverse = (np.var(b - np.polyval(np.polyfit(a, b, 3), a)) for a, b in [(x, y), (y, x)])
    return np.sign(reverse - forward)


def judged(ds: xr.Dataset, cause: str, effect: str) -> dict[str, Any]:
    """Each rule gives 1 if it is right, -1 if wrong, and 0 if silent."""
    ends = {
        "lib_sizes": [10, int((ds[cause] + ds[effect]).count())],
        "samples": 5,
        "progress": False,
    }
    ours = ds.gccm.xmap(cause, effect, **ends)
    theirs = ds.gccm.xmap(cause, effect, preset="spedm", sampling="random", surrogates=0, **ends)
    converging = theirs.rho_full.where(theirs.converges, -2).values
    named, support = (ours.direction == ours.link).values * 1, ours.direction_support.values
    signs = [
        named[0] - named[1],
        1 * ours.leads.values[0] - ours.leads.values[1],
        np.sign(converging[0] - converging[1]),
        reci(ds[cause].values * 1.0, ds[effect].values * 1.0),
    ]
    about = {"verdict": ours.verdict.values[0], "forward": support[0], "reverse": support[1]}
    return dict(zip(RULES, signs, strict=True)) | about


def given_a_control(name: str, rng: np.random.Generator) -> dict[str, Any]:
    ds = CONTROLLED[name](rng)
    cheap = {"lib_sizes": [20], "samples": 1, "pred": 20, "progress": False}
    result = ds.gccm.partial("cause", "effect", given="control", **cheap)
    forward, reverse = 1 * (result.direction == result.link).values
    return {RULES[0]: forward - reverse}


def measured(args: argparse.Namespace, row: tuple[str, Any]) -> pd.DataFrame:
    group, name = row
    rng = np.random.default_rng([args.seed, zlib.crc32(str(name).encode())])
    warnings.filterwarnings("ignore", "taken as planar")  # the real point files have no CRS
    with dask.config.set(scheduler="sync"), threadpool_limits(1):
        if group == "Real":
            file, cause, effect = name
            found = [judged(unrelated.opened(args.data / "pairs" / file), cause, effect)]
        elif group == "Given a control":
            found = [given_a_control(name, rng) for _ in range(args.pairs)]
        else:
            found = []
            for _ in range(args.pairs):
                pair = zip("ab", FAMILIES[group][name](rng), strict=True)
                found.append(judged(xr.Dataset({n: (("y", "x"), v) for n, v in pair}), "a", "b"))
    return pd.DataFrame(found).assign(group=group, name=str(name))


def rates(name: str, pairs: pd.DataFrame) -> dict[str, Any]:
    rules = pairs[RULES].dropna(axis=1)
    shares = {rule: [100 * np.mean(pairs[rule] == sign) for sign in (1, -1)] for rule in rules}
    return {"Pairs": f"{name} ({len(pairs)})"} | {
        rule: f"{right:.0f} / {wrong:.0f}" for rule, (right, wrong) in shares.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of third-party data")
    parser.add_argument("--pairs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rows: list = [(group, name) for group, families in FAMILIES.items() for name in families]
    rows += [("Given a control", name) for name in CONTROLLED]
    if args.data:
        listed = real_pairs.listed(args.data)[["file", "cause", "effect"]]
        rows += [("Real", tuple(pair)) for pair in listed.values]
    with multiprocessing.Pool() as pool:
        table = pd.concat(pool.map(partial(measured, args), rows, 1))

    real, simulated = table[table.group == "Real"], table[table.group != "Real"]
    for group, pairs in simulated.groupby("group", sort=False):
        by_family = [rates(str(name), some) for name, some in pairs.groupby("name", sort=False)]
        print(f"\n{group}\n\n{markdown([*by_family, rates('Pooled', pairs)])}")
    near = simulated[simulated[["forward", "reverse"]].max(axis=1).between(0.85, 0.95)]
    right = (near.forward > near.reverse) & (near.group != "Without a direction")
    print(f"Of {len(near)} pairs with a support of 0.85 to 0.95, {right.mean():.1%} are right.")
    if args.data:
        tested = real[real.verdict != "not tested"]
        forced = tested.assign(**{RULES[0]: np.sign(tested.forward - tested.reverse)})
        linked = real[real.verdict == "linked"]
        print(markdown([rates("Linked", linked), rates("Tested, and forced to choose", forced)]))
        print("Wrong:", *linked.name[linked[RULES[0]] < 0], sep="\n")


if __name__ == "__main__":
    main()
