"""A variable's states as a lazy array."""

from collections.abc import Hashable
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from gccm_xr.analyses.call import checked, surveyed
from gccm_xr.analyses.tune import with_E_tuned
from gccm_xr.data import screening
from gccm_xr.data.embedding import Embedding
from gccm_xr.data.extremes import Extremes
from gccm_xr.data.fill_codes import Coding, extremes_before_resampling, refuse_fill_codes
from gccm_xr.data.survey import Profile
from gccm_xr.data.trend import Trend
from gccm_xr.options import Options
from gccm_xr.tasks import apart, task


def _trend(
    profile: Profile,
    unresampled: Extremes | None,
    *,
    coding: Coding,
    detrend: bool | str,
    only_slice: bool,
) -> Trend:
    """The states are lazy, so their checks wait until they are computed."""
    refuse_fill_codes([(coding, unresampled or profile.extremes)])
    if only_slice and (problem := screening.problem(coding, profile, detrend)):
        raise ValueError(problem)
    return Trend.fit(profile.sums) if screening.detrends(profile, detrend) else Trend()


def embed(ds: xr.Dataset, name: Hashable, options: Options) -> xr.DataArray:
    inputs, options = checked(ds, [name], [name], options, ["lag", "ring", "south", "east"])
    embedding = Embedding.of(with_E_tuned(inputs, options), name)
    inputs.check(embedding, name)
    if Coding.of(name, inputs.arrays[name]).history.ranges:  # only the values can settle that
        inputs = surveyed(inputs, {(name,): 0}, options)
    space, array, reader = inputs.space, inputs.arrays[name], inputs.reader

    layers = [inputs.layer(name, at) for at in inputs.slices]
    # Sharing the source's chunks would hold all of them until the fit ends.
    profiles = apart([reader.profile(layer) for layer in layers])
    unresampled = extremes_before_resampling({name: array}).get(name)
    known = {"coding": Coding.of(name, array), "detrend": options.detrend}
    trends = [task(_trend, p, unresampled, **known, only_slice=len(layers) == 1) for p in profiles]
    reader, maps = reader.with_halo(embedding.reach), zip(layers, trends, strict=True)
    stacked = da.stack([space.restore(reader.embed(one, embedding, trend)) for one, trend in maps])
    data = stacked.reshape(*inputs.slice_sizes.values(), *stacked.shape[1:])
    coords: dict[Hashable, Any] = {"ring": ("lag", embedding.lag_orders)}
    coords["lag"] = np.arange(data.shape[-1]) if embedding.stack else embedding.orders
    if embedding.stack:
        south, east = np.concatenate(embedding.rings).T
        coords |= {"south": ("lag", south), "east": ("lag", east)}
    embedded = xr.DataArray(data, coords, (*inputs.slice_sizes, *space.dims, "lag"), name)
    return embedded.assign_coords(array.coords).transpose(*array.dims, "lag")
