"""The options that only make sense beside the data: variable names, and units to select."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

from gccm_xr.cli import words
from gccm_xr.io.columns import find_column
from gccm_xr.io.sheets import read_sheet
from gccm_xr.io.sources import Source


def variables(ds: xr.Dataset, given: list[str]) -> list[str]:
    """Commas separate names, unless they are part of one."""
    return [name for word in given for name in ([word] if word in ds else words.items([word]))]


def units(ds: xr.Dataset, word: str, storage_options: Mapping[str, Any] | None) -> Any:
    """`lib` or `pred`: a variable's name, the positions in a CSV file, a count or "all"."""
    if word in ds:
        return word
    if not word.lower().endswith(".csv"):
        return words.number(word)
    source = Source.at(word, storage_options)
    with source.reading("positions (one column, or the columns row and col)"):
        table = read_sheet(source, None)
        if table.shape[1] == 1:
            return table.iloc[:, 0].to_numpy()
        return table[[find_column(table, name, "column") for name in ("row", "col")]].to_numpy()
