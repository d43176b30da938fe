"""Showing and saving figures, while the user's own choice of backends stays as it is."""

import importlib
import io
import os
import sys
from pathlib import Path
from typing import Any

import holoviews as hv
import matplotlib as mpl

from gccm_xr._files import replacing

FORMATS = ("png", "svg", "pdf", "tif", "tiff", "html")
_DPI = 300


def register() -> None:
    """Make both backends known. `hv.extension` would also switch to one, and Matplotlib to Agg."""
    ipython = sys.modules.get("IPython")
    if ipython and ipython.get_ipython() and not hv.Store.loaded_backends():
        hv.extension("bokeh", logo=False)  # a notebook with no choice made needs one to display
    chosen = hv.Store.current_backend
    for backend in "bokeh", "mpl":
        importlib.import_module(f"holoviews.plotting.{backend}")
    hv.Store.set_current_backend(chosen)


def file_format(path: str | os.PathLike) -> str:
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in FORMATS:
        raise ValueError(f"path={str(path)!r} must end in one of .{', .'.join(FORMATS)}")
    return suffix


def render(figure: Any, suffix: str) -> bytes:
    """The contents of a figure's file."""
    if suffix == "html":
        from bokeh.embed import file_html

        return file_html(hv.render(figure, "bokeh"), "inline", "gccm_xr").encode()
    buffer = io.BytesIO()
    # Journals refuse the default, Type 3. In SVG, text stays text, in any script.
    with mpl.rc_context({"pdf.fonttype": 42, "svg.fonttype": "none"}):
        drawn = hv.renderer("matplotlib").get_plot(figure).state  # hv.render draws twice
        drawn.savefig(buffer, format=suffix, dpi=_DPI, bbox_inches="tight", facecolor="white")
    return buffer.getvalue()


def save(figure: Any, path: str | os.PathLike) -> None:
    content = render(figure, file_format(path))
    with replacing(path) as draft:
        draft.write_bytes(content)
