"""A network in layers, with causes above their effects. One step along an axis is a pixel."""

from collections.abc import Mapping
from textwrap import fill
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import xarray as xr

from gccm_xr.data.digraph import to_networkx
from gccm_xr.plot import style
from gccm_xr.plot.panels import limits, literal, slices
from gccm_xr.plot.style import BLUE, GREY, INK, ORANGE, Figure, line, panel, words

_COLORS = {"positive": BLUE, "negative": ORANGE, "mixed": GREY}
_LETTER, _LINE, _LETTERS = 7.5, 15, 16  # a letter's width and a line's height; letters to a line
_LAYER, _GAP, _HEAD, _ROW = (
    95,
    45,
    9,
    6,
)  # between layers and boxes; an arrow's head; boxes to a row
_BENDS = 0, *(side * bend for bend in (45, 90, 135, 180, 240, 320) for side in (1, -1))


class _Box(NamedTuple):
    centre: np.ndarray
    half: np.ndarray
    text: str

    def holds(self, points: np.ndarray, margin: float) -> np.ndarray:
        return (np.abs(points - self.centre) < self.half + margin).all(axis=1)


def _layers(graph: nx.DiGraph) -> list[list[str]]:
    """Links without an arrow are laid out their likelier way. Maps without a link come last."""
    order = nx.DiGraph()
    for a, b, _ in sorted(
        graph.edges(data=True),
        key=lambda e: (not e[2]["directed"], -np.nan_to_num(e[2]["direction_support"])),
    ):
        order.add_nodes_from((a, b))
        if not nx.has_path(order, b, a):
            order.add_edge(a, b)
    layers = [sorted(layer) for layer in nx.topological_generations(order.reverse())][::-1]
    across = {name: i - len(layer) / 2 for layer in layers for i, name in enumerate(layer)}
    for layer in [*layers[1:], *layers[::-1]] * 3:  # each moves towards its neighbours
        layer.sort(key=lambda name: np.mean([across[n] for n in nx.all_neighbors(order, name)]))
        across |= {name: i - (len(layer) - 1) / 2 for i, name in enumerate(layer)}
    alone = list(nx.isolates(graph))
    return layers + [alone[start : start + _ROW] for start in range(0, len(alone), _ROW)]


def _boxes(graph: nx.DiGraph) -> dict[str, _Box]:
    texts = {name: fill(name, _LETTERS) for name in graph}
    halves = {
        name: np.array([_LETTER * max(map(len, lines), default=1) + 18, _LINE * len(lines) + 12])
        / 2
        for name, lines in ((name, text.splitlines()) for name, text in texts.items())
    }
    width, height = np.max([*halves.values()], axis=0) * 2 + [_GAP, _LAYER - 27]
    return {
        name: _Box(
            np.array([(i - (len(layer) - 1) / 2) * max(width, 125), -row * height]),
            halves[name],
            texts[name],
        )
        for row, layer in enumerate(_layers(graph))
        for i, name in enumerate(layer)
    }


def _route(start: _Box, end: _Box, boxes: Mapping[str, _Box]) -> np.ndarray:
    """(point, 2): the least bent curve from one box to another that misses the rest."""
    along, step = np.linspace(0, 1, 120)[:, None], end.centre - start.centre
    sideways = np.array([-step[1], step[0]]) / np.hypot(*step)
    curves = [
        start.centre + along * step + 2 * along * (1 - along) * bend * sideways for bend in _BENDS
    ]
    others = [box for box in boxes.values() if box is not start and box is not end]
    curve = min(curves, key=lambda curve: sum(box.holds(curve, 8).any() for box in others))
    return curve[~start.holds(curve, 2) & ~end.holds(curve, 3)]


def _with_head(curve: np.ndarray) -> np.ndarray:
    back = complex(*(curve[-3] - curve[-1]))
    barbs = _HEAD * back / abs(back) * np.exp([0.4j, -0.4j])
    left, right = curve[-1] + np.column_stack([barbs.real, barbs.imag])
    return np.vstack([curve, [np.nan, np.nan], left, curve[-1], right])


def _label_place(
    curve: np.ndarray, curves: list[np.ndarray], taken: list[np.ndarray]
) -> np.ndarray:
    """Beside a curve, where other curves and labels are farthest away."""
    middle = curve[len(curve) // 4 : 3 * len(curve) // 4 : 3]
    places = np.vstack([middle + np.array([shift, 0]) for shift in (28, -28, 38, -38)])

    def room(others: list[np.ndarray], needed: tuple[int, int]) -> np.ndarray:
        return np.abs((places[:, None] - np.vstack(others)) / needed).max(axis=2).min(axis=1)

    clear = np.minimum(room(curves, (25, 8)), room(taken, (52, 18))).clip(max=1)
    return places[np.argmax(clear - 1e-3 * np.hypot(*(places - middle.mean(axis=0)).T))]


def _drawn(where: str, part: xr.Dataset) -> Figure:
    graph = to_networkx(part)
    boxes = _boxes(graph)
    edges = [(a, b, data) for a, b, data in graph.edges(data=True) if data["directed"] or a < b]
    curves = [_route(boxes[a], boxes[b], boxes) for a, b, _ in edges]
    frames = [
        box.centre + box.half * np.linspace([-1, y], [1, y], 9)
        for box in boxes.values()
        for y in (-1, 0, 1)
    ]
    strokes: dict[tuple[str, bool], list] = {}
    layers, places = [], [box.centre for box in boxes.values()]
    for (*_, data), curve in zip(edges, curves, strict=True):
        stroke = _with_head(curve) if data["directed"] else curve
        strokes.setdefault((data["sign"], data["directed"]), []).extend([stroke, [np.nan, np.nan]])
        if data["directed"] and data["sign"] != "mixed" and np.isfinite(data["slope"]):
            places.append(_label_place(curve, [*curves, *frames], places))
            text = f"{data['slope']:+.3g}".replace("-", "\N{MINUS SIGN}")
            layers.append(words(places[-1][:1], places[-1][1:], [text], _COLORS[data["sign"]]))
    for (sign, directed), parts in sorted(strokes.items()):
        look: dict[str, Any] = (
            {"label": sign}
            if directed
            else {"label": f"{sign}, no direction", "line_dash": "dashed"}
        )
        x, y = np.vstack(parts).T
        layers.append(line(x, y, _COLORS[sign], **look))

    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1], [np.nan, np.nan]])
    outlines = np.vstack([box.centre + box.half * corners for box in boxes.values()])
    centres = np.array([box.centre for box in boxes.values()])
    layers += [
        line(outlines[:, 0], outlines[:, 1], INK, 0.9),
        words(centres[:, 0], centres[:, 1], [literal(box.text) for box in boxes.values()]),
    ]
    x, y = np.vstack([outlines, *curves, *places]).T
    (left, right), (bottom, top) = limits(x, margin=0), limits(y, margin=0)
    side = max(30, (300 - right + left) / 2)
    xlim, ylim = (left - side, right + side), (bottom - 10, top + 20 + 19 * len(strokes))
    with_slopes = ", with slopes" if len(places) > len(boxes) else ""
    title = [f"Direct links{with_slopes}" if edges else "No direct link detected", where]
    size = np.ptp(xlim), np.ptp(ylim)
    return panel(layers, title, ("", ""), size, xlim=xlim, ylim=ylim, xaxis=None, yaxis=None)


def draw_network(result: xr.Dataset) -> Figure:
    return style.layout(_drawn, slices(result, "direct", "link"))
