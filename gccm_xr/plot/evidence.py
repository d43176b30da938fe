"""Figures of what decided a pair's verdict and its direction."""

import math
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gccm_xr.plot import panels, style
from gccm_xr.plot.panels import Unavailable, direction, limits
from gccm_xr.plot.style import BLUE, GREY, INK, ORANGE, Figure, dots, line, panel

ALPHA, _LEAST_Q = 0.05, 1e-4


def q_place(q: Any, low: float, high: float) -> Any:
    """Where q lies on an axis that runs from 1 at `low` to the least shown at `high`."""
    return np.interp(-np.log10(q), [0, -math.log10(_LEAST_Q)], [low, high])


def lines_of(link: xr.Dataset) -> pd.Series:
    """Each line's q. Results of version 0.1.0, and selections of lines, show the pair's alone."""
    if "line" in link.dims and link.line_q_value.min() == link.q_value:
        return link.line_q_value.to_series().dropna()
    return pd.Series({"all lines": link.q_value.item()})


def verdict_title(link: xr.Dataset, where: str, p_or_q: str, direct: bool) -> list[str]:
    *pair, verdict, q = (link[name].item() for name in ("cause", "effect", "verdict", "q_value"))
    question = fill(f"{panels.direct_link(link, *pair)}:", 40) if direct else ""
    answer = verdict if np.isnan(q) else f"{verdict}, {p_or_q} = {q:.2g}"
    return [" and ".join(pair), where, question, answer]


def draw_evidence(result: xr.Dataset, direct: bool = False) -> Figure:
    """The q of each line of evidence in the link test, one panel a pair."""
    if "line" not in result.dims or result.line_q_value.isnull().all():
        raise Unavailable("no pair has lines of evidence; see `reason`, or compute the result anew")
    ticks = [(q_place(q, 0, 1), f"{q:g}") for q in (1, ALPHA, 1e-3)] + [(1, f"\u2264{_LEAST_Q:g}")]
    names = result.line.to_numpy()
    rows, ylim = -np.arange(len(names)), (0.4 - len(names), 0.6)

    def one_panel(where: str, part: xr.Dataset, positions: list[int]) -> Figure:
        link = part.isel(link=positions[0])
        q, layers = link.line_q_value.to_numpy(), [line(q_place(ALPHA, 0, 1), ylim, INK, 0.7)]
        for color, shown in (BLUE, q <= ALPHA), (GREY, q > ALPHA):
            if shown.any():
                layers.append(dots(q_place(q[shown], 0, 1), rows[shown], color, 8, {"q": q[shown]}))
        jumps = "shared jumps: calm parts only" if link.shared_jumps else ""
        axes: dict = {"xticks": ticks, "yticks": zip(rows, names, strict=True), "ylim": ylim}
        title = [*verdict_title(link, where, "q", direct), jumps]
        return panel(layers, title, ("q", "line of evidence"), xlim=(-0.05, 1.05), **axes)

    return style.layout(one_panel, panels.by_pair(result))


def draw_direction(result: xr.Dataset, direct: bool = False) -> Figure:
    """What each clue adds to the odds on a pair's first link, against its reverse."""
    if "clue" not in result.dims or result.direction_by_clue.isnull().all():
        raise Unavailable(
            "no pair has clues to direction; see `reason`, or compute the result anew"
        )
    names = result.clue.to_numpy()
    rows, ylim = -np.arange(len(names)), (0.4 - len(names), 1.6)
    xlim = limits(result.direction_by_clue, -result.direction_by_clue, [-1, 1])

    def one_panel(where: str, part: xr.Dataset, positions: list[int]) -> Figure:
        link = part.isel(link=positions[0])
        pair, parts = (link.cause.item(), link.effect.item()), link.direction_by_clue.to_numpy()
        layers = [line(0, [ylim[0], 0.5], GREY, 0.7)]
        for color, way, shown in (BLUE, pair, parts > 0), (ORANGE, pair[::-1], parts <= 0):
            if shown.any():
                x, y = parts[shown], rows[shown]
                layers.append(line(np.outer(x, [0, 1, np.nan]).ravel(), y.repeat(3), color))
                layers.append(dots(x, y, color, 8, {"log odds": x}, label=f"for {direction(*way)}"))
        support = f"support for {direction(*pair)}: {link.direction_support.item():.2f}"
        named = panels.named_direction(link)
        answer = f"direction: {direction(*named) if named else 'undetermined'}"
        title = [*verdict_title(link, where, "q", direct), answer, support]
        axes: dict = {"yticks": zip(rows, names, strict=True), "xlim": xlim, "ylim": ylim}
        return panel(layers, title, ("part of the log odds", "clue"), **axes)

    return style.layout(one_panel, panels.by_pair(result))
