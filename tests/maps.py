"""Small seeded maps on which `a` drives `b`, and the comparison of two results."""

from collections import Counter
from contextlib import contextmanager

import dask
import numpy as np
import xarray as xr
from dask.callbacks import Callback
from scipy import ndimage

import gccm_xr  # noqa: F401

QUICK = {"lib_sizes": [12, 60], "samples": 4, "surrogates": 0}


def raster(shape=(18, 21), *, seed=0, missing=0.1, levels=None):
    """North-up layers a, b and c with the same gaps; `levels` makes them tied whole numbers."""
    rng = np.random.default_rng(seed)
    a, noise, c = ndimage.gaussian_filter(rng.normal(size=(3, *shape)), (0, 1, 1))
    layers = np.array([a, a + noise / 2, c])
    if levels:
        layers = np.floor((layers - layers.min()) / np.ptp(layers) * levels)
    layers[:, rng.random(shape) < missing] = np.nan
    return xr.Dataset(
        {name: (("y", "x"), layer) for name, layer in zip("abc", layers, strict=True)},
        {"y": 50 - 0.1 * np.arange(shape[0]), "x": 7 + 0.1 * np.arange(shape[1])},
    )


def table(n=150, *, seed=0):
    rng = np.random.default_rng(seed)
    x, y, noise, c = rng.random((4, n))
    a = np.sin(7 * x) * np.cos(5 * y) + c / 5
    columns = {"a": a, "b": a + noise / 2, "c": c}
    return xr.Dataset(
        {name: ("unit", column) for name, column in columns.items()},
        {"unit": np.arange(n), "x": ("unit", x), "y": ("unit", y)},
    )


def quickly(options):
    """These keywords over the quick ones; only random libraries come in samples."""
    sampling = options.get("sampling", "sliding" if options.get("preset") else "random")
    return QUICK | ({} if sampling == "random" else {"samples": None}) | options


def quick(ds, cause="a", effect="b", **options):
    return ds.gccm.xmap(cause, effect, **quickly(options))


def assert_same(found, expected, atol=1e-9):
    xr.testing.assert_allclose(found, expected, rtol=0, atol=atol)
    assert expected["rho"].notnull().any()


SEAM = 515  # where a side of 1030 cells is cut into two tiles


def across_tiles(ds, before=7):
    """In a large empty raster, where four tiles meet after its first `before` rows and columns."""
    margins = {dim: (SEAM - before, SEAM + before - ds.sizes[dim]) for dim in "yx"}
    return ds.drop_vars(["y", "x"], errors="ignore").pad(margins)


def memory(size):
    """Plan for workers so small that a little map is larger than they are."""
    return dask.config.set({"gccm-xr.memory": size})


@contextmanager
def tasks_run():
    """Counts the tasks that run, by the names that Dask's dashboard shows."""
    counts = Counter()
    with Callback(pretask=lambda key, *_: counts.update([str(key).rpartition("-")[0]])):
        yield counts
