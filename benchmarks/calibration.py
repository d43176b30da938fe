"""Measure the link test's false links and power, alone and given controls.

    python -m benchmarks.calibration [--data DIR] [--pairs 400] [--seed 0] [--only WORD ...]

Prints the tables of docs/reading-a-result.md and docs/confounders.md. Scenarios on real maps need
the folder of third-party data. A pair counts as linked when its own p_value is at most 0.05, which
is the verdict of a call with that one pair.
"""

import argparse
import itertools
import math
import multiprocessing
import sys
import time
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import dask
import numpy as np
import pandas as pd
import xarray as xr
from threadpoolctl import threadpool_limits

from benchmarks import confounded, linked, real_pairs, unrelated
from benchmarks.tables import markdown
from gccm_xr.data.maps import Inputs, survey
from gccm_xr.inference.link_test import Pair, link_test
from gccm_xr.inference.nominal import nominal_p
from gccm_xr.run import Runner

Generator = np.random.Generator
Row = dict[str, Any]
GROUP = 10  # unrelated maps come ten against ten, and so share the work on each map
SEEDS = 8
_FEWER = {"Direct": 0.15, "side 85": 0.15, "side 60": 0.5}  # rows that are clear, or slow
_WITH_CURVES = 10  # pairs of a row on which the slow partial score is measured too


def p_values(ds: xr.Dataset, pairs: Sequence[Pair], seed: int, graph: Any = None) -> np.ndarray:
    """The test that `xmap` and `partial` run, without their curves; NaN where it abstains."""
    groups, runner = [(a, b, *given) for a, b, given in pairs], Runner()
    inputs = Inputs.of(ds, list(dict.fromkeys(itertools.chain(*groups))), {}, graph)
    maps = runner.run(survey(inputs, dict.fromkeys(groups, 0), "auto"))
    verdicts = runner.run(link_test(maps, pairs, seed=seed, directed=False))
    return np.array([verdicts[case].evidence.p_value for g in groups for case in maps.cases[g]])


def seed_of(rng: Generator) -> int:
    return int(rng.integers(2**31))


def linked_share(p: Iterable[float]) -> Row:
    """Of the pairs that were tested."""
    tested = np.array([each for each in p if np.isfinite(each)])
    return {"Pairs": len(tested), "Linked": 100 * np.mean(tested <= 0.05)}


def converging(ds: xr.Dataset, causes: Any, effects: Any, seed: int, graph: Any) -> float:
    """The share of links that converge with spEDM's settings, on random libraries."""
    n = int(ds.to_dataarray().notnull().all("variable").sum())
    options = {"preset": "spedm", "sampling": "random", "lib_sizes": [10, n], "samples": 5}
    options |= {"pred": 20_000, "surrogates": 0, "bidirectional": False, "progress": False}
    return ds.gccm.xmap(causes, effects, seed=seed, graph=graph, **options).converges.mean().item()


def false_links(scenario: unrelated.Unrelated, pairs: int, rng: Generator) -> Row:
    group = GROUP // 2 if scenario.shared else GROUP  # so that more shared features are drawn
    firsts, seconds = ([f"{side}{i}" for i in range(group)] for side in "ab")
    makers = dict.fromkeys(firsts, scenario.first) | dict.fromkeys(seconds, scenario.second)
    asked, p = [(a, b, ()) for a in firsts for b in seconds], []
    for _ in range(math.ceil(pairs / group**2)):
        ds = xr.Dataset({name: make(rng) for name, make in makers.items()})
        if scenario.shared:
            feature = scenario.shared(rng)
            ds = xr.Dataset({name: ds[name] + feature(rng) for name in makers})
        ds = ds.where(ds.to_dataarray().notnull().all("variable"))
        p += list(p_values(ds, asked, seed_of(rng), scenario.graph))
    published = converging(ds, firsts, seconds[:4], seed_of(rng), scenario.graph)
    return linked_share(p) | {"Published": 100 * published}


def false_links_to_strangers(calls: Sequence[Callable], pairs: int, rng: Generator) -> Row:
    p: list[float] = []
    for make in calls:
        ds, own, strangers = make(rng)
        p += list(p_values(ds, [(a, b, ()) for a in own for b in strangers], seed_of(rng)))
    return linked_share(p)


def of_draws(draws: Sequence[xr.Dataset], rng: Generator) -> Row:
    """The share in which cause and effect are linked, given all other variables."""
    p: list[float] = []
    for names in dict.fromkeys(tuple(ds) for ds in draws):
        given = [name for name in names if name not in ("cause", "effect")]
        alike = [ds for ds in draws if tuple(ds) == names]
        for start in range(0, len(alike), 50):  # as slices, which share their geometry
            slices = xr.concat(alike[start : start + 50], "draw")
            p += list(p_values(slices, [("cause", "effect", given)], seed_of(rng)))
    return linked_share(p)


