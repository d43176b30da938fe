"""Several opened files as one Dataset, on the first one's cells or ids."""

import warnings
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from gccm_xr.data.axes import spatial_dims
from gccm_xr.io.footprints import Footprint
from gccm_xr.io.rasters import free_dim_name
from gccm_xr.io.resampling import resampled, resampling_method
from gccm_xr.io.sources import Source


def merge_rasters(
    sources: Sequence[Source], datasets: Sequence[xr.Dataset], resampling: str | None
) -> xr.Dataset:
    """Put every layer on the first file's grid, resampling if a method is named."""
    method = None if resampling is None else resampling_method(resampling)
    footprints = []
    for source, dataset in zip(sources, datasets, strict=True):
        with source.reading("a raster"):
            # A lone band or date describes its own file only, and must not be matched with others.
            lone = {dim for dim, size in dataset.sizes.items() if size == 1}
            footprints.append(Footprint(dataset.squeeze(lone - {*spatial_dims(dataset)})))
    target = footprints[0]
    names = {name for dataset in datasets for name in dataset.data_vars}
    dims = {dim: free_dim_name(dim, names) for dim in target.dims}
    merged = target.in_stored_order(target.dataset, target.dims).rename(dims)

    for source, footprint in zip(sources[1:], footprints[1:], strict=True):
        pair, layers = f"{sources[0]} and {source}", footprint.dataset
        if differences := target.differences(footprint):
            if method is None:
                raise ValueError(
                    f"{pair} are on different grids: {'; '.join(differences)}. Pass "
                    "resampling='bilinear' (or 'nearest', 'average') to use the first one's grid"
                )
            with source.explaining(f"cannot put {pair} on one grid"):
                layers = resampled(footprint, target, method)
        # Coordinates and CRS come from the first file alone, so rounding cannot misalign them.
        layers = layers.reset_coords(drop=True).drop_vars(footprint.dims, errors="ignore")
        layers = target.in_stored_order(layers, footprint.dims)
        layers = layers.rename(dict(zip(footprint.dims, dims.values(), strict=True)))
        for name, layer in _on_steps_of(merged, layers, pair).items():
            merged[name] = layer
            merged[name].encoding.pop("grid_mapping", None)

    crs = next((each.dataset.rio.crs for each in footprints if each.dataset.rio.crs), None)
    y_dim, x_dim = map(str, dims.values())
    merged.rio.set_spatial_dims(x_dim, y_dim, inplace=True)
    return merged.rio.write_crs(crs, inplace=True) if crs else merged


def with_distinct_names(
    sources: Sequence[Source], datasets: Sequence[xr.Dataset]
) -> list[xr.Dataset]:
    """Prefix the file's stem to each name that several files use."""
    uses = Counter(name for dataset in datasets for name in dataset.data_vars)
    owners: dict[Hashable, Source] = {}
    renamed = []
    for source, dataset in zip(sources, datasets, strict=True):
        new = {name: f"{source.path.stem}_{name}" for name in dataset.data_vars if uses[name] > 1}
        for name in dataset.data_vars:
            if new.get(name, name) in owners:
                raise ValueError(
                    f"{owners[new.get(name, name)]} and {source} both give a variable the name "
                    f"{name!r}; rename one of the files"
                )
            owners[new.get(name, name)] = source
        renamed.append(dataset.rename_vars(new))
    if changes := [name for name in owners if name not in uses]:
        warnings.warn(f"variables that share a name across files became {changes}", stacklevel=3)
    return renamed


def _on_steps_of(merged: xr.Dataset, layers: xr.Dataset, pair: str) -> xr.Dataset:
    """The layers under the first file's labels for time or any other dimension that they share."""
    for dim in set(merged.dims) & set(layers.dims):
        labelled = dim in merged.indexes and dim in layers.indexes
        ours, theirs = merged[dim], layers[dim]
        if ours.size != theirs.size or (labelled and not _same_steps(ours, theirs)):
            spans = [f"{s.size} steps from {s.values[0]} to {s.values[-1]}" for s in (ours, theirs)]
            raise ValueError(
                f"{pair} differ along {dim!r}: {spans[0]} against {spans[1]}; give files with the "
                "same steps. In Python, open them one by one, then select or relabel the steps"
            )
        layers = layers.drop_vars([dim]) if labelled else layers
    return layers


def _same_steps(ours: xr.DataArray, theirs: xr.DataArray) -> bool:
    """Files stamp one year, month or day at its start, its middle or its end."""
    if hasattr(ours, "dt") and hasattr(theirs, "dt") and ours.dtype.kind != "m":
        shortest = pd.Timedelta(min(abs(np.diff(ours))))
        for period, days in ("%Y", 360), ("%Y-%m", 28), ("%Y-%m-%d", 1):
            if shortest >= pd.Timedelta(days=days):
                return np.array_equal(ours.dt.strftime(period), theirs.dt.strftime(period))
    return np.array_equal(ours, theirs)
