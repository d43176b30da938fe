"""One look in both backends. Options name their backend, so the user's current one never counts."""

from collections.abc import Sequence
from typing import Any

import holoviews as hv
from matplotlib.text import Text

from gccm_xr.plot.backends import register
from gccm_xr.plot.text import literal

register()

# From Okabe and Ito's palette for colour-blind readers.
BLUE, ORANGE, GREY, PALE, INK = "#0072B2", "#D55E00", "#999999", "#F1F1F1", "#222222"
WIDTH, HEIGHT = 340, 250  # of a panel's axes, in pixels
PIXELS_PER_INCH = 100

Ticks = Sequence[tuple[float, str]]


def styled(element: Any, bokeh: dict | None = None, mpl: dict | None = None, **both: Any) -> Any:
    element = element.opts(backend="bokeh", **both | (bokeh or {}))
    return element.opts(backend="matplotlib", **both | (mpl or {}))


def line(
    x: Any, y: Any, color: str, *, label: str = "", dash: str = "solid", width: float = 2
) -> hv.Curve:
    return styled(
        hv.Curve((x, y), label=literal(label)),
        {"line_width": width, "line_dash": dash},
        {"linewidth": 0.75 * width, "linestyle": dash},
        color=color,
    )


def band(x: Any, low: Any, high: Any, color: str, *, alpha: float, label: str = "") -> hv.Area:
    return styled(
        hv.Area((x, low, high), vdims=["y", "y2"], label=label),
        {"fill_color": color, "line_alpha": 0, "fill_alpha": alpha},
        {"facecolor": color, "linewidth": 0, "alpha": alpha},
    )


def dots(
    x: Any,
    y: Any,
    color: str,
    *,
    size: float = 6,
    square: bool = False,
    alpha: float = 1,
    label: str = "",
    hover: dict[str, Any] | None = None,
) -> hv.Scatter:
    """Markers. The keys of `hover` are plain words; names of variables belong in its values."""
    hover = hover or {}
    tips = {"tools": ["hover"], "hover_tooltips": list(hover)} if hover else {}
    return styled(
        hv.Scatter({"x": x, "y": y, **hover}, "x", ["y", *hover], label=literal(label)),
        {"size": size, "marker": "square" if square else "circle", "line_alpha": 0, **tips},
        {"s": (0.75 * size) ** 2, "marker": "s" if square else "o", "linewidth": 0},
        color=color,
        alpha=alpha,
    )


def words(x: Any, y: Any, text: Any, color: str = INK, *, align: str = "center") -> hv.Labels:
    return styled(
        hv.Labels((x, y, text), ["x", "y"], "text"),
        {"text_color": color, "text_font_size": "11px", "text_align": align},
        {"color": color, "size": 8, "horizontalalignment": align},
    )


def _finish_matplotlib(plot: Any, _: Any) -> None:
    axes = plot.handles["axis"]
    axes.minorticks_off()
    if legend := axes.get_legend():
        legend.set_frame_on(False)
    for each in axes.figure.axes:
        each.get_xticklabels(), each.get_yticklabels()  # ticks exist only once asked for
    for text in axes.figure.findobj(Text):
        text.set_parse_math(False)


def title_option(title: str) -> str:
    """HoloViews treats a title as a format string."""
    return literal(title).replace("{", "{{").replace("}", "}}")


def panel(
    layers: Sequence[Any],
    title: str,
    xlabel: str,
    ylabel: str,
    *,
    size: tuple[float, float] = (WIDTH, HEIGHT),
    legend: str | None = None,
    **axes: Any,
) -> hv.Overlay:
    """Layers on labelled axes; `legend` is "top_left" or "right"."""
    for name in {"xticks", "yticks"} & set(axes):
        axes[name] = [(float(at), literal(label)) for at, label in axes[name]]
    width, height = size
    bokeh = {
        "frame_width": round(width),
        "frame_height": round(height),
        "fontsize": {"title": "13px", "labels": "12px", "ticks": "11px", "legend": "11px"},
        "legend_opts": {"border_line_alpha": 0, "background_fill_alpha": 0, "spacing": 0}
        | {"padding": 2, "margin": 6, "glyph_height": 16, "label_height": 16},
        "backend_opts": {f"{a}axis.axis_label_text_font_style": "normal" for a in "xy"},
        "active_tools": [],
        "shared_axes": False,
    }
    mpl = {
        "aspect": width / height,
        "fig_inches": max(size) / PIXELS_PER_INCH / 0.775,  # the axes' share of a figure
        "fontsize": {"title": 10, "labels": 9, "ticks": 8, "legend": 8},
        "hooks": [_finish_matplotlib],
    }
    return styled(
        hv.Overlay(list(layers)),
        bokeh,
        mpl,
        title=title_option(title),
        xlabel=literal(xlabel),
        ylabel=literal(ylabel),
        show_legend=bool(legend),
        legend_position=legend or "top_left",
        **axes,
    )
