"""Measure the link test's false links and power, and how often `leads` names the true direction.

    python -m benchmarks.calibration [--data DIR] [--pairs 300] [--seed 0] [--only WORD] [--small]

Prints the tables of docs/reading-a-result.md and docs/confounders.md. Scenarios on real maps need
the folder of third-party data. A pair counts as linked when its own p_value is at most 0.05, which
is the verdict of a call with that one pair.
"""

import argparse
import itertools
import math
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rioxarray  # noqa: F401
import xarray as xr
from rasterio import Affine
from rasterio.enums import Resampling
from scipy.spatial import KDTree

import gccm_xr
from benchmarks import confounded
from benchmarks.tables import markdown
from gccm_xr import simulate
from gccm_xr.data.geometry import default_graph, read_layout
from gccm_xr.data.neighbour_lists import read_graph
from gccm_xr.inference import link_test
from gccm_xr.inference.nominal import nominal_p

Maker = Callable[[np.random.Generator], xr.DataArray]
GROUP = 5  # unrelated maps come five against five, and so share their surrogates
SIDE = (64, 64)


@dataclass(frozen=True)
class Unrelated:
    first: Maker
    second: Maker
    graph: Any = None


def field(kind: str, shape: tuple[int, ...] = SIDE) -> Maker:
    return lambda rng: simulate.field(shape, kind, seed=rng)


def any_field(shape: tuple[int, ...]) -> Maker:
    kinds = ["exp2", "exp8", "exp24", "gau6", "pow3"]
    return lambda rng: simulate.field(shape, str(rng.choice(kinds)), seed=rng)


def like(layer: xr.DataArray, maker: Maker) -> Maker:
    """Simulated values on a real layer's valid cells."""
    return lambda rng: layer.copy(data=np.where(layer.notnull(), maker(rng), np.nan))


def stripes(rng: np.random.Generator) -> xr.DataArray:
    """A function of latitude alone."""
    layer = field("gau3")(rng)
    return layer.copy(data=np.broadcast_to(layer.values[:, :1], SIDE))


def simulated_scenarios() -> Iterator[tuple[str, Unrelated]]:
    alike = {
        "White noise": "white",
        "Exponential, length 2": "exp2",
        "Exponential, length 8": "exp8",
        "Exponential, length 24": "exp24",
        "Gaussian kernel, length 6": "gau6",
        "Power law, k^-3": "pow3",
        "Power law, k^-4": "pow4",
        "Lognormal": "logn",
        "Zero-inflated (84% tied)": "zero",
        "Counts": "counts",
        "A few tied levels": "classes",
        "Anisotropic": "aniso16",
        "Patchy": "patch",
        "Shared trend": "trend",
        "Shared variance gradient": "hetero",
        "Shared smoothness gradient": "mixed",
    }
    for name, kind in alike.items():
        yield name, Unrelated(field(kind), field(kind))
    yield "Unequal smoothness, 2 and 24", Unrelated(field("exp2"), field("exp24"))
    yield "Unequal smoothness, white and Gaussian", Unrelated(field("white"), field("gau6"))
    yield "Stripes, against any field", Unrelated(stripes, any_field(SIDE))
    scattered = on_points(2000, "exp8", np.random.default_rng(0))
    yield "2,000 points, in part with equal values", Unrelated(scattered, scattered)
    repeated = on_points(300, "exp8", np.random.default_rng(0), repeats=4)
    yield "300 sites, each sampled four times", Unrelated(repeated, repeated)
    regions = on_regions(150, np.random.default_rng(0))
    yield "Constant on the same 150 regions", Unrelated(regions, regions)
    for name, how, sides in [
        ("Those regions, resampled bilinearly to 96 x 96", Resampling.bilinear, (120, 120)),
        ("Those regions, brought to 96 x 96 from two grids", Resampling.nearest, (75, 60)),
    ]:
        drawn = (on_regions(150, np.random.default_rng(0), side) for side in sides)
        yield name, Unrelated(*(resampled(maker, how, 96) for maker in drawn))
    yield "Enlarged from 12 x 12 and 24 x 24 grids", Unrelated(enlarged(12, 96), enlarged(24, 96))
    for side in 128, 1024:
        yield f"{side} x {side}", Unrelated(any_field((side, side)), any_field((side, side)))


