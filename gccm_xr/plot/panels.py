"""What goes into each panel. Tables use this too, so it imports no plotting library."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import xarray as xr

MAX_POINTS = 5_000


class NothingToDraw(ValueError):
    """The result lacks what this kind of figure shows, so a report leaves the figure out."""


def with_dims(result: xr.Dataset, *dims: str) -> xr.Dataset:
    """Undo a selection of one label along these dimensions."""
    for dim in dims:
        if dim not in result.dims:
            result = result.expand_dims(dim)
        if not result.sizes[dim]:
            raise ValueError(f"this selection holds no {dim}, so there is nothing to draw")
    return result


def slices(result: xr.Dataset, like: str, *whole: Hashable) -> list[tuple[str, xr.Dataset]]:
    """A line for the title, and the slice, along the dimensions of `like` that are not `whole`."""
    dims = [dim for dim in result[like].dims if dim not in whole]
    labels = {dim: result.get_index(dim).astype(str) for dim in dims}
    found = []
    for positions in np.ndindex(*(result.sizes[dim] for dim in dims)):
        at = dict(zip(dims, positions, strict=True))
        found.append((", ".join(f"{d} = {labels[d][i]}" for d, i in at.items()), result.isel(at)))
    return found


def pairs(result: xr.Dataset) -> Sequence[list[int]]:
    """The positions of each pair's links, the one asked for first."""
    found: dict[frozenset, list[int]] = {}
    names = (np.atleast_1d(result[role]) for role in ("cause", "effect"))
    for i, pair in enumerate(zip(*names, strict=True)):
        found.setdefault(frozenset(pair), []).append(i)
    return list(found.values())


def mark_best(result: xr.Dataset) -> xr.Dataset:
    """A `tune` result with the variable ``best``, true at the winning combination."""
    best = result.rho.notnull()
    for axis in result.coords:
        if f"best_{axis}" in result:
            best = best & (result[axis] == result[f"best_{axis}"])
    return result.assign(best=best)


def limits(*values: Any, margin: float = 0.05, above: float = 0) -> tuple[float, float]:
    """A range that holds the finite values, with margins as shares of their span."""
    flat = np.concatenate([np.ravel(part) for part in values]).astype(float)
    flat = flat[np.isfinite(flat)]
    low, high = (flat.min(), flat.max()) if flat.size else (0.0, 0.0)
    if low == high:
        low, high = low - 0.5, high + 0.5
    span = high - low
    return float(low - margin * span), float(high + (margin + above) * span)


def sample(*arrays: xr.DataArray) -> tuple[np.ndarray, str]:
    """Each array's values at units where all have one, and a line for the title if some are cut."""
    known = np.flatnonzero(np.all([np.isfinite(array.to_numpy()) for array in arrays], axis=0))
    chosen = np.random.default_rng(0).choice(known, min(known.size, MAX_POINTS), replace=False)
    note = f"a random {MAX_POINTS:,} units" if known.size > MAX_POINTS else ""
    return np.array([array.to_numpy().flat[chosen] for array in arrays]), note
