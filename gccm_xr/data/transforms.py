"""Surveyed maps in another form, as a lazy Dataset: coarser, or as ranks."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import xarray as xr

from gccm_xr.data.axes import axis_order
from gccm_xr.data.maps import Case, Maps
from gccm_xr.data.reader import Columns
from gccm_xr.data.variables import find
from gccm_xr.run import SAMPLES, Steps, values_of

_RANKED_AMONG = 200_000  # units; a larger map is ranked against a sample


def coarsened(maps: Maps, factor: int) -> xr.Dataset:
    """Means of squares of cells, counted from the north-west corner."""
    y, x = maps.space.dims
    ds = xr.Dataset(
        {name: maps.arrays[name].drop_attrs(deep=False).drop_encoding() for name in maps.names}
    )
    ds = ds.reset_coords(drop=True).isel(
        {dim: axis_order(maps.ds, dim, descending=dim == y) for dim in (y, x)}
    )
    means = (
        ds.drop_vars([y, x], errors="ignore").coarsen({y: factor, x: factor}, boundary="pad").mean()
    )
    return means.assign_coords({dim: ds[dim][::factor] for dim in (y, x) if dim in ds.coords})


def ranked(maps: Maps, cases: Sequence[Case], seed: int) -> Steps[xr.Dataset]:
    """From 0 to 1, among the valid units of all cases. Equal values share their middle rank."""
    each = max(_RANKED_AMONG // len(cases), 100)
    reads = {
        (name, case): maps.reader.sample(case.valid, Columns.raw(layer), each, seed, 0)
        for case in cases
        for name, layer in case.layers.items()
    }
    samples, ds = (yield from values_of(reads, SAMPLES)), maps.ds.copy()
    for name in maps.names:
        among = np.sort(np.concatenate([samples[name, case].states[:, 0] for case in cases]))
        array = maps.arrays[name]
        ds[find(ds, name)] = array.dims, array.data.map_blocks(partial(_ranks, among), dtype=float)
    return ds


def _ranks(among: np.ndarray, values: np.ndarray) -> np.ndarray:
    twice = among.searchsorted(values) + among.searchsorted(values, "right")
    return np.where(np.isfinite(values), twice / (2 * len(among)), np.nan)
