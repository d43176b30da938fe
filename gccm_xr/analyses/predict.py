"""Maps of what the full library predicts."""

import math
from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import xarray as xr

from gccm_xr.analyses.call import checked, provenance, surveyed
from gccm_xr.analyses.map_result import on_map, place_coords
from gccm_xr.analyses.summary import SCORES
from gccm_xr.analyses.xmap import named_links, request_for, with_E_for
from gccm_xr.data.embedding import Embedding
from gccm_xr.estimators import fewest_units
from gccm_xr.options import Options
from gccm_xr.run import Runner
from gccm_xr.search.requests import cross_map

MAX_CELLS = 50_000_000
_MAPS = ("observed", "predicted", "residual", "trend")


def predict(ds: xr.Dataset, cause: Hashable, effect: Hashable, options: Options) -> xr.Dataset:
    (link, *others), _ = named_links(ds, cause, effect)
    if others:
        raise ValueError("predict takes one cause and one effect; call it once for each link")
    cause, effect = link
    options = replace(options, pred="all") if options.pred is None else options
    inputs, options = checked(ds, link, [effect], options, [*_MAPS, *SCORES])
    space, shape = inputs.space, tuple(inputs.slice_sizes.values())
    if (cells := math.prod((*shape, *space.shape))) > MAX_CELLS:
        raise ValueError(
            f"predict returns maps in memory, up to a limit of {MAX_CELLS:,} cells, and these have "
            f"{cells:,}; select a region or fewer slices"
        )
    runner = Runner(options.shows_progress)
    maps = surveyed(
        inputs, {link: 0} | {(name,): 0 for name in filter(options.is_auto, link)}, options
    )
    maps.usable([link])
    options = with_E_for({link: link}, maps, options, runner)
    inputs.check(Embedding.of(options, effect), effect)
    maps = maps.needing(fewest_units(options, effect))
    requests = {case: request_for(options, case, effect, cause) for case in maps.usable([link])}
    answers = runner.run(cross_map(maps, requests.values(), options))

    layers = np.full((len(_MAPS), len(maps.slices), math.prod(space.shape)), np.nan)
    scores = np.full((len(SCORES), len(maps.slices)), np.nan)
    for i, case in enumerate(maps.cases[link]):
        if case.problem:
            continue
        answer, trend = answers[requests[case]], maps.trend(case.layers[cause])
        plane = trend.removed(space.covariates(answer.ids)) if trend.sloped else 0.0
        level = 0.0 if trend.sloped else trend.level
        observed, predicted = (v / trend.scale + level for v in (answer.observed, answer.estimates))
        layers[:, i, answer.ids] = np.broadcast_arrays(
            observed, predicted, observed - predicted, plane
        )
        scores[:, i] = answer.skill(trend.scale)

    source = maps.arrays[cause]
    attrs = provenance("predict", maps, options) | {"cause": str(cause), "effect": str(effect)}
    result = xr.Dataset(coords=maps.slice_coords, attrs=attrs).assign_coords(source.coords)
    result = result.assign_coords(place_coords(maps, cause))
    units = {"units": source.attrs["units"]} if "units" in source.attrs else {}
    for name, layer in zip(_MAPS, layers, strict=True):
        values = layer.T.reshape(*space.shape, *shape)
        variable = on_map(maps, cause, values, [*maps.slice_sizes], **units)
        result[name] = variable.transpose(..., *source.dims)
    for name, values in zip(SCORES, scores, strict=True):
        result[name] = maps.by_slice(values)
    return result
