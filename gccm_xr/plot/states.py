"""The reconstructed state space."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr

from gccm_xr.plot import text
from gccm_xr.plot.panels import layout, limits, lines, sample, slices
from gccm_xr.plot.style import BLUE, GREY, INK, colored, colored_dots, dots, line, panel, words

_MOST_READ = 250_000  # units a slice
# Bokeh has no third axis, so the unit cube is projected here, the same for both backends.
_PROJECTION = np.array([[1, 0], [0.45, 0.35], [0, 1]])
_AXES = np.array([[0, 0, 1], [0, 0, 0], [1, 0, 0], [1, 1, 0]])
_WALLS = np.array(
    [[0, 0, 0], [0, 1, 0], [1, 1, 0], [1, 1, 1], [0, 1, 1], [0, 1, 0], [0, 1, 1], [0, 0, 1]]
)


def _box(ranges: Sequence[tuple[float, float]], names: Sequence[str]) -> list[Any]:
    """The cube's far walls, and three edges labelled with their names and ends."""
    along, back, up = (
        [f"{low:.3g}", name, f"{high:.3g}"] for (low, high), name in zip(ranges, names, strict=True)
    )
    steps = np.array([0.06, 0.5, 0.94])
    (wall_x, wall_y), (axis_x, axis_y) = (_WALLS @ _PROJECTION).T, (_AXES @ _PROJECTION).T
    return [
        line(wall_x, wall_y, GREY, width=0.8),
        line(axis_x, axis_y, INK, width=1),
        words(steps, np.full(3, -0.06), along),
        words(1.06 + 0.45 * steps, 0.35 * steps - 0.02, back, align="left"),
        words(np.full(3, -0.03), steps, up, align="right"),
    ]


def state_space(
    states: xr.DataArray, color: xr.DataArray | None, map_dims: Sequence[Hashable]
) -> hv.Overlay | hv.Layout:
    """The first three rings of `embed`'s states, or two if there are no more."""
    rings = np.unique(states.ring)[:3]
    if rings.size < 2:
        raise ValueError("a state of one ring has no shape to draw; use E=2 or more")
    names = [f"ring {ring}" for ring in rings]
    units = math.prod(states.sizes[dim] for dim in map_dims)
    step = math.ceil((units / _MOST_READ) ** (1 / len(map_dims)))
    data = xr.Dataset(
        {
            n: states.isel(lag=states.ring == r).mean("lag")
            for n, r in zip(names, rings, strict=True)
        }
        | ({} if color is None else {"color": color})
    )
    (data,) = xr.broadcast(data.isel(dict.fromkeys(map_dims, slice(None, None, step))))

    def draw(item: tuple[str, xr.Dataset]) -> hv.Overlay:
        where, part = item
        table = part.to_dataarray().to_numpy().reshape(len(part), -1).T
        table = table[np.isfinite(table).all(axis=1)]
        chosen, note = sample(len(table))
        points, shades = np.hsplit(table[chosen], [rings.size])
        ranges = [limits(column, margin=0) for column in points.T]
        layers, labels = [], names
        axes: dict[str, Any] = {}
        if rings.size == 3:
            low, high = np.transpose(ranges)
            points = (points - low) / (high - low) @ _PROJECTION
            layers, labels = _box(ranges, names), ["", ""]
            axes = {"xaxis": None, "yaxis": None}
            axes |= {"xlim": (-0.3, 1.8), "ylim": (-0.12, 1.4)}
        x, y = points.T
        if color is None:
            cloud = dots(x, y, BLUE, size=3, alpha=0.4)
        else:
            clim = limits(np.quantile(shades, [0.02, 0.98]) if shades.size else [], margin=0)
            label = text.with_units(color.name, color)
            cloud = colored(colored_dots(x, y, shades[:, 0], 3), label, clim, "viridis")
        title = lines(f"States of {states.name}", where, note)
        return panel([*layers, cloud], title, labels[0], labels[1], size=(420, 310), **axes)

    return layout(slices(data, [dim for dim in data.dims if dim not in map_dims]), draw)