def power(make: Callable[..., xr.Dataset], pairs: int, rng: Generator) -> Row:
    return of_draws([make(rng)[["cause", "effect"]] for _ in range(pairs)], rng)


def direct_links(make: Callable[..., xr.Dataset], pairs: int, rng: Generator) -> Row:
    draws, nominal = [make(rng) for _ in range(pairs)], []
    for ds in draws[:_WITH_CURVES]:
        n, given = int(ds.cause.count()), list(ds.drop_vars(["cause", "effect"]))
        options = {"lib_sizes": [n], "surrogates": 0, "bidirectional": False, "progress": False}
        rho = ds.gccm.partial("cause", "effect", given=given, **options).rho_partial_full.values
        nominal.append(nominal_p(rho, n - len(given)).item() < 0.05)
    return of_draws(draws, rng) | {"Nominal p": 100 * np.mean(nominal)}


def known_links(data: Path, pairs: int, rng: Generator) -> Row:
    found = []
    for file, rows in real_pairs.listed(data).groupby("file"):
        ds = unrelated.opened(data / "pairs" / str(file))
        asked = [(a, b, ()) for a, b in zip(rows.cause, rows.effect, strict=True)]
        by_seed = np.array([p_values(ds, asked, seed_of(rng)) for _ in range(SEEDS)]) <= 0.05
        found.append(rows.assign(linked=by_seed[0], steady=(by_seed == by_seed[0]).all(axis=0)))
    table = pd.concat(found)
    firm, weak = (table.linked[table.link == kind] for kind in ("firm", "weak"))
    print(table[~table.linked & (table.link == "firm")].iloc[:, :3], file=sys.stderr)
    counts = {"Firm": firm, "Weak": weak, f"The same for {SEEDS} seeds": table.steady}
    return {name: f"{some.sum()} of {len(some)}" for name, some in counts.items()}


def rows_to_measure(data: Path | None, pairs: int) -> Iterator[tuple[str, str, Callable]]:
    """The table, the name and the measurement of each row."""
    real = unrelated.real_scenarios(data) if data else ()
    for heading, scenarios, measure in [
        ("Known links", [("Real pairs", data)] if data else [], known_links),
        ("False links", [*unrelated.simulated_scenarios(), *real], false_links),
        (
            "Strangers",
            real_pairs.stranger_scenarios(data) if data else [],
            false_links_to_strangers,
        ),
        ("Shared features", unrelated.shared_scenarios(), false_links),
        ("Small maps", unrelated.small_scenarios(), false_links),
        ("Power", linked.linked_scenarios(data), power),
    ]:
        for name, scenario in scenarios:
            yield heading, name, partial(measure, scenario, pairs)
    for name, make in confounded.scenarios():
        share = next((part for word, part in _FEWER.items() if word in name), 1)
        yield "Controls", name, partial(direct_links, make, round(share * pairs))


def measured(args: argparse.Namespace, name: str) -> Row:
    measure = next(m for _, each, m in rows_to_measure(args.data, args.pairs) if each == name)
    start, rng = time.time(), np.random.default_rng([args.seed, zlib.crc32(name.encode())])
    warnings.filterwarnings("ignore", "taken as planar")  # the real point files have no CRS
    # Rows run side by side, each on one thread.
    with dask.config.set(scheduler="sync"), threadpool_limits(1):
        row = measure(rng)
    print(name, row, f"{time.time() - start:.0f} s", file=sys.stderr)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of third-party data")
    parser.add_argument("--pairs", type=int, default=400, help="in a row of false links")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", default=[""], help="rows with any of these words")
    args = parser.parse_args()
    every = [(heading, name) for heading, name, _ in rows_to_measure(args.data, args.pairs)]
    chosen = [row for row in every if any(word in " ".join(row) for word in args.only)]
    with multiprocessing.get_context("spawn").Pool() as pool:
        rows = pool.map(partial(measured, args), [name for _, name in chosen], 1)
    for heading in dict.fromkeys(heading for heading, _ in chosen):
        own = {name: row for (at, name), row in zip(chosen, rows, strict=True) if at == heading}
        frame = pd.DataFrame.from_dict(own, orient="index")
        if heading == "False links":
            frame.loc["Pooled"] = frame.mean()
            frame["Pairs"] = [*frame.Pairs[:-1].astype(int), int(frame.Pairs[:-1].sum())]
        records = frame.round(1).reset_index(names="Scenario").to_dict("records")
        print(f"\n{heading}\n\n{markdown(records)}")


if __name__ == "__main__":
    main()
