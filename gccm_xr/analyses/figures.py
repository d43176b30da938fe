"""Which figure shows which result."""

import os
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import xarray as xr

from gccm_xr.analyses.embed import embed
from gccm_xr.analyses.study import Study
from gccm_xr.analyses.summary import analysis_of, mark_best
from gccm_xr.plot.asymmetry import asymmetry
from gccm_xr.plot.backends import save
from gccm_xr.plot.curves import curves
from gccm_xr.plot.maps import residual_map
from gccm_xr.plot.matrix import matrix
from gccm_xr.plot.scatter import scatter
from gccm_xr.plot.states import state_space
from gccm_xr.plot.tuning import false_share, surface

# By analysis; the first kind is its default.
KINDS: dict[str, dict[str, Callable[[xr.Dataset], Any]]] = {
    "xmap": {"curves": curves, "asymmetry": asymmetry, "matrix": matrix},
    "tune": {"surface": lambda result: surface(mark_best(result))},
    "predict": {"scatter": scatter, "map": residual_map},
    "false_neighbors": {"share": false_share},
}


def _saved(figure: Any, path: str | os.PathLike | None) -> Any:
    if path is not None:
        save(figure, path)
    return figure


def plot(result: xr.Dataset, kind: str | None, path: str | os.PathLike | None) -> Any:
    analysis = analysis_of(result)
    kinds = KINDS[analysis]
    if kind is not None and kind not in kinds:
        raise ValueError(f"kind={kind!r} does not fit a result of {analysis}; use {list(kinds)}")
    return _saved(kinds[kind or next(iter(kinds))](result.compute()), path)


def plot_states(
    ds: xr.Dataset,
    name: Hashable,
    color: Hashable,
    path: str | os.PathLike | None,
    options: Mapping[str, Any],
) -> Any:
    states = embed(ds, name, options)
    names = [name] if color in (None, name) else [name, color]
    study = Study(ds, names, {"graph": options.get("graph")})
    shade = None if color is None else study.arrays[color].rename(color)
    return _saved(state_space(states, shade, study.space.dims), path)