def on_points(n: int, kind: str, rng: np.random.Generator, repeats: int = 1) -> Maker:
    """A field, seen at the same scattered points each time."""
    xy = np.repeat(rng.random((2, n)) * 32, repeats, axis=1)
    column, row = xy.astype(int)
    if repeats > 1:
        xy += rng.random(xy.shape) * rng.choice([0.01, 0.4], xy.shape)
    coords = {"x": ("unit", xy[0]), "y": ("unit", xy[1])}
    return lambda rng: xr.DataArray(field(kind, (32, 32))(rng).values[row, column], coords, "unit")


def on_regions(n: int, rng: np.random.Generator, side: int = SIDE[0]) -> Maker:
    """A field's value at each of some points, painted on the cells that are nearest to it."""
    seats = rng.random((n, 2)) * SIDE
    cells = (np.indices((side, side)).T + 0.5) * SIDE / side - 0.5
    row, column = seats[KDTree(seats).query(cells)[1]].astype(int).T
    return lambda rng: xr.DataArray(any_field(SIDE)(rng).values[row, column], dims=("y", "x"))


def resampled(maker: Maker, how: Resampling, side: int = SIDE[0]) -> Maker:
    """A square map, brought by GDAL to another number of cells."""

    def resample(rng: np.random.Generator) -> xr.DataArray:
        layer = maker(rng).rio.write_crs(32650).rio.write_transform(Affine.scale(30, -30))
        return xr.DataArray(
            layer.rio.reproject(32650, shape=(side, side), resampling=how).values, dims=("y", "x")
        )

    return resample


