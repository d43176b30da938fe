"""Undo an outer join of layers whose coordinates differ only by rounding.

Such a join gives a row or column several near-duplicate labels, and each layer has values at one.
"""

from collections.abc import Hashable, Iterable
from functools import reduce

import numpy as np
import xarray as xr

from gccm_xr.data.axes import rounding_of
from gccm_xr.data.space import lazy

# Among sorted steps, this quantile lies above those within a cell and below a gap in the axis.
_CELL_QUANTILE = 0.9


def merge_near_duplicates[Layers: (xr.Dataset, xr.DataArray)](
    maps: Layers, dims: Iterable[Hashable]
) -> Layers:
    """The maps with one label for each cell along `dims`, lazily; unchanged if they have that."""
    for dim in dims:
        if (duplicates := _near_duplicates(maps, dim)) is None:
            continue
        if isinstance(maps, xr.DataArray):
            maps = _merged(maps, dim, duplicates)
        else:
            layers = [name for name, array in maps.data_vars.items() if dim in array.dims]
            merged = {name: _merged(maps[name], dim, duplicates).variable for name in layers}
            maps = maps.drop_vars(layers).isel({dim: duplicates[0]}).assign(merged)
    return maps


def label_tolerance(labels: np.ndarray) -> float:
    """How far another layer's label for the same cell may lie from one of these."""
    steps = np.diff(np.sort(labels.astype(float)))
    if not steps.size:
        return 0.0
    return rounding_of(labels, float(np.quantile(steps, _CELL_QUANTILE, method="lower")))


def _near_duplicates[Layers: (xr.Dataset, xr.DataArray)](
    maps: Layers, dim: Hashable
) -> np.ndarray | None:
    """The positions of each cell's labels, as (label, cell). A cell with fewer repeats its last."""
    if dim not in maps.indexes or maps[dim].dtype.kind != "f":
        return None
    labels = maps[dim].to_numpy()
    order = np.argsort(labels)
    steps = np.diff(labels[order])
    same_cell = (steps > 0) & (steps <= label_tolerance(labels))
    if not same_cell.any():
        return None
    starts = np.flatnonzero(np.r_[True, ~same_cell])
    counts = np.diff(starts, append=len(labels))
    duplicates = np.array([order[starts + np.minimum(i, counts - 1)] for i in range(counts.max())])
    return duplicates[:, np.argsort(duplicates[0])]


def _merged(array: xr.DataArray, dim: Hashable, duplicates: np.ndarray) -> xr.DataArray:
    if array.dtype.kind not in "biuf":
        return array.isel({dim: duplicates[0]})
    array = lazy(array, dict.fromkeys(array.dims, "auto"))
    parts = [array.variable.isel({dim: positions}) for positions in duplicates]
    values = xr.apply_ufunc(
        _only_value,
        *parts,
        kwargs={"name": array.name, "dim": dim},
        dask="parallelized",
        output_dtypes=[array.dtype],
    )
    return array.isel({dim: duplicates[0]}).copy(data=values.data)


def _only_value(*parts: np.ndarray, name: Hashable, dim: Hashable) -> np.ndarray:
    highest, lowest = reduce(np.fmax, parts), reduce(np.fmin, parts)
    # A mask made after the join is false, not missing, at the other layers' labels.
    if highest.dtype != bool and (highest > lowest).any():
        raise ValueError(
            f"{name!r} has different values at {dim!r} coordinates that differ only by rounding; "
            "merge the layers with join='override' before filling any missing values"
        )
    return highest
