"""Layers drawn by hvPlot, and the panels that hold them, with one look in both backends."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.artist import setp
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from gccm_xr.plot.backends import register
from gccm_xr.plot.panels import SKILL, literal

register()

type Figure = hv.Overlay | hv.Layout
# From Okabe and Ito's palette for colour-blind readers.
BLUE, ORANGE, GREY, PALE, INK = "#0072B2", "#D55E00", "#999999", "#F1F1F1", "#222222"
PALETTE = BLUE, ORANGE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", INK, GREY
WIDTH, HEIGHT = 340, 250  # of a panel's axes, in pixels
MAX_PANELS = 24


def draw(kind: str, data: Any, *, label: str = "", tips: Iterable[str] = (), **style: Any) -> Any:
    """An hvPlot of `x` and `y`. Users' names belong in the values of `data`, never in its keys."""
    import hvplot  # after `register`, which must see whether a notebook has a backend yet

    plot = hvplot.hvPlot(pd.DataFrame(data) if isinstance(data, dict) else data)
    style |= {"hover": bool(tips), "hover_tooltips": list(tips), "hover_cols": list(tips)}
    style |= {"label": literal(label), "legend": bool(label), "frame_width": WIDTH}
    # In this state hvPlot takes Bokeh's options, and translates them for Matplotlib as well.
    chosen = hv.Store.current_backend, hvplot.extension.compatibility
    hv.Store.current_backend, hvplot.extension.compatibility = "matplotlib", "bokeh"
    try:
        return plot("x", "y", kind, symmetric=False, **style)
    finally:
        hv.Store.current_backend, hvplot.extension.compatibility = chosen


def line(x: Any, y: Any, color: str, width: float = 1.6, **style: Any) -> hv.Curve:
    return draw("line", {"x": x, "y": y}, color=color, line_width=width, **style)


def band(x: Any, low: Any, high: Any, color: str, **style: Any) -> hv.Area:
    style |= {"color": color, "fill_color": color, "line_width": 0}
    return draw("area", {"x": x, "y": low, "y2": high}, y2="y2", stacked=False, **style)


def dots(x: Any, y: Any, color: str, size: float, tips: Mapping = {}, **style: Any) -> Any:
    """Markers `size` pixels wide. `tips` are further columns, which hovering shows."""
    data = {"x": x, "y": y, **tips}
    markers = draw("scatter", data, tips=tips, color=color, size=size**2, line_width=0, **style)
    return markers.opts(s=(0.75 * size) ** 2, backend="matplotlib")  # hvPlot takes width for area


def words(x: Any, y: Any, text: Any, color: str = INK, align: str = "center") -> hv.Labels:
    style: dict = {"text_color": color, "text_align": align, "text_font_size": "11px"}
    labels = draw("labels", {"x": x, "y": y, "text": text}, text="text", **style)
    return labels.opts(size=8, backend="matplotlib")


def image(x: Any, y: Any, values: np.ndarray) -> hv.Image:
    """`values` on (y, x), at evenly spaced centres."""
    return draw("image", xr.DataArray(values, {"y": y, "x": x}, name="value"))


def colored(layer: Any, label: str, clim: tuple[float, float], cmap: str) -> Any:
    """A layer whose `value` is shown by colour, with a colour bar."""
    if np.isnan(layer.range("value")).all():
        return line([], [], INK)  # HoloViews would warn about colours that are all missing

    def colorbar(plot: Any, _: Any) -> None:
        # HoloViews' own lands on top of axes that are not square.
        axes = plot.handles["axis"]
        bar = axes.figure.colorbar(plot.handles["artist"], cax=axes.inset_axes([1.04, 0, 0.04, 1]))
        bar.set_label(label, size=9)
        bar.ax.tick_params(labelsize=8)

    scale = {"clim": clim, "cmap": cmap, "clipping_colors": {"NaN": (0, 0, 0, 0)}}
    bar = {"title_text_font_style": "normal", "width": 12}
    named = {"tools": ["hover"], "hover_tooltips": ["value"], "clabel": literal(label)}
    layer.opts(colorbar=True, colorbar_opts=bar, backend="bokeh", **scale, **named)
    return layer.opts(colorbar=False, hooks=[colorbar], backend="matplotlib", **scale)


def filled(layer: Any, color: str) -> Any:
    """A layer in one colour, wherever it has a `value`."""
    look = {"cmap": [color, color], "clim": (0, 1), "clipping_colors": {"NaN": (0, 0, 0, 0)}}
    for backend in "bokeh", "matplotlib":
        layer.opts(colorbar=False, backend=backend, **look)
    return layer


def _finish_matplotlib(plot: Any, _: Any) -> None:
    axes = plot.handles["axis"]
    if isinstance(locator := axes.xaxis.get_major_locator(), MaxNLocator):
        locator.set_params(nbins=5)  # long numbers would touch
    if len(axes.figure.axes) > 1:  # HoloViews spaces panels before they have labels or colour bars
        axes.get_gridspec().figure = axes.figure
        axes.figure.set_layout_engine("constrained", w_pad=0.1, h_pad=0.1)
    ticks = axes.get_xticklabels()
    if ticks and ticks[0].get_rotation():
        setp(ticks, ha="right", rotation_mode="anchor")
    if legend := axes.get_legend():
        legend.set_frame_on(False)
    for text in [*ticks, *axes.get_yticklabels(), *axes.findobj(Text)]:
        text.set_parse_math(False)


