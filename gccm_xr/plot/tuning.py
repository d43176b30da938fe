"""Figures for choosing an embedding."""

import holoviews as hv
import numpy as np
import xarray as xr

from gccm_xr.plot import text
from gccm_xr.plot.heatmap import heatmap
from gccm_xr.plot.panels import layout, limits, lines, slices, with_dims
from gccm_xr.plot.style import BLUE, ORANGE, dots, line, panel

_AXIS_LETTERS = 45  # about as many as fit along an axis
# In the order in which they claim the figure's two axes.
_AXES = {
    "E": "E (rings)",
    "theta": "theta (locality)",
    "k": "k (neighbours)",
    "tau": "tau (steps between rings)",
}


def _labels(axis: xr.DataArray) -> list[str]:
    return [f"{value:g}" for value in axis.to_numpy()]


def _profile(
    score: xr.DataArray, title: str, label: str, ylim: tuple[float, float], *extra: hv.Scatter
) -> hv.Overlay:
    (axis,) = map(str, score.dims)
    x, y = np.arange(score.size), score.to_numpy()
    hover = {axis: score[axis].to_numpy(), str(score.name): y}
    ticks = list(enumerate(_labels(score[axis])))
    letters = score.size * (1 + max(len(word) for _, word in ticks))
    return panel(
        [line(x, y, BLUE), dots(x, y, BLUE, hover=hover), *extra],
        title,
        _AXES[axis],
        label,
        xticks=ticks[:: 1 + letters // _AXIS_LETTERS],
        xlim=(-0.5, score.size - 0.5),
        ylim=ylim,
    )


def surface(result: xr.Dataset) -> hv.Overlay | hv.Layout:
    """Rho over the first two axes that vary; `result` holds ``best``."""
    axes = [axis for axis in _AXES if axis in result.coords]
    result = with_dims(result[["rho", "best"]], *axes)
    shown = [axis for axis in axes if result.sizes[axis] > 1][:2] or ["E"]
    name, target = result.attrs.get("variable"), result.attrs.get("target")
    source = "its own states" if target == name else f"the states of {name}"
    heading = f"{target} from {source}" if name else ""

    def draw(item: tuple[str, xr.Dataset]) -> hv.Overlay:
        where, part = item
        if len(shown) == 1:
            at = np.flatnonzero(part.best)
            best = dots(at, part.rho.to_numpy()[at], ORANGE, size=10, square=True)
            title = lines(heading, where + ("; square: best" if at.size else ""))
            return _profile(part.rho, title, text.SKILL, limits(result.rho), best)
        across, up = shown
        part = part.transpose(up, across).sortby(up, ascending=False)
        return heatmap(
            part.rho.to_numpy(),
            (_AXES[up], _labels(part[up])),
            (_AXES[across], _labels(part[across])),
            lines(heading, where + ("; outlined: best" if part.best.any() else "")),
            clim=limits(result.rho, margin=0),
            outlined=part.best.to_numpy(),
        )

    return layout(slices(result, [dim for dim in result.rho.dims if dim not in shown]), draw)


def false_share(result: xr.Dataset) -> hv.Overlay | hv.Layout:
    result = with_dims(result, "E")

    def draw(item: tuple[str, xr.Dataset]) -> hv.Overlay:
        where, part = item
        title = lines(result.attrs.get("variable", ""), where)
        ylim = limits(0, result.false_share)
        return _profile(part.false_share, title, "share of false neighbours", ylim)

    return layout(slices(result, [dim for dim in result.false_share.dims if dim != "E"]), draw)
