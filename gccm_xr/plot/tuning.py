"""Figures for choosing an embedding."""

import numpy as np
import xarray as xr

from gccm_xr.plot.panels import limits, mark_best, slices, with_dims
from gccm_xr.plot.style import BLUE, ORANGE, Figure, dots, heatmap, layout, line, panel
from gccm_xr.plot.text import SKILL

_AXIS_LETTERS = 45  # about as many as fit along an axis
# In the order in which they claim the figure's two axes.
_AXES = {
    "E": "E (rings)",
    "theta": "theta (locality)",
    "k": "k (neighbours)",
    "tau": "tau (steps between rings)",
}


def _profile(score: xr.DataArray, title: list[str], label: str, ylim: tuple, *more: dict) -> Figure:
    (axis,) = map(str, score.dims)
    x, tips = np.arange(score.size), {axis: score[axis], score.name: score}
    ticks = [(i, f"{value:g}") for i, value in enumerate(score[axis].to_numpy())]
    letters = score.size * (1 + max(len(word) for _, word in ticks))
    ticks = ticks[:: 1 + letters // _AXIS_LETTERS]
    layers = [line(x, score, BLUE), dots(x, score, BLUE, 6, tips), *more]
    xlim = -0.5, score.size - 0.5
    return panel(layers, title, (_AXES[axis], label), xticks=ticks, xlim=xlim, ylim=ylim)


def surface(result: xr.Dataset) -> Figure:
    """Rho over the first two axes that vary."""
    axes = [axis for axis in _AXES if axis in result.coords]
    result = with_dims(mark_best(result)[["rho", "best"]], *axes)
    shown = [axis for axis in axes if result.sizes[axis] > 1][:2] or ["E"]
    name, target = result.attrs.get("variable"), result.attrs.get("target")
    source = "its own states" if target == name else f"the states of {name}"
    heading = f"{target} from {source}" if name else ""

    def draw(where: str, part: xr.Dataset) -> Figure:
        if len(shown) == 1:
            at = np.flatnonzero(part.best)
            best = dots(at, part.rho[at], ORANGE, 10, marker="s")
            title = [heading, where + ("; square: best" if at.size else "")]
            return _profile(part.rho, title, SKILL, limits(result.rho), best)
        across, up = shown
        part = part.transpose(up, across).sortby(up, ascending=False)
        rho = part.rho.to_pandas().rename(index="{:g}".format, columns="{:g}".format)
        rho = rho.rename_axis(index=_AXES[up], columns=_AXES[across])
        title = [heading, where + ("; outlined: best" if part.best.any() else "")]
        return heatmap(rho, title, limits(result.rho, margin=0), outlined=part.best)

    return layout(draw, slices(result, "rho", *shown))


def false_share(result: xr.Dataset) -> Figure:
    def draw(where: str, part: xr.Dataset) -> Figure:
        title, ylim = [result.attrs.get("variable", ""), where], limits(0, result.false_share)
        return _profile(part.false_share, title, "share of false neighbours", ylim)

    return layout(draw, slices(with_dims(result, "E"), "false_share", "E"))
