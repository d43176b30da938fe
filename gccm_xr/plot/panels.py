"""The slices, ranges and words of panels. Tables use them too, so no plotting is imported."""

import json
import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr

MAX_POINTS = 5_000
RHO = "\N{GREEK SMALL LETTER RHO}"
SKILL = f"cross-map skill {RHO}"


class Unavailable(ValueError):
    """The result lacks what this kind of figure shows, so a report leaves the figure out."""


def with_dims(result: xr.Dataset, *dims: str) -> xr.Dataset:
    """Undo a selection of one label along these dimensions."""
    return result.expand_dims([d for d in dims if d in result.coords and d not in result.dims])


def slices(result: xr.Dataset, like: str, *whole: Hashable) -> list[tuple[str, xr.Dataset]]:
    """A line for the title, and the slice, along the dimensions of `like` that are not `whole`."""
    dims = [dim for dim in result[like].dims if dim not in whole]
    labels = {dim: result.get_index(dim).astype(str) for dim in dims}
    found = []
    for positions in np.ndindex(*(result.sizes[dim] for dim in dims)):
        at = dict(zip(dims, positions, strict=True))
        found.append((", ".join(f"{d} = {labels[d][i]}" for d, i in at.items()), result.isel(at)))
    return found


def links(result: xr.Dataset, like: str, *whole: Hashable) -> list[tuple[str, xr.Dataset]]:
    """The `slices` of each link in turn."""
    each = (result.isel(link=i) for i in range(result.sizes["link"]))
    return [part for link in each for part in slices(link, like, *whole)]


def pairs(result: xr.Dataset) -> list[list[int]]:
    """The positions of each pair's links, the one asked for first."""
    found: dict[frozenset, list[int]] = {}
    names = (np.atleast_1d(result[role]) for role in ("cause", "effect"))
    for i, pair in enumerate(zip(*names, strict=True)):
        found.setdefault(frozenset(pair), []).append(i)
    return list(found.values())


def by_pair(result: xr.Dataset) -> list[tuple[str, xr.Dataset, list[int]]]:
    """For each pair and slice, its line for a title, the slice, and its links' positions."""
    parts = slices(result, "rho_full", "link", "lib_size")
    return [(*part, pair) for pair in pairs(result) for part in parts]


def has_preset(result: xr.Dataset) -> bool:
    """Whether the call asked for a published method, whose own reading is then shown too."""
    return bool(json.loads(result.attrs.get("settings", "{}")).get("preset"))


def is_driving(result: xr.Dataset) -> xr.DataArray:
    """Whether each link is its pair's direction. Results of version 0.1.0 have none."""
    return result.link == result.get("direction", "undetermined")


def named_direction(link: xr.Dataset) -> tuple[str, str] | None:
    """The cause and the effect of one link's pair, if they are determined."""
    if link.get("direction", "undetermined") == "undetermined":
        return None
    cause, effect = link.cause.item(), link.effect.item()
    return (cause, effect) if is_driving(link) else (effect, cause)


def mark_best(result: xr.Dataset) -> xr.Dataset:
    """A `tune` result with the variable ``best``, true at the winning combination."""
    best = result["rho" if "rho" in result else "score"].notnull()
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


def literal(text: object) -> str:
    """Text in which Bokeh finds no TeX delimiter, and Matplotlib no mark of a hidden label."""
    return re.sub(r"(?<=\$)(?=\$)|(?<=\\)(?=[(\[])|^(?=_)", "\N{ZERO WIDTH SPACE}", str(text))


def direction(cause: object, effect: object) -> str:
    return f"{cause} \N{RIGHTWARDS ARROW} {effect}"


def direct_link(result: xr.Dataset, *pair: str) -> str:
    """What the verdict of `partial` is about. A pair is never its own control."""
    given = json.loads(result.attrs.get("settings", "{}")).get("given", ["the controls"])
    return f"direct link given {', '.join(str(name) for name in given if str(name) not in pair)}"


def with_units(name: object, array: xr.DataArray) -> str:
    return f"{name} ({array.attrs['units']})" if array.attrs.get("units") else str(name)


def interval(part: xr.Dataset, name: str) -> str:
    value, low, high = (part[name + end].item() for end in ("", "_low", "_high"))
    return f"{value:.3g} (95%: {low:.3g} to {high:.3g})"


def predicted_link(result: xr.Dataset) -> list[str]:
    """The cause and the effect of a `predict` result."""
    return [result.attrs.get(role, role) for role in ("cause", "effect")]
