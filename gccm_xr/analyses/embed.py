"""A variable's states as a lazy array."""

from collections.abc import Hashable, Mapping
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from gccm_xr._task import task
from gccm_xr.analyses import screening
from gccm_xr.analyses.fill_codes import Coding, extremes_before_resampling, refuse_fill_codes
from gccm_xr.analyses.idle import refuse_idle
from gccm_xr.analyses.settings import check_keywords
from gccm_xr.analyses.study import Study
from gccm_xr.analyses.tune import choose_dimensions
from gccm_xr.engine.extremes import Extremes
from gccm_xr.engine.survey import Profile
from gccm_xr.engine.tasks import apart
from gccm_xr.engine.trend import Trend

KEYWORDS = ("E", "tau", "focal", "stack", "directions", "detrend", "graph", "preset")


def _trend(
    profile: Profile,
    unresampled: Extremes | None,
    *,
    coding: Coding,
    dtype: np.dtype,
    detrend: bool | str,
    only_slice: bool,
) -> Trend:
    """The states are lazy, so their checks wait until they are computed."""
    refuse_fill_codes([(coding, unresampled or profile.extremes)])
    if only_slice and (problem := screening.problem(coding.name, profile, dtype, detrend)):
        raise ValueError(problem)
    return Trend.fit(profile.scatter) if screening.detrends(profile, detrend) else Trend()


def embed(ds: xr.Dataset, name: Hashable, options: Mapping[str, Any]) -> xr.DataArray:
    check_keywords("embed", options, KEYWORDS)
    study = Study(ds, [name], options)
    refuse_idle(study, options, [name])
    study.reserve(["lag", "ring", "south", "east"])
    if study.settings.is_auto(name):
        choose_dimensions(study, {name: study.survey({(name,): 0})[name,]})
    space, array, detrend = study.space, study.arrays[name], study.settings.detrend
    embedding = study.settings.embedding(name)
    study.check(embedding, name)

    layers = [study.layer(name, at) for at in study.slices]
    # Sharing the source's chunks would hold all of them until the fit ends.
    profiles = apart([study.atlas.profile(layer) for layer in layers])
    unresampled = extremes_before_resampling(array)
    known = {"coding": Coding.of(name, array), "dtype": array.dtype, "detrend": detrend}
    trends = [task(_trend, p, unresampled, **known, only_slice=len(layers) == 1) for p in profiles]
    atlas, maps = study.atlas.with_halo(embedding.reach), zip(layers, trends, strict=True)
    stacked = da.stack([space.restore(atlas.embed(one, embedding, trend)) for one, trend in maps])
    data = stacked.reshape(*study.extra.values(), *stacked.shape[1:])
    coords: dict[Hashable, Any] = {"ring": ("lag", embedding.lag_orders)}
    coords["lag"] = np.arange(data.shape[-1]) if embedding.stack else embedding.orders
    if embedding.stack:
        south, east = np.concatenate(embedding.rings).T
        coords |= {"south": ("lag", south), "east": ("lag", east)}
    embedded = xr.DataArray(data, coords, (*study.extra, *space.dims, "lag"), name)
    return embedded.assign_coords(array.coords).transpose(*array.dims, "lag")
