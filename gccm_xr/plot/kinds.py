"""A function ``draw_<kind>`` for each figure of a result. `direct` verdicts are given controls."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.ticker import LogLocator, MaxNLocator

from gccm_xr.plot import maps, panels, style
from gccm_xr.plot.evidence import ALPHA, lines_of, q_place, verdict_title
from gccm_xr.plot.panels import (
    RHO,
    SKILL,
    Unavailable,
    direction,
    limits,
    slices,
    with_units,
)
from gccm_xr.plot.style import BLUE, GREY, INK, ORANGE, PALE, Figure, band, dots, line, panel

MAX_ROWS = 100
_MARKERS = {BLUE: "o", ORANGE: "s"}  # of a pair's first link and its reverse
_VERDICTS = {"linked": (BLUE, "o"), "no link detected": (GREY, "s"), "not tested": (INK, "s")}
# Library sizes run from 0 to 1 along the axis, so that the link test's strip can lie beside them.
_LEFT, _STRIP, _RIGHT = -0.05, 1.08, 1.38
_AXIS_LETTERS = 45  # about as many as fit along an axis
# In the order in which they claim the figure's two axes.
_AXES = {
    "E": "E (rings)",
    "theta": "theta (locality)",
    "k": "k (neighbours)",
    "tau": "tau (steps between rings)",
}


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
    name, rho, sd = direction(link.cause.item(), link.effect.item()), link.rho, link.rho_std
    marks = {"drives": panels.is_driving(link), "leads": panels.has_preset(link) and link.leads}
    label = " ".join([name, *(f"({mark})" for mark, holds in marks.items() if holds)])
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


def _strip(link: xr.Dataset, bottom: float, top: float) -> list:
    """The link test: the pair is linked if any line of its evidence passes the mark."""
    q, margin = lines_of(link), 0.05 * (top - bottom)
    x = np.linspace(_STRIP, _RIGHT, len(q) + 2)[1:-1]
    y, mark = (q_place(v, bottom + margin, top - margin) for v in (q.to_numpy(), ALPHA))
    layers = [band([_STRIP, _RIGHT], bottom, top, PALE), line(_STRIP, [bottom, top], INK, 0.7)]
    layers.append(line([_STRIP, _RIGHT], mark, INK, 0.7, line_dash="dashed", label="q = 0.05"))
    for color, shown in (INK, (q <= ALPHA).to_numpy()), (GREY, (q > ALPHA).to_numpy()):
        if shown.any():
            tips = {"line": q.index[shown], "q": q[shown].to_numpy()}
            layers.append(dots(x[shown], y[shown], color, 6, tips))
    return layers


def draw_curves(result: xr.Dataset, direct: bool = False) -> Figure:
    """Skill by library size, one panel a pair, with the link test in a strip of its own."""
    result = panels.with_dims(result, "lib_size").sortby("lib_size")
    x, size_ticks, xlabel = _size_axis(result)
    shown = [result.rho - result.rho_std, result.rho + result.rho_std, result.get("rho_partial", 0)]
    legend_room = 0.85 if direct else 0.42
    bottom, top = limits(0, *shown, above=legend_room)
    rho_ticks = MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(bottom, top)
    yticks = [(at, f"{at:g}") for at in np.round(rho_ticks, 9) + 0 if bottom <= at <= min(top, 1)]
    p_or_q = "p" if np.allclose(result.p_value, result.q_value, atol=0, equal_nan=True) else "q"

    def one_panel(where: str, part: xr.Dataset, positions: list[int]) -> Figure:
        links = [part.isel(link=i) for i in positions]
        layers = [line([_LEFT, _STRIP], 0, GREY, 0.7)]
        for link, color in zip(links, _MARKERS, strict=False):
            layers += _curve(link, x, color)
        axes: dict = {"xlim": (_LEFT, 1 - _LEFT), "xticks": size_ticks, "yticks": yticks}
        if links[0].q_value.notnull():
            layers += _strip(links[0], bottom, top)
            strip_tick = (_STRIP + _RIGHT) / 2, "link test:\nlines of\nevidence"
            axes |= {"xlim": (_LEFT, _RIGHT), "xticks": [*size_ticks, strip_tick]}
        title = verdict_title(links[0], where, p_or_q, direct)
        return panel(layers, title, (xlabel, SKILL), ylim=(bottom, top), **axes)

    return style.layout(one_panel, panels.by_pair(result))


def draw_asymmetry(result: xr.Dataset, direct: bool = False) -> Figure:
    """How much better each link predicts than its reverse, one row a pair."""
    if result.rho_asymmetry.isnull().all():
        raise Unavailable("asymmetry needs both links of a pair; call xmap with bidirectional=True")
    firsts = [pair[0] for pair in panels.pairs(result)]
    note = f"the first {MAX_ROWS} of {len(firsts)} pairs" if len(firsts) > MAX_ROWS else ""
    question = "verdicts: direct link given the controls" if direct else ""
    labels = f"{RHO} minus the reverse link's, with 95% interval", "link"
    xlim = limits(0, result.rho_asymmetry, result.rho_asymmetry_low, result.rho_asymmetry_high)

    def one_panel(where: str, part: xr.Dataset) -> Figure:
        names = list(map(direction, np.ravel(part.cause), np.ravel(part.effect), strict=True))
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
    return style.layout(one_panel, slices(shown, "rho_full", "link", "lib_size"))


def draw_matrix(result: xr.Dataset, direct: bool = False) -> Figure:
    """Every link's skill, from row to column."""
    positions, names = pd.factorize(np.append(result.cause, result.effect))
    row, column = np.split(positions, 2)
    clim = limits(0, result.rho_full, margin=0)
    key = f"* {'directly linked' if direct else 'linked'}; outlined: drives"

    def one_panel(where: str, part: xr.Dataset) -> Figure:
        cells = np.full((3, len(names), len(names)), np.nan)
        cells[:, row, column] = part.rho_full, panels.is_driving(part), part.verdict == "linked"
        rho, drives, linked = cells
        table = pd.DataFrame(rho, names, names).rename_axis(index="X", columns="Y")
        title = [f"Links {direction('X', 'Y')}", where, key]
        return style.heatmap(table, title, clim, outlined=drives == 1, starred=linked == 1)

    return style.layout(one_panel, slices(result, "rho_full", "link", "lib_size"))


