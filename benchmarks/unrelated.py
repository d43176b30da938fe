"""Scenarios for calibrating the link test: maps between which any link is false."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import rioxarray  # noqa: F401
import xarray as xr
from rasterio import Affine
from rasterio.enums import Resampling
from scipy.spatial import KDTree

import gccm_xr
from gccm_xr import simulate
from gccm_xr.data.geometry import default_graph, read_layout
from gccm_xr.data.neighbour_lists import read_graph

Maker = Callable[[np.random.Generator], xr.DataArray]
SIDE = (64, 64)


@dataclass(frozen=True)
class Unrelated:
    first: Maker
    second: Maker
    graph: Any = None
    # Draws something for all the maps of one call to share, and returns what adds it to a map.
    shared: Callable[[np.random.Generator], Maker] | None = None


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


def borders(regions: int, jump: float, rng: np.random.Generator) -> Maker:
    """The same regions, each with an offset of its own in every map."""
    region = KDTree(rng.random((regions, 2)) * SIDE).query(np.indices(SIDE).T)[1]
    return lambda rng: xr.DataArray(rng.normal(0, jump, regions)[region], dims=("y", "x"))


def outliers(rng: np.random.Generator) -> Maker:
    spikes = np.zeros(SIDE)
    spikes.flat[rng.choice(spikes.size, 10, replace=False)] = 8
    return lambda rng: xr.DataArray(spikes, dims=("y", "x"))


def belts(sharp: bool, rng: np.random.Generator) -> Maker:
    wave = np.sin(2 * np.pi * (rng.uniform(2, 3) * np.arange(SIDE[0]) / SIDE[0] + rng.random()))
    return lambda rng: xr.DataArray(np.sign(wave) if sharp else 1.5 * wave, dims="y")


def shared_scenarios() -> Iterator[tuple[str, Unrelated]]:
    """Fields that are unrelated but for a few features in the same places."""
    features = {
        "The borders of 12 regions": partial(borders, 12, 1),
        "The borders of 12 regions, with half the jump": partial(borders, 12, 0.5),
        "The borders of 40 regions": partial(borders, 40, 1),
        "Ten outlier cells": outliers,
        "Two or three belts of latitude": partial(belts, False),
        "Such belts with sharp edges": partial(belts, True),
    }
    for name, feature in features.items():
        yield name, Unrelated(any_field(SIDE), any_field(SIDE), shared=feature)


def small_scenarios() -> Iterator[tuple[str, Unrelated]]:
    def kind(rng: np.random.Generator) -> str:
        return str(rng.choice(["white", "exp2", "exp8", "gau3", "pow3", "logn", "counts", "mixed"]))

    def raster(side: int, rng: np.random.Generator) -> xr.DataArray:
        return field(kind(rng), (side, side))(rng)

    def points(n: int, rng: np.random.Generator) -> xr.DataArray:
        return on_points(n, kind(rng), np.random.default_rng(n))(rng)

    for name, maker in ("10 x 10", partial(raster, 10)), ("16 x 16", partial(raster, 16)):
        yield name, Unrelated(maker, maker)
    yield "150 points", Unrelated(partial(points, 150), partial(points, 150))
