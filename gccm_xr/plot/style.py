"""One look in both backends. Options name their backend, so the user's current one never counts."""

from collections.abc import Sequence
from typing import Any

import holoviews as hv
from matplotlib.artist import setp
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from gccm_xr.plot.backends import register
from gccm_xr.plot.text import literal

register()

# From Okabe and Ito's palette for colour-blind readers.
BLUE, ORANGE, GREY, PALE, INK = "#0072B2", "#D55E00", "#999999", "#F1F1F1", "#222222"
WIDTH, HEIGHT = 340, 250  # of a panel's axes, in pixels
PIXELS_PER_INCH = 100
_POINTS = {"title": 10, "labels": 9, "ticks": 8, "legend": 8}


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
        {"line_alpha": 0, "fill_alpha": alpha},
        {"facecolor": color, "linewidth": 0, "alpha": alpha},
        color=color,
        show_legend=bool(label),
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


def blank() -> hv.Curve:
    """Stands in for colours that are all missing, about which HoloViews would warn."""
    return line([], [], INK)


def colored(element: Any, label: str, clim: tuple[float, float], cmap: str) -> Any:
    """An element with a colour bar."""

    def colorbar(plot: Any, _: Any) -> None:
        # HoloViews' own lands on top of axes that are not square.
        axes = plot.handles["axis"]
        scale = ScalarMappable(Normalize(*clim), cmap)
        bar = axes.figure.colorbar(scale, cax=axes.inset_axes([1.04, 0, 0.04, 1]))
        bar.set_label(label, size=_POINTS["labels"])
        bar.ax.tick_params(labelsize=_POINTS["ticks"])

    bokeh = {
        "colorbar": True,
        "clabel": literal(label),
        "colorbar_opts": {"title_text_font_style": "normal", "width": 12},
        "tools": ["hover"],
        "hover_tooltips": ["value"],
    }
    clear = {"NaN": (0, 0, 0, 0)}
    return styled(
        element, bokeh, {"hooks": [colorbar]}, clim=clim, cmap=cmap, clipping_colors=clear
    )


def colored_dots(x: Any, y: Any, values: Any, size: float) -> hv.Points:
    return styled(
        hv.Points((x, y, values), vdims="value"),
        {"size": size, "line_alpha": 0},
        {"s": (0.75 * size) ** 2, "linewidth": 0},
        color="value",
    )


def _finish_matplotlib(plot: Any, _: Any) -> None:
    axes = plot.handles["axis"]
    axes.minorticks_off()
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


def _finish_bokeh(plot: Any, _: Any) -> None:
    plot.state.sizing_mode = None  # HoloViews says "fixed" but gives no width, which Bokeh logs
    plot.state.toolbar.autohide = True


def panel(
    layers: Sequence[Any],
    title: str,
    xlabel: str,
    ylabel: str,
    *,
    size: tuple[float, float] = (WIDTH, HEIGHT),
    legend: bool = False,
    **axes: Any,
) -> hv.Overlay:
    """Layers on labelled axes. A legend goes in the top left, so leave room there."""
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
        "hooks": [_finish_bokeh],
        "shared_axes": False,
    }
    mpl = {
        "aspect": width / height,
        # The axes get 77% of a figure.
        "fig_inches": tuple(pixels / PIXELS_PER_INCH / 0.77 for pixels in size),
        "fontsize": _POINTS,
        "hooks": [_finish_matplotlib],
    }
    return styled(
        hv.Overlay(list(layers)),
        bokeh,
        mpl,
        title=literal(title).replace("{", "{{").replace("}", "}}"),  # it is a format string
        xlabel=literal(xlabel),
        ylabel=literal(ylabel),
        show_legend=legend,
        legend_position="top_left",
        show_frame=False,
        **axes,
    )
