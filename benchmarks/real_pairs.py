"""Real maps for calibrating the link test: pairs with a known link, and layers from elsewhere."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy import ndimage
from scipy.spatial import KDTree

from benchmarks.unrelated import SIDE, opened

_SAME_REGION = {"china_counties.csv": "china_npp.tif", "tibet_trees.tif": "china_npp.tif"}


@cache
def listed(data: Path) -> pd.DataFrame:
    return pd.read_csv(data / "pairs" / "pairs.csv")


def layers(data: Path, suffix: str) -> dict[str, xr.Dataset]:
    """By file, the variables of its pairs."""
    found = {}
    for file, rows in listed(data)[listed(data).file.str.endswith(suffix)].groupby("file"):
        ds = opened(data / "pairs" / str(file)).set_coords(["x", "y"])
        found[str(file)] = ds[sorted({*rows.cause, *rows.effect})]
    return found


def _draped(layer: np.ndarray, xy: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """A turned and flipped part of a raster, read at some places; None if it has too many gaps."""
    layer = np.rot90(layer, rng.integers(4))[:: rng.choice([1, -1])]
    at = (xy - xy.min(axis=0)) / np.ptp(xy, axis=0).max() * (min(layer.shape) - 1)
    at *= rng.uniform(0.5, 1)
    at += rng.random(2) * (np.subtract(layer.shape, 1) - at.max(axis=0))
    values = ndimage.map_coordinates(layer.astype(float), at.T, order=1)
    known = np.isfinite(values)
    if known.mean() < 0.9 or len(np.unique(values[known])) < 10:
        return None
    return values[known][KDTree(xy[known]).query(xy)[1]]


def _from_elsewhere(data: Path, file: str, xy: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    region = _SAME_REGION.get(file, file)
    rasters = [ds for f, ds in layers(data, ".tif").items() if _SAME_REGION.get(f, f) != region]
    others = [layer.values for ds in rasters for layer in ds.values()]
    while (values := _draped(others[rng.integers(len(others))], xy, rng)) is None:
        pass
    return values


def with_strangers(
    data: Path, file: str, ds: xr.Dataset, count: int, rng: np.random.Generator
) -> tuple[xr.Dataset, list, list]:
    """A file's own layers, or a part of them, beside so many real layers from other regions."""
    if "unit" in ds.dims:
        xy = np.column_stack([ds.x, ds.y])
    else:
        whole, ds = ds, ds.where(False)
        while not all(len(np.unique(v)) > 10 and v.count() > 1000 for v in ds.values()):
            starts = {
                dim: rng.integers(max(size - SIDE[0], 1)) for dim, size in whole.sizes.items()
            }
            ds = whole.isel({dim: slice(at, at + SIDE[0]) for dim, at in starts.items()})
        xy = np.indices(ds[next(iter(ds))].shape).reshape(2, -1).T
    like = ds[next(iter(ds))]
    strangers = {
        f"stranger{i}": (like.dims, _from_elsewhere(data, file, xy, rng).reshape(like.shape))
        for i in range(count)
    }
    return ds.assign(strangers), list(ds), list(strangers)


def stranger_scenarios(data: Path) -> Iterator[tuple[str, list[partial]]]:
    """Each has a call for every file that is large enough to test."""
    for name, suffix, count, calls in ("rasters", ".tif", 6, 5), ("points", ".csv", 16, 1):
        files = {f: ds for f, ds in layers(data, suffix).items() if ds[next(iter(ds))].size >= 100}
        makers = [partial(with_strangers, data, file, ds, count) for file, ds in files.items()]
        yield f"Real {name}, against real layers from elsewhere", makers * calls
