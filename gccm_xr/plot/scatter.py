"""Observed against predicted values."""

import holoviews as hv
import numpy as np
import xarray as xr

from gccm_xr.plot import text
from gccm_xr.plot.panels import layout, limits, lines, sample, slices
from gccm_xr.plot.style import BLUE, INK, dots, line, panel


def scatter(result: xr.Dataset) -> hv.Overlay | hv.Layout:
    cause, link = text.predicted_link(result)

    def draw(item: tuple[str, xr.Dataset]) -> hv.Overlay:
        where, part = item
        known = np.flatnonzero(part.residual.notnull())
        chosen, note = sample(known.size)
        x, y, trend = (
            part[name].to_numpy().flat[known[chosen]] for name in ("predicted", "observed", "trend")
        )
        name = text.with_units(f"{cause}, detrended" if trend.any() else cause, part.observed)
        ends = limits(x, y)
        alpha = float(np.clip(15 / np.sqrt(x.size + 1), 0.25, 0.9))
        return panel(
            [dots(x, y, BLUE, size=4, alpha=alpha), line(ends, ends, INK, width=1)],
            lines(link, where, f"{text.RHO} = {part.rho.item():.2f}", note),
            f"predicted {name}",
            f"observed {name}",
            size=(300, 300),
            xlim=ends,
            ylim=ends,
        )

    return layout(slices(result, result.rho.dims), draw)
