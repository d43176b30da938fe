"""Tables and figures as files for people: CSV, and one self-contained HTML page."""

import html
import os
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from gccm_xr._files import replacing

# A spreadsheet reads a cell that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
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


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def write_csv(table: pd.DataFrame, path: str | os.PathLike) -> None:
    """Write a table with its index. Text that a spreadsheet would run gets a leading apostrophe."""
    safe = table.reset_index().map(_as_text).rename(columns=_as_text)
    with replacing(path) as draft:
        safe.to_csv(draft, index=False, encoding="utf-8-sig")  # Excel needs the mark to read UTF-8


def write_html(
    path: str | os.PathLike,
    title: str,
    table: pd.DataFrame,
    notes: Sequence[str],
    figures: Sequence[tuple[str, str, str]],
    settings: Mapping[str, Any],
) -> None:
    """Write a page that needs no script and no network. A figure is (heading, caption, SVG)."""
    escape = html.escape
    with pd.option_context("display.max_colwidth", None):
        cells = table.to_html(index=False, border=0, na_rep="", float_format="{:.3g}".format)
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title><style>{_STYLE}</style><h1>{escape(title)}</h1>",
        f'<div class="scroll">{cells}</div><h2>How to read this</h2><ul>',
        *(f"<li>{escape(note)}</li>" for note in notes),
        "</ul>",
        *(
            f"<h2>{escape(heading)}</h2><p>{escape(caption)}</p>{svg[svg.index('<svg') :]}"
            for heading, caption, svg in figures
        ),
        "<h2>Settings</h2><table>",
        *(
            f"<tr><th>{escape(name)}</th><td>{escape(str(value))}</td></tr>"
            for name, value in settings.items()
        ),
        "</table></html>",
    ]
    with replacing(path) as draft:
        draft.write_text("\n".join(parts), encoding="utf-8")
