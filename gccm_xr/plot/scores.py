"""Figures of `cardinality` and `patterns`, and of the views of `multiview`."""

import numpy as np
import xarray as xr

from gccm_xr.plot import maps, panels, style
from gccm_xr.plot.panels import RHO, Unavailable, direction, limits, slices
from gccm_xr.plot.style import BLUE, GREY, INK, ORANGE, PALETTE, Figure, band, dots, line, panel

_MOST_ROWS, _MOST_VIEWS = 60, 20
_KINDS = {"none": "#DDDDDD", "positive": BLUE, "negative": ORANGE, "dark": INK}


def _score(result: xr.Dataset) -> str:
    return "strength" if "strength" in result else "score"


def _link(part: xr.Dataset) -> str:
    return direction(part.cause.item(), part.effect.item())


def _rows(names: list[str], layers: list, title: list[str], label: str, xlim: tuple) -> Figure:
    """A panel with a row for each name, and room for a legend."""
    ylim = 0.4 - len(names), 0.6 + sum(bool(layer.label) for layer in layers)
    axes: dict = {
        "xlim": xlim,
        "ylim": ylim,
        "yticks": zip(-np.arange(len(names)), names, strict=True),
    }
    return panel(layers, title, (label, ""), (style.WIDTH, 22 * np.ptp(ylim)), **axes)


def draw_scores(result: xr.Dataset) -> Figure:
    """Each score beside the range of unrelated maps."""
    name, result = _score(result), panels.with_dims(result, "kind")
    xlim = limits(0, result[name], result[f"{name}_null_high"])

    def one_panel(where: str, part: xr.Dataset) -> Figure:
        links = [_link(part.isel(link=i)) for i in range(part.sizes["link"])]
        kinds = [f", {kind}" for kind in part.kind.to_numpy()] if "kind" in part.dims else [""]
        names = [link + kind for link in links for kind in kinds]
        score, high = (
            np.ravel(part[each].transpose("link", ...))[:_MOST_ROWS]
            for each in (name, f"{name}_null_high")
        )
        y, layers = -np.arange(len(score)), []
        if np.isfinite(high).any():
            ends = np.outer(high, [0, 1, np.nan]).ravel()
            layers.append(line(ends, y.repeat(3), GREY, 5, label="95% of unrelated maps"))
        layers.append(dots(score, y, BLUE, 8, {name: score}))
        note = f"the first {_MOST_ROWS} of {len(names)}" if len(names) > _MOST_ROWS else ""
        return _rows(names[:_MOST_ROWS], layers, [where, note], name, xlim)

    return style.layout(one_panel, slices(result, name, "link", "kind"))


def draw_curves(result: xr.Dataset) -> Figure:
    if "lib_size" not in result.coords:
        raise Unavailable("curves need library sizes; call again with lib_sizes")
    name, result = _score(result), panels.with_dims(result, "lib_size")
    x, mean, sd = result.lib_size.to_numpy(), f"{name}_curve", f"{name}_curve_std"
    ylim = limits(
        0, result[mean] + result[sd], result[mean] - result[sd], above=0.3 * ("kind" in result.dims)
    )

    def one_panel(where: str, link: xr.Dataset) -> Figure:
        layers = []
        for (label, part), color in zip(slices(link, name), PALETTE, strict=False):
            layers.append(band(x, part[mean] - part[sd], part[mean] + part[sd], color, alpha=0.18))
            layers += [
                line(x, part[mean], color),
                dots(x, part[mean], color, 6, label=label.removeprefix("kind = ")),
            ]
        return panel(layers, [_link(link), where], ("library size", name), ylim=ylim)

    return style.layout(one_panel, panels.links(result, name, "kind"))


def draw_map(result: xr.Dataset) -> Figure:
    def one_panel(where: str, link: xr.Dataset) -> Figure:
        return maps.classes(link, link.local_kind, _KINDS, [_link(link), where])

    return style.layout(one_panel, panels.links(result, "strength", "kind", "zone"))


def draw_views(result: xr.Dataset) -> Figure:
    def one_panel(where: str, part: xr.Dataset) -> Figure:
        part = part.isel(view=slice(_MOST_VIEWS))
        rho, y, layers = part.view_rho.to_numpy(), -np.arange(part.sizes["view"]), []
        for color, label, shown in (
            (BLUE, "used", part.view_used.to_numpy()),
            (GREY, "not used", ~part.view_used.to_numpy()),
        ):
            if shown.any():
                layers.append(
                    dots(rho[shown], y[shown], color, 8, {"rho": rho[shown]}, label=label)
                )
        title = ["The best views, as variable[ring]", where]
        return _rows(list(part.view_rings.to_numpy()), layers, title, RHO, limits(0, rho))

    return style.layout(one_panel, slices(panels.with_dims(result, "view"), "rho"))
