"""Maps of what the full library predicts."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from gccm_xr.analyses.call import checked, provenance, surveyed
from gccm_xr.analyses.map_result import check_in_memory, mosaic, on_map, place_coords
from gccm_xr.analyses.views import SCORES
from gccm_xr.analyses.xmap import named_links, request_for, with_E_for
from gccm_xr.data.embedding import Embedding
from gccm_xr.data.maps import Case, Maps
from gccm_xr.estimators import fewest_units
from gccm_xr.options import Options
from gccm_xr.run import Runner
from gccm_xr.search.requests import Answer, cross_map

MAPS = ("observed", "predicted", "residual", "trend")


def predict(ds: xr.Dataset, cause: Hashable, effect: Hashable, options: Options) -> xr.Dataset:
    (link, *others), _ = named_links(ds, cause, effect)
    if others:
        raise ValueError("predict takes one cause and one effect; call it once for each link")
    cause, effect = link
    options = replace(options, pred="all") if options.pred is None else options
    inputs, options = checked(ds, link, [effect], options, [*MAPS, *SCORES])
    check_in_memory("predict", inputs, 1)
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

    result = prediction(
        maps, cause, maps.cases[link], {case: answers[r] for case, r in requests.items()}
    )
    return result.assign_attrs(
        provenance("predict", maps, options), cause=str(cause), effect=str(effect)
    )


def prediction(
    maps: Maps, name: Hashable, cases: Sequence[Case], answers: Mapping[Case, Answer]
) -> xr.Dataset:
    """The maps and scores of a variable, in its own units, from the cases that have an answer."""
    parts: list[Any] = [None] * len(cases)
    scores = np.full((len(SCORES), len(cases)), np.nan)
    for i, case in enumerate(cases):
        if answer := answers.get(case):
            trend = maps.trend(case.layers[name])
            plane = trend.removed(maps.space.covariates(answer.ids)) if trend.sloped else 0.0
            level = 0.0 if trend.sloped else trend.level
            observed, predicted = (
                v / trend.scale + level for v in (answer.observed, answer.estimates)
            )
            parts[i] = (
                answer.ids,
                np.broadcast_arrays(observed, predicted, observed - predicted, plane),
            )
            scores[:, i] = answer.skill(trend.scale)

    source, (layers, dims) = maps.arrays[name], mosaic(maps, parts, len(MAPS), {})
    result = xr.Dataset(coords=maps.slice_coords).assign_coords(source.coords)
    result = result.assign_coords(place_coords(maps, name))
    units = {"units": source.attrs["units"]} if "units" in source.attrs else {}
    for variable, layer in zip(MAPS, layers, strict=True):
        result[variable] = on_map(maps, name, layer, dims, **units).transpose(..., *source.dims)
    return result.assign({score: maps.by_slice(v) for score, v in zip(SCORES, scores, strict=True)})
