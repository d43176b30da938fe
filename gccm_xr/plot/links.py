"""Figures of links. With `direct`, they say that the verdicts are given the controls."""

from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.ticker import LogLocator, MaxNLocator

from gccm_xr.plot import style, text
from gccm_xr.plot.panels import NothingToDraw, limits, pairs, slices, with_dims
from gccm_xr.plot.style import BLUE, GREY, INK, ORANGE, PALE, Figure, band, dots, line, panel

MAX_ROWS = 100
_MARKERS = {BLUE: "o", ORANGE: "s"}  # of a pair's first link and its reverse
_VERDICTS = {"linked": (BLUE, "o"), "no link detected": (GREY, "s"), "not tested": (INK, "s")}
_TEST = ["rho_test", "rho_null_low", "rho_null_high"]
# Library sizes run from 0 to 1 along the axis, so that the link test's strip can lie beside them.
_LEFT, _STRIP, _RIGHT = -0.05, 1.08, 1.38


def _size_axis(result: xr.Dataset) -> tuple[np.ndarray, list[tuple[float, str]], str]:
    """The positions of the library sizes, the axis's ticks and its label."""
    low, high = result.lib_size.to_numpy()[[0, -1]]
    log = "rho_sample" in result  # random libraries grow by factors
    locator: Any = MaxNLocator(5, integer=True, steps=[1, 2, 5, 10])
    if log and high > 10 * low:
        locator = LogLocator(subs=(1,) if high > 250 * low else (1, 3), numticks=6)
    ticks = [s for s in locator.tick_values(low, high) if low <= s <= high and s % 1 == 0]
    ticks = ticks if len(ticks) > 1 else sorted({low, high})
    label = "library size (units, log scale)" if log else "library size (units)"
    if "lib_cols" in result.coords:
        square = (result.lib_cols == result.lib_size).all()
        label = f"library window {'side' if square else 'height'} (cells)"

    def place(sizes: Any) -> Any:
        scale = np.log if log else np.asarray
        return np.interp(scale(sizes), scale([low, high]), [0, 1] if high > low else [0.5, 0.5])

    return place(result.lib_size), [(place(size), f"{size:,.0f}") for size in ticks], label


def _curve(link: xr.Dataset, x: np.ndarray, color: str) -> list:
    name, rho, sd = text.direction(link.cause.item(), link.effect.item()), link.rho, link.rho_std
    label = f"{name} (leads)" if link.leads else name
    tips = {"link": name, "size": link.lib_size, "rho": rho, "sd": sd}
    # A lone size gets a narrow band, where one of no width would hide its spread.
    edges, at = (x, slice(None)) if len(x) > 1 else (x + np.array([-0.02, 0.02]), [0, 0])
    layers = [
        band(edges, (rho - sd)[at], (rho + sd)[at], color, alpha=0.18),
        line(x, rho, color),
        dots(x, rho, color, 6, tips, marker=_MARKERS[color], label=label),
    ]
    if (partial := link.get("rho_partial")) is not None:
        layers.append(line(x, partial, color, line_dash="dashed", label=f"{name}, partial"))
        layers.append(dots(x, partial, color, 4, {"partial": partial}))
    return layers


def _strip(links: list[xr.Dataset], bottom: float, top: float) -> list:
    """The link test: each link's rho, over the range that unrelated maps give."""
    layers = [band([_STRIP, _RIGHT], bottom, top, PALE), line(_STRIP, [bottom, top], INK, 0.7)]
    spots = np.linspace(_STRIP, _RIGHT, len(links) + 2)[1:-1]
    for link, x, (color, marker) in zip(links, spots, _MARKERS.items(), strict=False):
        rho, low, high = (link[name].item() for name in _TEST)
        name = text.direction(link.cause.item(), link.effect.item())
        tips = {"link": name, "rho_test": rho, "null_low": low, "null_high": high}
        null = band([x - 0.03, x + 0.03], low, high, GREY, alpha=0.6, label="unrelated maps, 95%")
        layers += [null, dots([x], rho, color, 8, tips, marker=marker)]
    return layers


