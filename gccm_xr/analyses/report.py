"""A result's table, figures and settings on one page, which needs no script and no network."""

import json
import os
from contextlib import suppress
from html import escape

import pandas as pd
import xarray as xr

from gccm_xr._files import replacing
from gccm_xr.analyses.figures import plot
from gccm_xr.analyses.summary import summary
from gccm_xr.analyses.views import loaded, view_of
from gccm_xr.plot.backends import render
from gccm_xr.plot.panels import Unavailable, direction

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 78rem; margin: 2rem auto;
       padding: 0 1rem }
h2 { margin-top: 2rem; font-size: 1.2rem }
p, li { max-width: 48rem }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .55rem; border-bottom: 1px solid #ddd; text-align: left }
.scroll td { white-space: nowrap }
svg { max-width: 100%; height: auto }
"""


def report(result: xr.Dataset, path: str | os.PathLike) -> None:
    view, result = view_of(result), loaded(result)
    table = summary(result, view.report_columns).reset_index()
    if "cause" in view.columns:
        table["link"] = list(map(direction, table.pop("cause"), table.pop("effect"), strict=True))
    with pd.option_context("display.max_colwidth", None):
        cells = table.to_html(index=False, border=0, na_rep="", float_format="{:.3g}".format)
    page = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{view.title}</title><style>{_STYLE}</style><h1>{view.title}</h1>",
        *(f"<p>{escape(sentence)}</p>" for sentence in view.findings(result)),
        f'<div class="scroll">{cells}</div><h2>How to read this</h2><ul>',
        *(f"<li>{escape(note)}</li>" for note in view.notes),
        "</ul>",
    ]
    for name, kind in view.kinds.items():
        with suppress(Unavailable):
            if kind.reported(result):
                svg = render(plot(result, name, None), "svg").decode()
                page.append(f"<h2>{kind.heading}</h2><p>{escape(kind.caption)}</p>")
                page.append(svg[svg.index("<svg") :])
    page.append("<h2>Settings</h2><table>")
    attrs = dict(result.attrs)
    for name, value in (json.loads(attrs.pop("settings", "{}")) | attrs).items():
        shown = "default" if value is None else str(value)
        page.append(f"<tr><th>{escape(name)}</th><td>{escape(shown)}</td></tr>")
    with replacing(path) as draft:
        draft.write_text("\n".join([*page, "</table></html>"]), encoding="utf-8")
