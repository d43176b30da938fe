"""How much better each link predicts than its reverse, one row a pair."""

import holoviews as hv
import numpy as np
import xarray as xr

from gccm_xr.plot import text
from gccm_xr.plot.panels import layout, limits, lines, link_slices, pairs
from gccm_xr.plot.style import BLUE, GREY, INK, WIDTH, dots, line, panel

MAX_ROWS = 100
_ROW_PIXELS = 26
_COLORS = {"linked": BLUE, "no link detected": GREY, "not tested": INK}


def asymmetry(result: xr.Dataset) -> hv.Overlay | hv.Layout:
    parts = list(link_slices(result))
    if result.rho_asymmetry.isnull().all():
        raise ValueError("asymmetry needs both links of a pair; call xmap with bidirectional=True")
    firsts = [pair[0] for pair in pairs(result)]
    note = f"the first {MAX_ROWS} of {len(firsts)} pairs" if len(firsts) > MAX_ROWS else ""
    question = "verdicts: direct link given the controls" if "rho_partial" in result else ""
    xlim = limits(0, result.rho_asymmetry, result.rho_asymmetry_low, result.rho_asymmetry_high)

    def draw(item: tuple[str, xr.Dataset]) -> hv.Overlay:
        where, part = item
        part = part.isel(link=firsts[:MAX_ROWS])
        n = part.sizes["link"]
        names = np.array([text.link_name(part.isel(link=i)) for i in range(n)])
        key = 0.3 + 0.7 * np.unique(part.verdict).size  # rows that the legend takes
        rows, ylim = -np.arange(n), (0.3 - n, 0.6 + key)
        middle, low, high = (part[f"rho_asymmetry{end}"].values for end in ("", "_low", "_high"))
        layers = [line([0, 0], [ylim[0], 0.6], GREY, width=0.8)]
        for verdict, color in _COLORS.items():
            if (at := part.verdict.to_numpy() == verdict).any():
                ends = np.column_stack([low, high, np.full(n, np.nan)])[at].ravel()
                hover = {"link": names[at], "asymmetry": middle[at]}
                hover |= {"low": low[at], "high": high[at]}
                marks: dict = {"size": 8, "square": color != BLUE, "label": verdict, "hover": hover}
                layers.append(line(ends, rows[at].repeat(3), color))
                layers.append(dots(middle[at], rows[at], color, **marks))
        return panel(
            layers,
            lines("Which link predicts better", where, note, question),
            f"{text.RHO} minus the reverse link's, with 95% interval",
            "link",
            size=(WIDTH, _ROW_PIXELS * (n + key + 0.3)),
            legend=True,
            xlim=xlim,
            ylim=ylim,
            yticks=list(zip(rows, names, strict=True)),
        )

    return layout(parts, draw)