def curves(result: xr.Dataset, direct: bool = False) -> Figure:
    """Skill by library size, one panel a pair, with the link test in a strip of its own."""
    result = with_dims(result, "link", "lib_size").sortby("lib_size")
    x, size_ticks, xlabel = _size_axis(result)
    shown = [result.rho - result.rho_std, result.rho + result.rho_std, result.get("rho_partial", 0)]
    legend_room = 0.85 if direct else 0.42
    bottom, top = limits(0, *shown, *(result[name] for name in _TEST), above=legend_room)
    rho_ticks = MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(bottom, top)
    yticks = [(at, f"{at:g}") for at in np.round(rho_ticks, 9) + 0 if bottom <= at <= min(top, 1)]
    p_or_q = "p" if np.allclose(result.p_value, result.q_value, equal_nan=True) else "q"

    def draw(where: str, part: xr.Dataset, positions: list[int]) -> Figure:
        links = [part.isel(link=i) for i in positions]
        layers = [line([_LEFT, _STRIP], 0, GREY, 0.7)]
        for link, color in zip(links, _MARKERS, strict=False):
            layers += _curve(link, x, color)
        axes: dict = {"xlim": (_LEFT, 1 - _LEFT), "xticks": size_ticks, "yticks": yticks}
        if any(link.rho_test.notnull() for link in links):
            layers += _strip(links, bottom, top)
            strip_tick = (_STRIP + _RIGHT) / 2, "link test\n(own settings)"
            axes |= {"xlim": (_LEFT, _RIGHT), "xticks": [*size_ticks, strip_tick]}
        *pair, verdict, q = (links[0][n].item() for n in ("cause", "effect", "verdict", "q_value"))
        question = fill(f"{text.direct_link(part, *pair)}:", 40) if direct else ""
        answer = verdict if np.isnan(q) else f"{verdict}, {p_or_q} = {q:.2g}"
        title = [" and ".join(pair), where, question, answer]
        return panel(layers, title, (xlabel, text.SKILL), ylim=(bottom, top), **axes)

    parts = slices(result, "rho_full", "link", "lib_size")
    return style.layout(draw, [(*part, pair) for pair in pairs(result) for part in parts])


def asymmetry(result: xr.Dataset, direct: bool = False) -> Figure:
    """How much better each link predicts than its reverse, one row a pair."""
    result = with_dims(result, "link")
    if result.rho_asymmetry.isnull().all():
        raise NothingToDraw(
            "asymmetry needs both links of a pair; call xmap with bidirectional=True"
        )
    firsts = [pair[0] for pair in pairs(result)]
    note = f"the first {MAX_ROWS} of {len(firsts)} pairs" if len(firsts) > MAX_ROWS else ""
    question = "verdicts: direct link given the controls" if direct else ""
    labels = f"{text.RHO} minus the reverse link's, with 95% interval", "link"
    xlim = limits(0, result.rho_asymmetry, result.rho_asymmetry_low, result.rho_asymmetry_high)

    def draw(where: str, part: xr.Dataset) -> Figure:
        names = list(map(text.direction, part.cause.to_numpy(), part.effect.to_numpy()))
        table = pd.DataFrame({"link": names, "asymmetry": part.rho_asymmetry})
        table = table.assign(low=part.rho_asymmetry_low, high=part.rho_asymmetry_high)
        legend_rows = 0.3 + 0.7 * np.unique(part.verdict).size
        bottom, top = 0.3 - len(table), 0.6 + legend_rows
        layers = [line(0, [bottom, 0.6], GREY, 0.7)]
        for verdict, (color, marker) in _VERDICTS.items():
            if len(rows := table[part.verdict.to_numpy() == verdict]):
                y, tips = -rows.index.to_numpy(), rows.to_dict("list")
                ends = rows[["low", "high"]].assign(gap=np.nan).to_numpy().ravel()
                layers.append(line(ends, y.repeat(3), color))
                layers.append(dots(rows.asymmetry, y, color, 8, tips, marker=marker, label=verdict))
        title = ["Which link predicts better", where, note, question]
        size, yticks = (style.WIDTH, 26 * (top - bottom)), zip(-table.index, names, strict=True)
        return panel(layers, title, labels, size, xlim=xlim, ylim=(bottom, top), yticks=yticks)

    shown = result.isel(link=firsts[:MAX_ROWS])
    return style.layout(draw, slices(shown, "rho_full", "link", "lib_size"))


def matrix(result: xr.Dataset, direct: bool = False) -> Figure:
    """Every link's skill, from row to column."""
    result = with_dims(result, "link")
    positions, names = pd.factorize(np.append(result.cause, result.effect))
    row, column = np.split(positions, 2)
    clim = limits(0, result.rho_full, margin=0)
    key = f"* {'directly linked' if direct else 'linked'}; outlined: leads"

    def draw(where: str, part: xr.Dataset) -> Figure:
        cells = np.full((3, len(names), len(names)), np.nan)
        cells[:, row, column] = part.rho_full, part.leads, part.verdict == "linked"
        rho, leads, linked = cells
        table = pd.DataFrame(rho, names, names).rename_axis(index="X", columns="Y")
        title = [f"Links {text.direction('X', 'Y')}", where, key]
        return style.heatmap(table, title, clim, outlined=leads == 1, starred=linked == 1)

    return style.layout(draw, slices(result, "rho_full", "link", "lib_size"))
