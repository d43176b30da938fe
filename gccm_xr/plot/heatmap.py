"""A grid of rho, with its numbers written in."""

from collections.abc import Sequence
from typing import Any

import holoviews as hv
import numpy as np

from gccm_xr.plot import text
from gccm_xr.plot.style import INK, ORANGE, blank, colored, line, panel, words

_CELL_PIXELS = np.array([46, 34])
_FEWEST_PIXELS, _MOST_PIXELS = 180, 900


def heatmap(
    rho: np.ndarray,
    rows: tuple[str, Sequence[Any]],
    columns: tuple[str, Sequence[Any]],
    title: str,
    *,
    clim: tuple[float, float],
    outlined: np.ndarray,
    starred: np.ndarray | bool = False,
) -> hv.Overlay:
    """Row 0 is at the top. `rows` and `columns` are an axis label and its tick labels."""
    height, width = rho.shape
    wanted = _CELL_PIXELS * (width, height)
    image = hv.Image(rho, vdims="value", bounds=(-0.5, 0.5 - height, width - 0.5, 0.5))
    layers = [colored(image, text.SKILL, clim, "viridis") if np.isfinite(rho).any() else blank()]

    numbers = np.char.mod("%.2f", rho.round(2) + 0) if wanted.max() <= _MOST_PIXELS else ""
    labels = np.char.add(numbers, np.where(np.broadcast_to(starred, rho.shape), "*", ""))
    light = rho > np.mean(clim)
    for color, cells in (INK, light), ("white", ~light & np.isfinite(rho)):
        row, column = np.nonzero(cells & (labels != ""))
        if row.size:
            layers.append(words(column, -row, labels[row, column], color))
    if outlined.any():
        row, column = np.nonzero(outlined)
        x, y = 0.46 * np.array([[-1, 1, 1, -1, -1, np.nan], [-1, -1, 1, 1, -1, np.nan]])
        layers.append(line(np.add.outer(column, x).ravel(), np.add.outer(-row, y).ravel(), ORANGE))
    return panel(
        layers,
        title,
        columns[0],
        rows[0],
        size=tuple(wanted.clip(_FEWEST_PIXELS, _MOST_PIXELS)),
        xticks=list(enumerate(columns[1])),
        yticks=[(-row, label) for row, label in enumerate(rows[1])],
        xrotation=40 if max(len(str(label)) for label in columns[1]) > 6 else 0,
        xlim=(-0.5, width - 0.5),
        ylim=(0.5 - height, 0.5),
    )
