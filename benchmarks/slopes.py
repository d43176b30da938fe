"""Measure how often the intervals of `response` cover the truth, and how well it maps a slope.

    python -m benchmarks.slopes [--data DIR] [--trials 300] [--seed 0]

Prints the tables of docs/response.md.
"""

import argparse
import multiprocessing
import warnings
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import dask
import numpy as np
import shapely
import xarray as xr
from scipy.spatial import KDTree
from threadpoolctl import threadpool_limits

from benchmarks import unrelated
from benchmarks.tables import markdown
from gccm_xr.simulate.fields import RandomMaps, standardize

SLOPE, SIDE = 0.5, 64
Reading = Callable[[dict[str, np.ndarray]], xr.Dataset]
CELLS = np.indices((SIDE, SIDE)).reshape(2, -1).T


def raster(rng: np.random.Generator, missing: float = 0) -> Reading:
    kept = np.where(rng.random((SIDE, SIDE)) < missing, np.nan, 1)
    return lambda maps: xr.Dataset({name: (("y", "x"), v * kept) for name, v in maps.items()})


def _sites(rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Clustered cells, and a place in each."""
    density = np.exp(0.7 * RandomMaps((SIDE, SIDE), rng).draw("gau8")).ravel()
    cells = rng.choice(SIDE**2, n, replace=False, p=density / density.sum())
    return cells, CELLS[cells] + rng.uniform(-0.5, 0.5, (n, 2))


def points(rng: np.random.Generator, n: int) -> Reading:
    cells, xy = _sites(rng, n)
    coords = {"easting": ("unit", xy[:, 1]), "northing": ("unit", xy[:, 0])}
    return lambda maps: xr.Dataset({n: ("unit", v.flat[cells]) for n, v in maps.items()}, coords)


def polygons(rng: np.random.Generator, n: int) -> Reading:
    """Each has the mean of its cells."""
    cells, _ = _sites(rng, n)
    seats = CELLS[cells] + rng.uniform(-0.2, 0.2, (n, 2))
    owner = KDTree(seats).query(CELLS)[1]
    shapes = shapely.voronoi_polygons(shapely.multipoints(seats), ordered=True)
    shapes = shapely.clip_by_rect(shapely.get_parts(shapes), -0.5, -0.5, SIDE - 0.5, SIDE - 0.5)

    def means(maps: dict[str, np.ndarray]) -> xr.Dataset:
        own = {n: np.bincount(owner, v.ravel()) / np.bincount(owner) for n, v in maps.items()}
        return xr.Dataset({n: ("unit", v) for n, v in own.items()}, {"geometry": ("unit", shapes)})

    return means


LAYOUTS: dict[str, Callable[[np.random.Generator], Reading]] = {
    "Raster": raster,
    "Half missing": partial(raster, missing=0.5),
    "600 polygons": partial(polygons, n=600),
    "1,000 points": partial(points, n=1000),
    "150 points": partial(points, n=150),
}


def noisy(cause: str, noise: str, maps: RandomMaps) -> dict[str, np.ndarray]:
    x = standardize(maps.draw(cause))
    return {"cause": x, "effect": SLOPE * x + standardize(maps.draw(noise))}


def driven(kind: str, seen: bool, maps: RandomMaps) -> dict[str, np.ndarray]:
    driver = maps.draw(kind)
    x = maps.draw("exp4") + driver
    y = SLOPE * x + maps.draw("exp8") + (2 * np.tanh(driver) if seen else 1.5 * driver)
    return {"cause": x, "effect": y} | ({"control": driver} if seen else {})


SCENARIOS: dict[str, Callable[[RandomMaps], dict[str, np.ndarray]]] = {
    "Smooth noise": partial(noisy, "exp4", "exp8"),
    "Very smooth noise and cause": partial(noisy, "gau3", "gau3"),
    "Skewed noise": partial(noisy, "exp4", "logn"),
    "Skewed cause": partial(noisy, "logn", "exp8"),
    "Uneven noise": partial(noisy, "exp4", "hetero"),
    "A control with a curved effect": partial(driven, "exp8", True),
    "A broad hidden driver": partial(driven, "gau16", False),
}


def _fit(maps: dict[str, np.ndarray], read: Reading, **keywords: Any) -> xr.Dataset:
    given = [name for name in maps if name == "control"]
    return read(maps).gccm.response("cause", "effect", given=given, progress=False, **keywords)


def covers(scenario: str, read: Reading, maps: RandomMaps) -> float:
    result = _fit(SCENARIOS[scenario](maps), read)
    return 100 * (result.slope_low.item() <= SLOPE <= result.slope_high.item())


def hump(x: xr.DataArray) -> xr.DataArray:
    return 2 * np.exp(-((x - 0.5) ** 2) / 2)


def curve_covers(read: Reading, maps: RandomMaps) -> float:
    """At how many levels the band holds a hump, up to the mean level, which the band leaves out."""
    ds = read({"cause": maps.draw("exp4"), "noise": maps.draw("exp8")})
    result = _fit({}, lambda _: ds.assign(effect=hump(ds.cause) + ds.noise - ds.noise.mean()))
    truth = hump(result.level)
    return 100 * float(((result.curve_low <= truth) & (truth <= result.curve_high)).mean())


def local(measure: str, read: Reading, maps: RandomMaps) -> float:
    """The slope runs over about -1.5 to 2.5, in patches a third of the map across."""
    x, slope = maps.draw("exp4"), SLOPE + maps.draw("gau12") * (measure != "constant")
    ds = read({"cause": x, "slope": slope, "noise": maps.draw("exp8")})
    result = _fit({}, lambda _: ds.assign(effect=ds.slope * ds.cause + ds.noise / 2)).squeeze()
    known = result.local_slope.notnull().values
    found, truth = result.local_slope.values[known], ds.slope.values[known]
    if measure == "r":
        return np.corrcoef(found, truth)[0, 1]
    return 100 * np.mean(abs(found - truth) <= 1.96 * result.local_slope_error.values[known])


def differ(over: str, gap: float, read: Reading, maps: RandomMaps) -> float:
    """Three zones of unequal size and noise, or three slices that share their cause and noise."""
    ds = read(noisy("exp4", "exp8", maps) | {"east": CELLS[:, 1].reshape(SIDE, SIDE)})
    if over == "zones":
        zone = 1 * (ds.east > 16) + (ds.east > 36)
        ds["effect"] = (
            ds.effect + (ds.effect - SLOPE * ds.cause) * (zone == 1) + gap * ds.cause * (zone == 2)
        )
        return 100 * (_fit({}, lambda _: ds, by=zone).p_difference.item() <= 0.05)
    own = xr.concat([read({"v": maps.draw("exp4")}).v for _ in range(3)], "time")
    ds["effect"] = ds.effect + own / 2 + ds.cause * xr.DataArray([0, 0, gap], dims="time")
    return 100 * (_fit({}, lambda _: ds).p_difference.item() <= 0.05)


ROWS: dict[str, Callable[[Reading, RandomMaps], float]] = {
    **{f"Slope covered: {name.lower()}": partial(covers, name) for name in SCENARIOS},
    "Curve covered": curve_covers,
    "Local slope covered, where it is constant": partial(local, "constant"),
    "Local slope covered, where it varies": partial(local, "varying"),
    "Local slope: r with the truth": partial(local, "r"),
    "Equal zones called different": partial(differ, "zones", 0),
    "Equal slices called different": partial(differ, "slices", 0),
    "Zones of 0.5, 0.5 and 1 called different": partial(differ, "zones", 0.5),
}


def measured(args: argparse.Namespace, cell: tuple[str, str]) -> str:
    row, layout = cell
    rng = np.random.default_rng([args.seed, zlib.crc32(repr(cell).encode())])
    is_rate = row.startswith(("Slope", "Equal"))
    warnings.filterwarnings("ignore", "taken as planar")
    found = []
    with dask.config.set(scheduler="sync"), threadpool_limits(1):
        for trial in range(args.trials if is_rate else args.trials // 10):
            if trial % 10 == 0:
                read = LAYOUTS[layout](rng)
            found.append(ROWS[row](read, RandomMaps((SIDE, SIDE), rng)))
    return f"{np.mean(found):.2f}" if "r with" in row else f"{np.mean(found):.1f}"


def lapse_rates(data: Path) -> list[dict[str, str]]:
    warnings.filterwarnings("ignore", "taken as planar")
    rows = []
    for file, effect in (
        ("ne_us_stations.csv", "temp"),
        ("colorado_stations.csv", "tmax"),
        ("colorado_stations.csv", "tmin"),
    ):
        result = unrelated.opened(data / "pairs" / file).gccm.response("elev", effect)
        slope, low, high = (1000 * result[f"slope{end}"].item() for end in ("", "_low", "_high"))
        rows.append(
            {
                "Stations": f"{file}, {effect}",
                "A kilometre": f"{slope:.1f} ({low:.1f} to {high:.1f})",
            }
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of third-party data")
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    cells = [(row, layout) for row in ROWS for layout in LAYOUTS]
    with multiprocessing.Pool() as pool:
        found = dict(zip(cells, pool.map(partial(measured, args), cells, 1), strict=True))
    print(markdown([{"Measure": row} | {at: found[row, at] for at in LAYOUTS} for row in ROWS]))
    if args.data:
        print(markdown(lapse_rates(args.data)))


if __name__ == "__main__":
    main()
