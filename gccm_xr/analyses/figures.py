"""Which figure shows which result."""

import os
from collections.abc import Callable
from typing import Any

import xarray as xr

from gccm_xr.analyses.summary import analysis_of
from gccm_xr.plot.backends import save
from gccm_xr.plot.curves import curves

# By analysis; the first kind is its default.
KINDS: dict[str, dict[str, Callable[[xr.Dataset], Any]]] = {
    "xmap": {"curves": curves},
}


def plot(result: xr.Dataset, kind: str | None, path: str | os.PathLike | None) -> Any:
    analysis = analysis_of(result)
    kinds = KINDS[analysis]
    if kind is not None and kind not in kinds:
        raise ValueError(f"kind={kind!r} does not fit a result of {analysis}; use {list(kinds)}")
    figure = kinds[kind or next(iter(kinds))](result)
    if path is not None:
        save(figure, path)
    return figure