def enlarged(coarse: int, side: int) -> Maker:
    cells = np.ix_(*[np.arange(side) * coarse // side] * 2)
    maker = any_field((coarse, coarse))
    return lambda rng: xr.DataArray(maker(rng).values[cells], dims=("y", "x"))


def small_maps(size: int, points: bool, pairs: int, seed: int) -> dict[str, Any]:
    """False links by kind of field, with the guard against small maps lifted."""
    link_test.FEWEST_UNITS, link_test.LEAST_KEPT = 0, 0
    rng, rates = np.random.default_rng([seed, size]), []
    for kind in "white", "exp2", "exp8", "gau3", "pow3", "logn", "counts", "patch", "mixed":
        maker = on_points(size, kind, rng) if points else field(kind, (size, size))
        rates.append(false_links(Unrelated(maker, maker), pairs, rng)["Link test"])
    return {"Pooled": np.mean(rates), "Worst kind": max(rates)}


@cache
def opened(path: Path) -> xr.Dataset:
    return gccm_xr.open_dataset(path).load()


def one_of(ds: xr.Dataset, names: list[str]) -> Maker:
    """Each real layer in turn."""
    turns = itertools.cycle(names)
    return lambda rng: ds[next(turns)]


def crops(ds: xr.Dataset, names: list[str]) -> Maker:
    """A mostly valid part of a real layer, turned and flipped at random."""

    def crop(rng: np.random.Generator) -> xr.DataArray:
        while True:
            layer = ds[rng.choice(names)].values
            top, left = rng.integers(np.subtract(layer.shape, SIDE))
            part = layer[top : top + SIDE[0], left : left + SIDE[1]]
            if np.isfinite(part).mean() > 0.8 and np.nanstd(part) > 0:
                turned = np.rot90(part, rng.integers(4))[:: rng.choice([1, -1])]
                return xr.DataArray(turned, dims=("y", "x"))

    return crop


def real_scenarios(data: Path) -> Iterator[tuple[str, Unrelated]]:
    npp, soil, counties = (opened(data / n) for n in ("npp_30km.tif", "heavymetal.tif", "popd.csv"))
    drivers, metals = ["npp", "pre", "tem", "elev", "hfp"], ["cu", "cd", "mg", "ntl", "industry"]
    fine = opened(data / "npp.tif")
    yield "Unrelated real crops", Unrelated(crops(fine, drivers), crops(soil, metals))
    farmland = like(npp.npp, any_field(npp.npp.shape))
    yield "Farmland mask", Unrelated(farmland, farmland)
    yield "Layers of npp_30km.tif", Unrelated(one_of(npp, drivers), farmland)
    on_soil = like(soil.cu, any_field(soil.cu.shape))
    yield "Layers of heavymetal.tif", Unrelated(one_of(soil, metals), on_soil)

    columns = one_of(counties, ["popd", "elev", "tem", "pre", "slope"])
    layout = read_layout(counties, "unit")
    assert layout is not None
    contiguity = read_graph(data / "popd_nb.gal", counties.get_index("unit"))
    for name, graph in ("contiguity", contiguity), ("nearest points", default_graph(layout)):
        spread = partial(on_counties, counties.popd, graph, layout.xy)
        yield f"County graph, {name}", Unrelated(spread, spread, graph)
        yield f"Layers of popd.csv, {name}", Unrelated(columns, spread, graph)


def on_counties(
    layer: xr.DataArray, graph: Any, xy: np.ndarray, rng: np.random.Generator
) -> xr.DataArray:
    """Half the time a field over the graph, and half the time one over the map."""
    if rng.random() < 0.5:
        return layer.copy(data=simulate.autoregression(graph, seed=rng))
    column, row = ((xy - xy.min(axis=0)) / np.ptp(xy, axis=0).max() * 255).astype(int).T
    return layer.copy(data=any_field((256, 256))(rng).values[row, column])


def static(link: str | list[str], rng: np.random.Generator, noisy: bool = False) -> xr.Dataset:
    kinds = ["exp2", "exp4", "exp8"]
    return simulate.static(
        link=str(rng.choice(np.atleast_1d(link))),
        cause=str(rng.choice(kinds)),
        noise=str(rng.choice(kinds)),
        share=rng.uniform(0.2, 0.9),
        cause_noise=rng.uniform(0.3, 1) * noisy,
        seed=rng,
    )


def planted(layer: xr.DataArray, rng: np.random.Generator) -> xr.Dataset:
    """A real, very smooth cause, and an effect that adds smooth noise to it."""
    noise = simulate.field(layer.shape, str(rng.choice(["exp24", "pow3"])), seed=rng).values
    return xr.Dataset(
        {"cause": layer, "effect": rng.uniform(0.5, 1.5) * layer / layer.std() + noise}
    )


def linked_scenarios(data: Path | None) -> Iterator[tuple[str, Callable[..., xr.Dataset]]]:
    yield "Monotone", partial(static, "tanh")
    yield "Spillover", partial(static, "spill")
    yield "Non-monotone", partial(static, ["square", "sine"])
    yield "Noisy cause", partial(static, "tanh", noisy=True)
    yield (
        "Logistic lattice",
        lambda rng: simulate.logistic_lattice(
            coupling=rng.uniform(0.1, 0.4), dispersal=tuple(rng.uniform(0.1, 0.7, 2)), seed=rng
        ),
    )
    yield (
        "Reaction-diffusion",
        lambda rng: simulate.reaction_diffusion(
            coupling=rng.uniform(0.1, 0.4),
            diffusion=tuple(0.07 * (3 / 0.07) ** rng.random(2)),
            seed=rng,
        ),
    )
    yield (
        "Common driver (no direct link)",
        lambda rng: simulate.common_driver(seed=rng).rename(a="cause", b="effect"),
    )
    if data:
        yield "Planted on real precipitation", partial(planted, opened(data / "npp_30km.tif").pre)


def cross_map(ds: xr.Dataset, causes: Any, effects: Any, rng: np.random.Generator, **options: Any):
    """The default call, with its curve cut to the two ends that `converges` reads."""
    n = int(ds.to_dataarray().notnull().all("variable").sum())
    ends = {"lib_sizes": [10, n], "samples": 5, "progress": False}
    return ds.gccm.xmap(causes, effects, seed=int(rng.integers(2**31)), **ends | options)


def published(ds: xr.Dataset, causes: Any, effects: Any, rng: np.random.Generator, **options: Any):
    """spEDM's settings, on random libraries. The reading is `converges`, then the larger rho."""
    plain = {"preset": "spedm", "sampling": "random", "pred": 20_000, "surrogates": 0}
    return cross_map(ds, causes, effects, rng, **plain | options)


def false_links(scenario: Unrelated, pairs: int, rng: np.random.Generator) -> dict[str, float]:
    ours: list[bool] = []
    theirs: list[bool] = []
    firsts, seconds = ([f"{side}{i}" for i in range(GROUP)] for side in "ab")
    for _ in range(math.ceil(pairs / GROUP**2)):
        makers = dict.fromkeys(firsts, scenario.first) | dict.fromkeys(seconds, scenario.second)
        ds = xr.Dataset({name: make(rng) for name, make in makers.items()})
        ds = ds.where(ds.to_dataarray().notnull().all("variable"))
        shared = {"graph": scenario.graph, "bidirectional": False}
        # The test ignores the curves' settings, so these are as cheap as can be.
        result = cross_map(ds, firsts, seconds, rng, surrogates=199, pred=100, **shared)
        assert result.p_value.notnull().all(), result.reason.values
        ours += list(result.p_value.values <= 0.05)
        theirs += list(published(ds, firsts, seconds, rng, **shared).converges.values)
    return {
        "Pairs": len(ours),
        "Published": 100 * np.mean(theirs),
        "Link test": 100 * np.mean(ours),
    }


def outcome(forward: bool, reverse: bool) -> str:
    return "right" if forward else "wrong" if reverse else "silent"


def power(make: Callable[..., xr.Dataset], pairs: int, rng: np.random.Generator) -> dict[str, Any]:
    linked, ours, theirs = [], [], []
    for _ in range(pairs):
        ds = make(rng)
        result = cross_map(ds, "cause", "effect", rng)
        linked.append(result.verdict.values[0] == "linked")
        ours.append(outcome(*result.leads.values))
        old = published(ds, "cause", "effect", rng)
        converging = old.rho_full.where(old.converges, -np.inf).values
        theirs.append(outcome(converging[0] > converging[1], converging[1] > converging[0]))

    def shares(outcomes: list[str]) -> str:
        return " / ".join(
            f"{100 * outcomes.count(w) / pairs:.0f}" for w in ("right", "wrong", "silent")
        )

    return {
        "Pairs": pairs,
        "Linked": 100 * np.mean(linked),
        "`leads`": shares(ours),
        "Published direction": shares(theirs),
    }


def direct_links(make: Callable[..., xr.Dataset], pairs: int, rng: np.random.Generator) -> dict:
    linked, nominal = [], []
    for _ in range(pairs):
        ds = make(rng)
        n = int(ds.cause.count())
        options = {"lib_sizes": [n], "seed": int(rng.integers(2**31)), "bidirectional": False}
        given = list(ds.drop_vars(["cause", "effect"]))
        result = ds.gccm.partial("cause", "effect", given=given, progress=False, **options)
        assert result.p_value.notnull().all(), result.reason.values
        linked.append(result.verdict.item() == "linked")
        nominal.append(nominal_p(result.rho_partial_full.values, n - len(given)).item() < 0.05)
    return {"Pairs": pairs, "Nominal p": 100 * np.mean(nominal), "Linked": 100 * np.mean(linked)}


def table(rows: dict[str, dict[str, Any]]) -> str:
    frame = pd.DataFrame.from_dict(rows, orient="index").round(1)
    return markdown(frame.reset_index(names="Scenario").to_dict("records"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of third-party data")
    parser.add_argument("--pairs", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", default=[""], help="scenarios with any of these words")
    parser.add_argument("--small", action="store_true", help="measure small maps instead")
    args = parser.parse_args()
    if args.small:
        sizes = {f"{side} x {side}": (side, False) for side in (8, 10, 16, 20)}
        sizes |= {f"{n} points": (n, True) for n in (100, 200)}
        chosen = [name for name in sizes if any(word in name for word in args.only)]
        return print(table({n: small_maps(*sizes[n], args.pairs, args.seed) for n in chosen}))

    def measured(scenarios: Any, measure: Callable[..., dict]) -> dict[str, dict[str, Any]]:
        rows = {}
        for name, scenario in scenarios:
            if any(word in name for word in args.only):
                start, rng = (
                    time.time(),
                    np.random.default_rng([args.seed, zlib.crc32(name.encode())]),
                )
                rows[name] = measure(scenario, args.pairs, rng)
                print(name, rows[name], f"{time.time() - start:.0f} s", file=sys.stderr)
        return rows

    real = real_scenarios(args.data) if args.data else ()
    if rows := measured(itertools.chain(simulated_scenarios(), real), false_links):
        frame = pd.DataFrame(rows).T
        pooled = frame.mul(frame.Pairs, axis=0).sum() / frame.Pairs.sum()
        print(table(rows | {"Pooled": dict(pooled, Pairs=int(frame.Pairs.sum()))}))
    if rows := measured(linked_scenarios(args.data), power):
        print(table(rows))
    if rows := measured(confounded.scenarios(), direct_links):
        print(table(rows))


if __name__ == "__main__":
    main()
