"""A table as a CSV file for a spreadsheet."""

import os
from typing import Any

import pandas as pd

from gccm_xr._files import replacing

# A spreadsheet reads a cell that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def write_csv(table: pd.DataFrame, path: str | os.PathLike) -> None:
    """Write a table with its index. Text that a spreadsheet would run gets a leading apostrophe."""
    safe = table.reset_index().map(_as_text).rename(columns=_as_text)
    with replacing(path) as draft:
        safe.to_csv(draft, index=False, encoding="utf-8-sig")  # Excel needs the mark to read UTF-8
