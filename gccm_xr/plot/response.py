"""Figures of `response`: the curve, the map of slopes, and slopes side by side."""

import itertools
import math

import numpy as np
import xarray as xr

from gccm_xr.plot import maps, panels, style
from gccm_xr.plot.panels import direction, limits, slices
from gccm_xr.plot.style import BLUE, GREY, PALETTE, Figure, band, dots, line, panel

_SURE = 1.96  # standard errors
_MOST_ROWS = 60


def _named(link: xr.Dataset, role: str) -> str:
    units = link[f"{role}_units"].item()
    return f"{link[role].item()} ({units})" if units else link[role].item()


def _slope_label(link: xr.Dataset) -> str:
    effect, cause = (
        link[f"{role}_units"].item() or link[role].item() for role in ("effect", "cause")
    )
    return f"slope ({effect} per {cause})"


def _heading(link: xr.Dataset, where: str) -> list[str]:
    return [direction(link.cause.item(), link.effect.item()), where]


def _banded(link: xr.Dataset, name: str, x: np.ndarray) -> tuple[list, tuple, str]:
    """A line with its band for each zone, their range, and a line for the title if some are cut."""
    zones, layers, shown = slices(link, "slope"), [], []
    zones = [(label, zone) for label, zone in zones if zone.slope.notnull()]
    for (label, zone), color in zip(zones, PALETTE, strict=False):
        known = zone[name].notnull().to_numpy()
        value, low, high = (zone[name + end].to_numpy()[known] for end in ("", "_low", "_high"))
        layers += [
            band(x[known], low, high, color, alpha=0.18),
            line(x[known], value, color, label=label),
        ]
        # A band may open very wide at its ends, which should not flatten the line.
        shown += [value, *(np.quantile(end, [0.1, 0.9]) for end in (low, high) if known.any())]
    note = f"the first {len(PALETTE)} of {len(zones)} zones" if len(zones) > len(PALETTE) else ""
    room = 0.1 * min(len(zones), len(PALETTE)) * ("zone" in link.dims)
    return layers or [line([], [], BLUE)], limits([], *shown, above=room), note


def _curve_panel(where: str, link: xr.Dataset) -> Figure:
    x = link.cause_level.to_numpy()
    layers, ylim, note = _banded(link, "curve", x)
    if not link.slope.ndim:
        note = f"slope {panels.interval(link, 'slope')}" if link.slope.notnull() else "no slope"
    elif np.isfinite(p := link.p_difference.item()):
        note = "; ".join(filter(None, [note, f"p that all slopes are equal: {p:.2g}"]))
    labels = _named(link, "cause"), _named(link, "effect")
    return panel(
        layers, [*_heading(link, where), note], labels, xlim=limits(x, margin=0), ylim=ylim
    )


def _thinned(result: xr.Dataset) -> xr.Dataset:
    """The slopes of a large raster are smooth, so every so many cells show them."""
    dims = [dim for dim in result.local_slope.dims if dim not in result.slope.dims]
    steps = {dim: math.ceil(result.sizes[dim] / maps.MAX_PIXELS) for dim in dims}
    return result.thin(steps) if len(dims) > 1 else result


def _map_panel(where: str, link: xr.Dataset) -> Figure:
    link = _thinned(link).compute()
    slope = link.local_slope
    sure = slope.where(abs(slope) > _SURE * link.local_slope_error)
    title = [*_heading(link, where), "grey: the sign is unsure"]
    return maps.diverging(link, sure, _slope_label(link), maps.reach(sure), title, under=slope)


def draw_response(result: xr.Dataset) -> Figure:
    """For each link and slice, its curve beside its map."""
    both = itertools.product(panels.links(result, "slope", "zone"), (_curve_panel, _map_panel))
    return style.layout(lambda part, draw: draw(*part), list(both), columns=2)


def draw_curve(result: xr.Dataset) -> Figure:
    return style.layout(_curve_panel, panels.links(result, "slope", "zone"))


def draw_map(result: xr.Dataset) -> Figure:
    return style.layout(_map_panel, panels.links(result, "slope", "zone"))


def draw_scale(result: xr.Dataset) -> Figure:
    result = panels.with_dims(result, "scale")
    x = np.log2(result.scale.to_numpy())
    ticks = [(at, f"{scale:g}") for at, scale in zip(x, result.scale.to_numpy(), strict=True)]

    def one_panel(where: str, link: xr.Dataset) -> Figure:
        layers, ylim, note = _banded(link, "scale_slope", x)
        labels, xlim = ("scale (unit spacings)", _slope_label(link)), limits(x)
        axes: dict = {"xticks": ticks, "xlim": xlim, "ylim": limits(0, ylim, margin=0.02)}
        return panel(
            [line(xlim, 0, GREY, 0.7), *layers], [*_heading(link, where), note], labels, **axes
        )

    return style.layout(one_panel, panels.links(result, "slope", "zone"))


def draw_slopes(result: xr.Dataset) -> Figure:
    """One panel a link, with a row for each zone and slice."""

    def one_panel(_: str, link: xr.Dataset) -> Figure:
        parts = slices(link, "slope")
        names, y = (
            [name or "all units" for name, _ in parts[:_MOST_ROWS]],
            -np.arange(min(len(parts), _MOST_ROWS)),
        )
        slope, low, high = (
            np.ravel(link[f"slope{end}"])[:_MOST_ROWS] for end in ("", "_low", "_high")
        )
        ends, ylim = np.column_stack([low, high, np.nan * y]).ravel(), (y[-1] - 0.6, 0.6)
        layers = [
            line(0, ylim, GREY, 0.7),
            line(ends, y.repeat(3), BLUE),
            dots(slope, y, BLUE, 8, {"slope": slope}),
        ]
        note = f"the first {_MOST_ROWS} of {len(parts)}" if len(parts) > _MOST_ROWS else ""
        p = link.get("p_difference", xr.DataArray(np.nan)).item()
        title = [*_heading(link, note), "" if np.isnan(p) else f"p that all are equal: {p:.2g}"]
        axes: dict = {
            "xlim": limits(0, low, high),
            "ylim": ylim,
            "yticks": zip(y, names, strict=True),
        }
        size = style.WIDTH, max(90, 24 * len(y))
        return panel(layers, title, (f"{_slope_label(link)}, with 95% interval", ""), size, **axes)

    return style.layout(one_panel, panels.links(result, "slope", *result.slope.dims))
