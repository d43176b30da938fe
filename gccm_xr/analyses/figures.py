"""Which figure shows which result."""

import os
from collections.abc import Hashable
from typing import Any

import xarray as xr

from gccm_xr.analyses.call import checked
from gccm_xr.analyses.embed import embed
from gccm_xr.analyses.views import loaded, view_of
from gccm_xr.options import Options
from gccm_xr.plot import evidence, kinds, network, response, scores, sensitivity
from gccm_xr.plot.backends import save
from gccm_xr.plot.panels import with_dims
from gccm_xr.plot.states import state_space


def _saved(figure: Any, path: str | os.PathLike | None) -> Any:
    if path is not None:
        save(figure, path)
    return figure


def plot(result: xr.Dataset, kind: str | None, path: str | os.PathLike | None) -> Any:
    view = view_of(result)
    kind = next(iter(view.kinds)) if kind is None else kind
    if kind not in view.kinds:
        raise ValueError(f"kind={kind!r} does not fit this result; use {list(view.kinds)}")
    if empty := [dim for dim, size in result.sizes.items() if not size]:
        raise ValueError(f"this selection holds no {empty[0]}, so there is nothing to draw")
    own = {"response": response, "network": network, "scores": scores, "sensitivity": sensitivity}
    modules = [own[view.figures]] if view.figures else [kinds, evidence, scores]
    draw = next(filter(None, (getattr(each, f"draw_{kind}", None) for each in modules)))
    return _saved(draw(with_dims(loaded(result), *view.rows), **view.plot_options), path)


def plot_states(
    ds: xr.Dataset,
    name: Hashable,
    color: Hashable,
    path: str | os.PathLike | None,
    options: Options,
) -> Any:
    names = [name] if color in (None, name) else [name, color]
    inputs, _ = checked(ds, names, [name], options, ())
    shade = None if color is None else inputs.arrays[color].rename(color)
    return _saved(state_space(embed(ds, name, options), shade, inputs.space.dims), path)
