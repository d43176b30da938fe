"""Every link's skill, from row to column."""

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr

from gccm_xr.plot import text
from gccm_xr.plot.heatmap import heatmap
from gccm_xr.plot.panels import layout, limits, lines, link_slices


def matrix(result: xr.Dataset) -> hv.Overlay | hv.Layout:
    parts = list(link_slices(result))
    positions, names = pd.factorize(np.append(result.cause, result.effect))
    row, column = np.split(positions, 2)
    clim = limits(0, result.rho_full, margin=0)
    linked = "directly linked" if "rho_partial" in result else "linked"

    def draw(item: tuple[str, xr.Dataset]) -> hv.Overlay:
        where, part = item

        def grid(values: xr.DataArray, absent: float) -> np.ndarray:
            cells = np.full((len(names), len(names)), absent)
            cells[row, column] = values
            return cells

        return heatmap(
            grid(part.rho_full, np.nan),
            ("X", list(names)),
            ("Y", list(names)),
            lines(f"Links {text.direction('X', 'Y')}", where, f"* {linked}; outlined: leads"),
            clim=clim,
            outlined=grid(part.leads, False),
            starred=grid(part.verdict == "linked", False),
        )

    return layout(parts, draw)
