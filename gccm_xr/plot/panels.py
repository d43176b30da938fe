"""Cutting a result into panels, and laying them out."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import holoviews as hv
import numpy as np
import xarray as xr

from gccm_xr.plot.style import styled, title_option

MAX_PANELS = 30
Item = TypeVar("Item")


def with_dims(result: xr.Dataset, *dims: str) -> xr.Dataset:
    """Undo a selection of one label along these dimensions."""
    for dim in dims:
        if dim not in result.dims:
            result = result.expand_dims(dim)
        if not result.sizes[dim]:
            raise ValueError(f"this selection holds no {dim}, so there is nothing to draw")
    return result


def slices(result: xr.Dataset, dims: Sequence[Hashable]) -> Iterator[tuple[str, xr.Dataset]]:
    """Each slice along dimensions such as time, and a line for its title."""
    labels = [result.get_index(dim).astype(str) for dim in dims]
    for at in itertools.product(*(range(result.sizes[dim]) for dim in dims)):
        names = [f"{dim} = {label[i]}" for dim, label, i in zip(dims, labels, at, strict=True)]
        yield ", ".join(names), result.isel(dict(zip(dims, at, strict=True)))


def link_slices(result: xr.Dataset) -> Iterator[tuple[str, xr.Dataset]]:
    """The slices of an `xmap` result, each with the dimension ``link``."""
    extra = [dim for dim in result.rho_full.dims if dim != "link"]
    return slices(with_dims(result, "link"), extra)


def pairs(result: xr.Dataset) -> list[list[int]]:
    """The positions of each pair's links, the one asked for first."""
    found: dict[frozenset, list[int]] = {}
    names = (np.atleast_1d(result[role]) for role in ("cause", "effect"))
    for i, pair in enumerate(zip(*names, strict=True)):
        found.setdefault(frozenset(pair), []).append(i)
    return list(found.values())


def lines(*parts: str) -> str:
    return "\n".join(filter(None, parts))


def limits(*values: Any, above: float = 0.05) -> tuple[float, float]:
    """A range that holds the finite values, with margins as shares of their span."""
    flat = np.concatenate([np.ravel(part) for part in values]).astype(float)
    flat = flat[np.isfinite(flat)]
    low, high = (flat.min(), flat.max()) if flat.size else (0.0, 0.0)
    span = high - low or 1.0
    return float(low - 0.05 * span), float(high + above * span)


def layout(
    items: Iterable[Item], draw: Callable[[Item], hv.Overlay], columns: int | None = None
) -> hv.Overlay | hv.Layout:
    """A panel for each item, up to a limit that the title then states."""
    items = list(items)
    panels = [draw(item) for item in items[:MAX_PANELS]]
    if len(panels) == 1:
        return panels[0]
    columns = columns or min(math.ceil(math.sqrt(len(panels))), 4)
    note = f"The first {MAX_PANELS} of {len(items)} panels; choose others with .sel"
    return styled(
        hv.Layout(panels).cols(3 if len(panels) == 3 else columns),
        mpl={"sublabel_format": "", "tight": True, "fig_inches": 4.2, "aspect_weight": 1},
        title=title_option(note if len(items) > MAX_PANELS else ""),
        shared_axes=False,
    )