def _profile(score: xr.DataArray, title: list[str], label: str, ylim: tuple, *more: Any) -> Figure:
    (axis,) = map(str, score.dims)
    x, tips = np.arange(score.size), {axis: score[axis], score.name: score}
    ticks = [(i, f"{value:g}") for i, value in enumerate(score[axis].to_numpy())]
    letters = score.size * (1 + max(len(word) for _, word in ticks))
    ticks = ticks[:: 1 + letters // _AXIS_LETTERS]
    layers = [line(x, score, BLUE), dots(x, score, BLUE, 6, tips), *more]
    xlim = -0.5, score.size - 0.5
    return panel(layers, title, (_AXES[axis], label), xticks=ticks, xlim=xlim, ylim=ylim)


def draw_surface(result: xr.Dataset) -> Figure:
    """Rho over the first two axes that vary."""
    result, skill = panels.mark_best(result), SKILL
    if "score" in result:
        result, skill = result.rename(score="rho"), "score"
    shown = [axis for axis in _AXES if result.sizes.get(axis, 0) > 1][:2] or ["E"]
    name, target = result.attrs.get("variable"), result.attrs.get("target")
    source = "its own states" if target == name else f"the states of {name}"
    heading = f"{target} from {source}" if name else ""

    def one_panel(where: str, part: xr.Dataset) -> Figure:
        if len(shown) == 1:
            at = np.flatnonzero(part.best)
            best = dots(at, part.rho[at], ORANGE, 10, marker="s")
            title = [heading, where + ("; square: best" if at.size else "")]
            return _profile(part.rho, title, skill, limits(result.rho), best)
        across, up = shown
        part = part.transpose(up, across).sortby(up, ascending=False)
        rho = part.rho.to_pandas().rename(index="{:g}".format, columns="{:g}".format)
        rho = rho.rename_axis(index=_AXES[up], columns=_AXES[across])
        title = [heading, where + ("; outlined: best" if part.best.any() else "")]
        return style.heatmap(rho, title, limits(result.rho, margin=0), part.best, label=skill)

    return style.layout(one_panel, slices(result, "rho", *shown))


def draw_share(result: xr.Dataset) -> Figure:
    def one_panel(where: str, part: xr.Dataset) -> Figure:
        title, ylim = [result.attrs.get("variable", ""), where], limits(0, result.false_share)
        return _profile(part.false_share, title, "share of false neighbours", ylim)

    return style.layout(one_panel, slices(result, "false_share", "E"))


def draw_scatter(result: xr.Dataset) -> Figure:
    cause, effect = panels.predicted_link(result)

    def one_panel(where: str, part: xr.Dataset) -> Figure:
        (x, y, trend), note = panels.sample(part.predicted, part.observed, part.trend)
        name = with_units(f"{cause}, detrended" if trend.any() else cause, part.observed)
        ends = limits(x, y)
        alpha = float(np.clip(15 / np.sqrt(x.size + 1), 0.25, 0.9))
        layers = [dots(x, y, BLUE, 4, alpha=alpha), line(ends, ends, INK, 0.8)]
        title = [direction(cause, effect), where, f"{RHO} = {part.rho.item():.2f}", note]
        labels = f"predicted {name}", f"observed {name}"
        return panel(layers, title, labels, (300, 300), xlim=ends, ylim=ends)

    return style.layout(one_panel, slices(result, "rho"))


def draw_map(result: xr.Dataset) -> Figure:
    (cause, effect), reach = panels.predicted_link(result), maps.reach(result.residual)
    quantity = with_units(f"observed \N{MINUS SIGN} predicted {cause}", result.residual)

    def one_panel(where: str, part: xr.Dataset) -> Figure:
        return maps.diverging(
            part, part.residual, quantity, reach, [direction(cause, effect), where]
        )

    return style.layout(one_panel, slices(result, "rho"))
