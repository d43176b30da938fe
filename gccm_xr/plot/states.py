"""The reconstructed state space."""

import math
from collections.abc import Hashable, Sequence

import numpy as np
import xarray as xr

from gccm_xr.plot.panels import limits, sample, slices, with_units
from gccm_xr.plot.style import BLUE, GREY, INK, Figure, colored, dots, layout, line, panel, words

_MOST_READ = 250_000  # units a slice
# Bokeh has no third axis, so the unit cube is projected here, the same for both backends.
_PROJECTION = np.array([[1, 0.45, 0], [0, 0.35, 1]])
_EDGES = [[0, 0, 1], [0, 0, 0], [1, 0, 0], [1, 1, 0]]
_WALLS = [[0, 0, 0], [0, 1, 0], [1, 1, 0], [1, 1, 1], [0, 1, 1], [0, 1, 0], [0, 1, 1], [0, 0, 1]]


def _box(points: np.ndarray, names: Sequence[str]) -> tuple[np.ndarray, list]:
    """The points projected, and their cube: far walls, and edges labelled with names and ends."""
    low, high = np.transpose([limits(ring, margin=0) for ring in points])
    along, back, up = ([f"{low[i]:.3g}", names[i], f"{high[i]:.3g}"] for i in range(3))
    steps = np.array([0.06, 0.5, 0.94])
    (wall_x, wall_y), (edge_x, edge_y) = (_PROJECTION @ np.transpose(p) for p in (_WALLS, _EDGES))
    return _PROJECTION @ ((points.T - low) / (high - low)).T, [
        line(wall_x, wall_y, GREY, 0.7),
        line(edge_x, edge_y, INK, 0.8),
        words(steps, -0.06, along),
        words(1.06 + 0.45 * steps, 0.35 * steps - 0.02, back, align="left"),
        words(-0.03, steps, up, align="right"),
    ]


def state_space(
    states: xr.DataArray, shade: xr.DataArray | None, dims: Sequence[Hashable]
) -> Figure:
    """The first three rings of `embed`'s states on the map's `dims`, or two if there are two."""
    rings = {f"ring {r}": states.isel(lag=states.ring == r) for r in np.unique(states.ring)[:3]}
    if len(rings) < 2:
        raise ValueError("a state of one ring has no shape to draw; use E=2 or more")
    data = xr.Dataset({name: ring.mean("lag") for name, ring in rings.items()})
    data = data if shade is None else data.assign(shade=shade)
    step = math.ceil((math.prod(states.sizes[dim] for dim in dims) / _MOST_READ) ** (1 / len(dims)))
    (data,) = xr.broadcast(data.isel(dict.fromkeys(dims, slice(None, None, step))))

    def one_panel(where: str, part: xr.Dataset) -> Figure:
        columns, note = sample(*part.compute().data_vars.values())
        points, labels = columns[: len(rings)], list(rings)
        layers: list = []
        axes = {}
        if len(rings) == 3:
            points, layers = _box(points, labels)
            axes = {"xaxis": None, "yaxis": None, "xlim": (-0.3, 1.8), "ylim": (-0.12, 1.4)}
        x, y = points
        if shade is None:
            cloud = dots(x, y, BLUE, 3, alpha=0.4)
        else:
            clim = limits(np.quantile(columns[-1], [0.02, 0.98]) if x.size else [], margin=0)
            cloud = dots(x, y, "value", 3, {"value": columns[-1]})
            cloud = colored(cloud, with_units(shade.name, shade), clim, "viridis")
        title = [f"States of {states.name}", where, note]
        return panel([*layers, cloud], title, labels[:2], (420, 310), **axes)

    return layout(one_panel, slices(data, next(iter(rings)), *dims))
