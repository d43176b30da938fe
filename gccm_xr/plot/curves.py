"""Convergence curves, one panel a pair, with the link test in a strip of its own."""

from textwrap import fill
from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr
from matplotlib.ticker import LogLocator, MaxNLocator

from gccm_xr.plot import text
from gccm_xr.plot.panels import layout, limits, lines, link_slices, pairs, with_dims
from gccm_xr.plot.style import BLUE, GREY, INK, ORANGE, PALE, band, dots, line, panel

_COLORS = (BLUE, ORANGE)
# Positions along the axis, on which the library sizes run from 0 to 1.
_LEFT, _STRIP, _RIGHT = -0.05, 1.08, 1.38


class _SizeAxis:
    """Places sizes itself, so that the strip can share their panel and not their scale."""

    def __init__(self, result: xr.Dataset) -> None:
        self._sizes = result.lib_size.to_numpy().astype(float)
        self._log = "rho_sample" in result
        self.label = "library size (units" + (", log scale)" if self._log else ")")
        if "lib_cols" in result.coords:
            square = (result.lib_cols == result.lib_size).all()
            self.label = f"library window {'side' if square else 'height'} (cells)"

    def place(self, sizes: Any) -> np.ndarray:
        scale = np.log if self._log else np.asarray
        low, high = scale([self._sizes.min(), self._sizes.max()])
        return (scale(sizes) - low) / (high - low) if high > low else np.full(len(sizes), 0.5)

    def ticks(self) -> list[tuple[float, str]]:
        low, high = self._sizes.min(), self._sizes.max()
        locator = (
            LogLocator(subs=(1,) if high > 250 * low else (1, 3), numticks=6)
            if self._log and high > 10 * low
            else MaxNLocator(5, integer=True, steps=[1, 2, 5, 10])
        )
        sizes = [s for s in locator.tick_values(low, high) if low <= s <= high and s % 1 == 0]
        sizes = sizes if len(sizes) > 1 else sorted({low, high})
        return [(at, f"{size:,.0f}") for at, size in zip(self.place(sizes), sizes, strict=True)]


def _curve(link: xr.Dataset, x: np.ndarray, color: str) -> list[Any]:
    name, rho, spread = text.link_name(link), link.rho.to_numpy(), link.rho_std.to_numpy()
    label = name + (" (leads)" if link.leads else "")
    hover = {"link": [name] * len(x), "size": link.lib_size.to_numpy(), "rho": rho, "sd": spread}
    # A lone size gets a narrow band, where one of no width would hide its spread.
    edges, at = (x, slice(None)) if len(x) > 1 else (x + np.array([-0.02, 0.02]), [0, 0])
    layers = [
        band(edges, (rho - spread)[at], (rho + spread)[at], color, alpha=0.18),
        line(x, rho, color),
        dots(x, rho, color, square=color == ORANGE, label=label, hover=hover),
    ]
    if "rho_partial" in link:
        partial = link.rho_partial.to_numpy()
        layers.append(line(x, partial, color, dash="dashed", label=f"{name}, partial"))
        layers.append(dots(x, partial, color, size=4, hover={"partial": partial}))
    return layers


def _test(link: xr.Dataset, x: float, color: str) -> list[Any]:
    rho, low, high = ([link[name].item()] for name in ("rho_test", "rho_null_low", "rho_null_high"))
    hover = {"link": [text.link_name(link)], "rho_test": rho, "null_low": low, "null_high": high}
    return [
        band([x - 0.03, x + 0.03], low * 2, high * 2, GREY, alpha=0.6, label="unrelated maps, 95%"),
        dots([x], rho, color, size=8, square=color == ORANGE, hover=hover),
    ]


def curves(result: xr.Dataset) -> hv.Overlay | hv.Layout:
    whole = with_dims(result, "lib_size").sortby("lib_size")
    axis = _SizeAxis(whole)
    x = axis.place(whole.lib_size.to_numpy())
    shown = ["rho_test", "rho_null_low", "rho_null_high", "rho_partial"]
    bottom, top = limits(
        0,
        whole.rho - whole.rho_std,
        whole.rho + whole.rho_std,
        *(whole[name] for name in shown if name in whole),
        above=0.85 if "rho_partial" in whole else 0.42,  # room for the legend
    )
    rho_ticks = MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(bottom, top)
    yticks = [(at, f"{at:g}") for at in np.round(rho_ticks, 9) + 0 if bottom <= at <= min(top, 1)]

    adjusted = not np.allclose(whole.p_value, whole.q_value, equal_nan=True)

    def draw(item: tuple[str, xr.Dataset, list[int]]) -> hv.Overlay:
        where, part, positions = item
        links = [part.isel(link=i) for i in positions]
        tested = any(link.rho_test.notnull() for link in links)
        layers = [line([_LEFT, _STRIP], [0, 0], GREY, width=0.8)]
        for link, color in zip(links, _COLORS, strict=False):
            layers += _curve(link, x, color)
        if tested:
            layers += [
                band([_STRIP, _RIGHT], [bottom] * 2, [top] * 2, PALE, alpha=1),
                line([_STRIP] * 2, [bottom, top], INK, width=0.8),
            ]
            spots = np.linspace(_STRIP, _RIGHT, len(links) + 2)[1:-1]
            for link, spot, color in zip(links, spots, _COLORS, strict=False):
                layers += _test(link, spot, color)
        pair = links[0].cause.item(), links[0].effect.item()
        question = fill(f"{text.direct_link(part, *pair)}:", 40) if "rho_partial" in part else ""
        return panel(
            layers,
            lines(" and ".join(pair), where, question, text.verdict(links[0], adjusted=adjusted)),
            axis.label,
            text.SKILL,
            legend=True,
            xlim=(_LEFT, _RIGHT if tested else 1 - _LEFT),
            ylim=(bottom, top),
            xticks=axis.ticks() + [((_STRIP + _RIGHT) / 2, "link test\n(own settings)")] * tested,
            yticks=yticks,
        )

    parts = list(link_slices(whole))
    return layout(((*part, pair) for pair in pairs(whole) for part in parts), draw)
