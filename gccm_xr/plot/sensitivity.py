"""The figure of `sensitivity`: a row for each variant."""

import numpy as np
import xarray as xr

from gccm_xr.plot import style
from gccm_xr.plot.panels import SKILL, direction, limits, slices
from gccm_xr.plot.style import BLUE, GREY, ORANGE, Figure, dots, line, panel


def draw_variants(result: xr.Dataset) -> Figure:
    xlim = limits(0, result.rho_full)

    def one_panel(where: str, part: xr.Dataset) -> Figure:
        y, links = (
            -np.arange(part.sizes["variant"]),
            [part.isel(link=i) for i in range(part.sizes["link"])],
        )
        ends = y[-1] - 0.6, 0.6
        layers, arrows = [line(0, ends, GREY, 0.7)], {}
        for link, color, marker in zip(links, (BLUE, ORANGE), "os", strict=False):
            name = arrows[link.link.item()] = direction(link.cause.item(), link.effect.item())
            layers.append(line(link.rho_full[0].item(), ends, color, 0.8, line_dash="dotted"))
            layers.append(
                dots(link.rho_full, y, color, 7, {"rho": link.rho_full}, marker=marker, label=name)
            )
        both = zip(part.verdict.to_numpy(), part.direction.to_numpy(), strict=True)
        answers = [
            verdict if way == "undetermined" else f"{verdict}, {arrows.get(way, way)}"
            for verdict, way in both
        ]
        names = [
            each if answer == answers[0] else f"{each} ({answer})"
            for each, answer in zip(part.variant.to_numpy(), answers, strict=True)
        ]
        title = [where, f"{answers[0]}, unless a row says otherwise"]
        ylim = ends[0], ends[1] + len(links)
        axes: dict = {"xlim": xlim, "ylim": ylim, "yticks": zip(y, names, strict=True)}
        return panel(layers, title, (SKILL, ""), (style.WIDTH, 21 * np.ptp(ylim)), **axes)

    return style.layout(one_panel, slices(result, "verdict", "variant"))
