"""Cutting a result into panels, and laying them out."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import holoviews as hv
import numpy as np
import xarray as xr

from gccm_xr.plot.style import styled

MAX_PANELS, MAX_POINTS = 24, 5_000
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
    extra = [dim for dim in result.rho_full.dims if dim not in ("link", "lib_size")]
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


def limits(*values: Any, margin: float = 0.05, above: float = 0) -> tuple[float, float]:
    """A range that holds the finite values, with margins as shares of their span."""
    flat = np.concatenate([np.ravel(part) for part in values]).astype(float)
    flat = flat[np.isfinite(flat)]
    low, high = (flat.min(), flat.max()) if flat.size else (0.0, 0.0)
    if low == high:
        low, high = low - 0.5, high + 0.5
    span = high - low
    return float(low - margin * span), float(high + (margin + above) * span)


def sample(n: int) -> tuple[np.ndarray, str]:
    """Which of n points to draw, and a line for the title if that is not all of them."""
    chosen = np.random.default_rng(0).choice(n, min(n, MAX_POINTS), replace=False)
    return chosen, f"a random {MAX_POINTS:,} units" if n > MAX_POINTS else ""


def layout(items: Iterable[Item], draw: Callable[[Item], hv.Overlay]) -> hv.Overlay | hv.Layout:
    """A panel for each item, up to a limit that the title then states."""
    items = list(items)
    panels = [draw(item) for item in items[:MAX_PANELS]]
    if len(panels) == 1:
        return panels[0]
    columns = 2 if len(panels) in (2, 4) else 3
    options = panels[0].opts.get(backend="matplotlib").kwargs
    width, height = options["fig_inches"]
    letters = max((len(label) for _, label in options.get("yticks", ())), default=0)
    inches = (
        columns * (max(width, 3.7) + 0.07 * letters + 0.1),
        math.ceil(len(panels) / columns) * (height + 0.7),
    )
    note = f"The first {MAX_PANELS} of {len(items)} panels; choose others with .sel"
    return styled(
        hv.Layout(panels).cols(columns),
        {"sync_legends": False},  # it chains the panels, until Bokeh overflows its stack
        {"sublabel_format": "", "hspace": 0, "vspace": 0, "fig_inches": inches},
        title=note if len(items) > MAX_PANELS else "",
        shared_axes=False,
    )
