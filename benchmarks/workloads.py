"""The calls that benchmarks/speed.py times."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

import gccm_xr
from gccm_xr import simulate

REFERENCE = Path(__file__).parents[1] / "tests" / "reference" / "xmap.json"
PAIR = ("cause", "effect")
TREE_SIZES = np.geomspace(200, 200_000, 10).round().astype(int).tolist()


@dataclass(frozen=True)
class Workload:
    name: str
    load: Callable[[], xr.Dataset]
    method: str = "xmap"
    arguments: tuple[Any, ...] = PAIR
    options: dict[str, Any] = field(default_factory=dict)
    peers: tuple[str, ...] = ()
    recorded: float | None = None  # spEDM's CPU seconds in the reference

    def call(self, ds: xr.Dataset) -> xr.Dataset:
        return getattr(ds.gccm, self.method)(*self.arguments, progress=False, **self.options)

    def but(self, name: str, **options: Any) -> Workload:
        return replace(self, name=name, options=self.options | options)


def raster(side: int, kind: str = "exp8", change: str = "", slices: int = 0) -> xr.Dataset:
    if slices:
        return xr.concat([simulate.static((side, side), seed=i) for i in range(slices)], "time")
    ds = simulate.static((side, side), cause=kind, noise="white" if kind == "white" else "exp2")
    if change == "tied":
        return (ds - ds.quantile(0.9).drop_vars("quantile")).clip(0)
    if change == "gappy":
        return ds.where(
            xr.DataArray(np.random.default_rng(0).random((side, side)), ds.coords) > 0.7
        )
    return ds


def drivers(side: int) -> xr.Dataset:
    others = {f"driver{i}": simulate.field((side, side), seed=i + 1) for i in range(7)}
    return raster(side).assign(others)


def points(n: int) -> xr.Dataset:
    cells = raster(1000).stack(unit=("y", "x")).reset_index("unit")
    return cells.isel(unit=np.sort(np.random.default_rng(0).choice(10**6, n, replace=False)))


def ten_maps(side: int) -> xr.Dataset:
    """Each is driven by the one before it, and most by the third before it too: 16 links."""
    maps: list[xr.DataArray] = []
    for i in range(10):
        causes = [0.7 * each for each in maps[-1:]] + [np.tanh(each) for each in maps[-3:-2]]
        maps.append(sum(causes, simulate.field((side, side), "exp4", seed=i)))
    return xr.Dataset({f"map{i}": each for i, each in enumerate(maps)})


def opened(path: Path) -> xr.Dataset:
    return gccm_xr.open_dataset(path).load()


def real(data: Path) -> Iterator[Workload]:
    for name, case in json.loads(REFERENCE.read_text()).items():
        if "vignette" in name or case["call"] == "tune":
            options = {"preset": "spedm"} | case["kwargs"]
            if case["call"] == "xmap":
                options["surrogates"] = 0
            if "graph" in options:
                options["graph"] = data / options["graph"]
            if "pred" in options:
                cells = data / options["pred"]["file"]
                options["pred"] = np.loadtxt(cells, int, delimiter=",", skiprows=1)
            call = partial(opened, data / case["data"]), case["call"], tuple(case["variables"])
            yield Workload(name, *call, options, ("spEDM",), case["spEDM_time"]["cpu_s"])

    soil = Workload("", partial(opened, data / "heavymetal.tif"), arguments=("industry", "cu"))
    sparse = np.indices((13, 13)).reshape(2, -1).T * 10 + 2
    sliding = {"preset": "spedm", "surrogates": 0, "lib_sizes": [30, 60], "pred": sparse}
    yield replace(soil.but("soil, every window of 30 and 60", **sliding), peers=("spEDM",))
    yield soil.but("soil, stacked rings", stack=True)
    yield Workload("Columbus", partial(opened, data / "columbus.gpkg"), arguments=("inc", "crime"))
    counties = Workload("", partial(opened, data / "popd.csv"), arguments=("pre", "popd"))
    yield counties.but("counties", graph=data / "popd_nb.gal")
    yield counties.but("counties, E = 9", graph=data / "popd_nb.gal", E=9)
    causes = ["pre", "tem", "elev", "hfp"]
    farmland = Workload("", partial(opened, data / "npp.tif"), arguments=(causes, "npp"))
    yield farmland.but('npp.tif, four drivers, E = "auto"', E="auto")

    yield Workload(
        "counties, response", counties.load, "response", ("pre", "popd"), {"given": "tem"}
    )
    yield Workload("counties, network", counties.load, "network", ())
    for where, file, effect in (
        ("counties", "popd.csv", "popd"),
        ("npp_30km.tif", "npp_30km.tif", "npp"),
    ):
        options = {"preset": "spedm", "surrogates": 0}
        options |= {"graph": data / "popd_nb.gal"} if where == "counties" else {}
        for method, arguments in of_states("pre", "tem", effect).items():
            load = partial(opened, data / file)
            yield Workload(
                f"{where}, {method}, no surrogates", load, method, arguments, options, ("spEDM",)
            )


def of_states(cause: str, other: str, effect: str) -> dict[str, tuple]:
    return {
        "cardinality": (cause, effect),
        "patterns": (cause, effect),
        "multiview": ([cause, other], effect),
    }


def simulated() -> Iterator[Workload]:
    million = Workload("1000 x 1000", partial(raster, 1000))
    trees = {"lib_sizes": TREE_SIZES, "samples": 50, "pred": 10_000, "bidirectional": False}
    plain = {"surrogates": 0, "exclusion": 0, "detrend": False}
    yield replace(million.but("random libraries", **trees, **plain), peers=("cKDTree", "kEDM"))

    sweep = {"lib_sizes": [20, 40, 60, 80, 100], "stride_ratio": 0.5, "surrogates": 0}
    small = Workload("", lambda: simulate.chain((100, 100)), options={"preset": "spedm"})
    small = replace(small, peers=("spEDM",))
    yield small.but("S-map, k = 5", algorithm="smap", k=5, **sweep)
    yield small.but("S-map, whole library (spEDM: k = 5)", algorithm="smap", **sweep)
    yield replace(small.but("partial", given="mediator", **sweep), method="partial")
    yield replace(small.but("false neighbours"), method="false_neighbors", arguments=("effect",))

    for side in 64, 300:
        default = Workload(f"{side} x {side}", partial(raster, side))
        yield from (default, default.but(f"{side} x {side}, no link test", surrogates=0))
    eight = (["cause", *(f"driver{i}" for i in range(7))], "effect")
    yield Workload("300 x 300, eight drivers", partial(drivers, 300), arguments=eight)
    yield default.but("300 x 300, E = 10", E=10)
    yield default.but("300 x 300, stacked rings", stack=True)
    yield default.but("300 x 300, windows", sampling="window", pred=2000)
    yield default.but("300 x 300, runs", sampling="run", pred=2000)
    yield Workload("64 x 64, 20 time slices", partial(raster, 64, slices=20))
    tiny = Workload("", partial(raster, 14, slices=150))
    yield tiny.but("14 x 14, 150 slices, no link test", surrogates=0, samples=5)
    yield Workload("100,000 points", partial(points, 100_000))

    yield from (million, million.but("1000 x 1000, no link test", surrogates=0))
    yield Workload("1000 x 1000, white noise", partial(raster, 1000, "white"))
    yield Workload("1000 x 1000, 90% tied", partial(raster, 1000, change="tied"))
    yield Workload("1000 x 1000, 70% missing", partial(raster, 1000, change="gappy"))
    yield million.but("1000 x 1000, E = 10", E=10)
    yield million.but("1000 x 1000, S-map", algorithm="smap", pred=2000)
    yield Workload("1000 x 1000, tune", million.load, "tune", ("effect",))
    yield Workload("1000 x 1000, predict", million.load, "predict")
    yield Workload("1000 x 1000, false neighbours", million.load, "false_neighbors", ("effect",))
    chain = partial(simulate.chain, (1000, 1000))
    yield Workload("1000 x 1000, partial", chain, "partial", options={"given": "mediator"})
    yield Workload("1000 x 1000, response", chain, "response", options={"given": "mediator"})
    yield Workload("1000 x 1000, network of ten", partial(ten_maps, 1000), "network", ())
    for method, arguments in of_states("cause", "mediator", "effect").items():
        yield Workload(f"1000 x 1000, {method}", chain, method, arguments)


def workloads(data: Path | None) -> list[Workload]:
    return [*(real(data) if data else ()), *simulated()]