_BOKEH_PANEL = {
    "fontsize": {"title": "13px", "labels": "12px", "ticks": "11px", "legend": "11px"},
    "legend_opts": {"border_line_alpha": 0, "background_fill_alpha": 0, "spacing": 0}
    | {"padding": 2, "margin": 6, "glyph_height": 16, "label_height": 16},
    "active_tools": [],
    "autohide_toolbar": True,
    # HoloViews says that the size is "fixed" but gives no width, which Bokeh logs.
    "backend_opts": {"plot.sizing_mode": None, "plot.axis.axis_label_text_font_style": "normal"},
    "shared_axes": False,
}
_POINTS = {"title": 10, "labels": 9, "ticks": 8, "legend": 8}


def panel(
    layers: list, title: list[str], labels: Sequence[str], size: Any = (WIDTH, HEIGHT), **axes: Any
) -> hv.Overlay:
    """Layers under the lines of a title. A legend goes in the top left, so leave room there."""
    for name in {"xticks", "yticks"} & set(axes):
        axes[name] = [(float(at), literal(label)) for at, label in axes[name]]
    heading = literal("\n".join(filter(None, title)))
    axes["title"] = heading.replace("{", "{{").replace("}", "}}")  # it is a format string
    axes["xlabel"], axes["ylabel"] = map(literal, labels)
    axes["show_legend"] = any(layer.label for layer in layers)
    axes |= {"legend_position": "top_left", "show_frame": False}
    width, height = map(round, size)
    inches = width / 77, height / 77  # 100 pixels an inch, of which the axes get 77%
    figure = hv.Overlay(layers)
    figure.opts(frame_width=width, frame_height=height, backend="bokeh", **_BOKEH_PANEL, **axes)
    axes |= {"aspect": width / height, "fig_inches": inches}
    return figure.opts(fontsize=_POINTS, hooks=[_finish_matplotlib], backend="matplotlib", **axes)


def layout(
    draw_panel: Callable[..., hv.Overlay], arguments: Sequence[tuple], columns: int = 0
) -> Figure:
    """A panel for each tuple of arguments, up to a limit that the title then states."""
    panels = [draw_panel(*some) for some in arguments[:MAX_PANELS]]
    if len(panels) == 1:
        return panels[0]
    columns = columns or (2 if len(panels) in (2, 4) else 3)
    options = panels[0].opts.get(backend="matplotlib").kwargs
    width, height = np.max(
        [p.opts.get(backend="matplotlib").kwargs["fig_inches"] for p in panels], 0
    )
    letters = max((len(label) for _, label in options.get("yticks", ())), default=0)
    width = max(width, 3.7) + 0.07 * letters + 0.1  # room for the title and the tick labels
    inches = columns * width, math.ceil(len(panels) / columns) * (height + 0.7)
    note = f"The first {MAX_PANELS} of {len(arguments)} panels; choose others with .sel"
    both = {"title": note if len(arguments) > MAX_PANELS else "", "shared_axes": False}
    # Synchronised legends chain the panels, until Bokeh overflows its stack.
    empty = hv.Layout().opts(sync_legends=False, backend="bokeh", **both)
    both |= {"sublabel_format": "", "hspace": 0, "vspace": 0, "fig_inches": inches}
    # The panels come last, since `opts` takes a time that grows with the square of their layers.
    return empty.opts(backend="matplotlib", **both).clone(panels).cols(columns)


def heatmap(
    rho: pd.DataFrame,
    title: list[str],
    clim: Any,
    outlined: Any,
    starred: Any = False,
    label: str = SKILL,
) -> hv.Overlay:
    """A table of rho as coloured cells, which hold their numbers if there is room."""
    (height, width), values = rho.shape, rho.to_numpy()
    pixels = np.array([46 * width, 34 * height])
    layers = [colored(image(range(width), -np.arange(height), values), label, clim, "viridis")]
    numbers = np.char.mod("%.2f", values.round(2) + 0) if pixels.max() <= 900 else ""
    labels = np.char.add(numbers, np.where(np.broadcast_to(starred, rho.shape), "*", ""))
    for color, cells in (INK, values > np.mean(clim)), ("white", values <= np.mean(clim)):
        row, column = np.nonzero(cells & (labels != ""))
        if row.size:
            layers.append(words(column, -row, labels[row, column], color))
    row, column = np.nonzero(np.asarray(outlined))
    x, y = 0.46 * np.array([[-1, 1, 1, -1, -1, np.nan], [-1, -1, 1, 1, -1, np.nan]])
    layers.append(line(np.add.outer(column, x).ravel(), np.add.outer(-row, y).ravel(), ORANGE))
    axes: dict = {"xlim": (-0.5, width - 0.5), "ylim": (0.5 - height, 0.5)}
    axes["xticks"] = enumerate(rho.columns)
    axes["yticks"] = zip(-np.arange(height), rho.index, strict=True)
    axes["xrotation"] = 40 if max(map(len, rho.columns)) > 6 else 0
    return panel(layers, title, (rho.columns.name, rho.index.name), pixels.clip(180, 900), **axes)
