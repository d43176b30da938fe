"""Maps of what the full library predicts."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from gccm_xr.analyses.idle import refuse_idle
from gccm_xr.analyses.searches import Searches
from gccm_xr.analyses.settings import FULL_LIBRARY_KEYWORDS, check_keywords
from gccm_xr.analyses.study import Study
from gccm_xr.analyses.summary import SCORES
from gccm_xr.analyses.tune import choose_dimensions
from gccm_xr.analyses.xmap import link_request, named_pairs

MAX_CELLS = 50_000_000
_MAPS = ("observed", "predicted", "residual", "trend")


def predict(
    ds: xr.Dataset, cause: Hashable, effect: Hashable, options: Mapping[str, Any]
) -> xr.Dataset:
    check_keywords("predict", options, FULL_LIBRARY_KEYWORDS)
    link, *others = named_pairs(ds, cause, effect)
    if others:
        raise ValueError("predict takes one cause and one effect; call it once for each link")
    cause, effect = link
    pred = options.get("pred")
    study = Study(ds, link, {**options, "pred": "all" if pred is None else pred})
    refuse_idle(study, options, [effect])
    study.reserve([*_MAPS, *SCORES])
    space, settings, shape = study.space, study.settings, tuple(study.extra.values())
    if (cells := math.prod((*shape, *space.shape))) > MAX_CELLS:
        raise ValueError(
            f"predict returns maps in memory, up to a limit of {MAX_CELLS:,} cells, and these have "
            f"{cells:,}; select a region or fewer slices"
        )
    if tuned := [(name,) for name in link if settings.is_auto(name)]:
        surveyed = study.survey(dict.fromkeys(tuned, 0))
        choose_dimensions(study, {name: cases for (name,), cases in surveyed.items()})
    study.check(settings.embedding(effect), effect)
    cases = study.survey({link: settings.fewest(effect)})[link]
    requests = {i: link_request(settings, link, c) for i, c in enumerate(cases) if not c.problem}
    answers = Searches(study, list(requests.values()), None).answer()

    maps = np.full((len(_MAPS), len(cases), math.prod(space.shape)), np.nan)
    scores = np.full((len(SCORES), len(cases)), np.nan)
    for i, asked in requests.items():
        answer, trend = answers[asked], study.trend(asked.case.layers[cause])
        plane = trend.removed(space.covariates(answer.ids)) if trend.sloped else 0.0
        level = 0.0 if trend.sloped else trend.level
        observed, predicted = (v / trend.scale + level for v in (answer.observed, answer.predicted))
        for layer, values in zip(
            maps, (observed, predicted, observed - predicted, plane), strict=True
        ):
            layer[i, answer.ids] = values
        scores[:, i] = answer.scores(trend.scale)

    source = study.arrays[cause]
    attrs = study.provenance("predict") | {"cause": str(cause), "effect": str(effect)}
    result = xr.Dataset(coords=study.slice_coords, attrs=attrs).assign_coords(source.coords)
    # Unless a file is opened with decode_coords="all", its CRS is a data variable.
    if (mapping := source.attrs.get("grid_mapping")) in ds.data_vars:
        result.coords[mapping] = ds[mapping].variable
    units = {key: source.attrs[key] for key in ("units", "grid_mapping") if key in source.attrs}
    for name, layer in zip(_MAPS, maps, strict=True):
        values = space.restore(layer.T.reshape(*space.shape, *shape))
        variable = xr.Variable((*space.dims, *study.extra), values, units, {"_FillValue": np.nan})
        if "grid_mapping" in source.encoding:
            variable.encoding["grid_mapping"] = source.encoding["grid_mapping"]
        result[name] = variable.transpose(..., *source.dims)
    for name, values in zip(SCORES, scores, strict=True):
        result[name] = tuple(study.extra), values.reshape(shape)
    return result
