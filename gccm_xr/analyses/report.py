"""A result's table, figures and settings on one page."""

import json
import os
from contextlib import suppress

import xarray as xr

from gccm_xr.analyses.figures import plot
from gccm_xr.analyses.summary import summary
from gccm_xr.analyses.views import view_of
from gccm_xr.io.report import write_html
from gccm_xr.plot.backends import render
from gccm_xr.plot.panels import NothingToDraw
from gccm_xr.plot.text import direction


def report(result: xr.Dataset, path: str | os.PathLike) -> None:
    view, result = view_of(result), result.compute()
    table = summary(result, view.report_columns).reset_index()
    if "cause" in view.columns:
        table["link"] = list(map(direction, table.pop("cause"), table.pop("effect")))
    settings = dict(result.attrs)
    settings = json.loads(settings.pop("settings", "{}")) | settings
    settings = {name: "default" if value is None else value for name, value in settings.items()}
    figures = []
    for name, kind in view.kinds.items():
        with suppress(NothingToDraw):
            if kind.reported(result):
                svg = render(plot(result, name, None), "svg").decode()
                figures.append((kind.heading, kind.caption, svg))
    write_html(path, view.title, table, view.notes, figures, settings)
