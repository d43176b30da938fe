"""Pattern causality: whether a link is positive, negative or dark, overall and by place."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from gccm_xr.analyses import map_result
from gccm_xr.analyses.link_result import Link
from gccm_xr.analyses.state_links import Key, Method, StateLinks
from gccm_xr.data.maps import Case, Maps
from gccm_xr.estimators.patterns import KINDS, Patterns
from gccm_xr.options import Options, PatternOptions
from gccm_xr.search.requests import Answer

MAX_SUMS = 10**8
_MOST_PREDICTED = 1_200_000  # by default, so that most maps are complete
_MAPS = {
    "local_kind": "kind of the link, or 0 where the effect's pattern was not foretold",
    "local_strength": "strength at each unit",
}


def _estimator(
    own: PatternOptions, maps: Maps, options: Options, case: Case, link: Link, k: int
) -> Patterns:
    E, other = (options.of_variable("E", name) for name in link)
    if other != E:
        raise ValueError(f"patterns needs the same E for both maps, not {E} and {other}")
    return replace(
        Patterns.between(maps, case, link, k, E), **vars(own), by_library=bool(options.lib_sizes)
    )


def patterns(
    ds: xr.Dataset, cause: Any, effect: Any, options: Options, own: PatternOptions
) -> xr.Dataset:
    if options.pred is None and not options.lib_sizes:
        options = replace(options, pred=_MOST_PREDICTED)
    method = Method(
        "patterns",
        "strength",
        KINDS,
        Patterns,
        partial(_estimator, own),
        from_cause=True,
        more_names=[*_MAPS],
    )
    links = StateLinks.of(method, ds, cause, effect, options)
    maps = links.maps
    map_result.check_in_memory("patterns", maps, len(links.groups))
    for link, case in links.keys:
        if links.sampling and not case.problem:
            rings = links.request(link, case).embedding.E
            if sum(links.sampling.counts(case.lib.n)) * 9 ** (rings - 1) > MAX_SUMS / 2:
                raise ValueError(
                    f"with E={rings}, so many libraries have more pairs of patterns than the limit "
                    f"of {MAX_SUMS // 2:.0e}; lower E or samples, or leave lib_sizes out"
                )

    def finish(result: xr.Dataset, answers: Mapping[Key, Answer]) -> xr.Dataset:
        parts = [_by_unit(answers[key]) if key in answers else None for key in links.keys]
        layers, dims = map_result.mosaic(maps, parts, len(_MAPS), {"link": len(links.groups)})
        for (name, words), values in zip(_MAPS.items(), layers, strict=True):
            result[name] = map_result.on_map(maps, maps.names[0], values, dims, long_name=words)
        result.local_kind.attrs |= {
            "flag_values": [0, 1, 2, 3],
            "flag_meanings": " ".join(["none", *KINDS]),
        }
        return result.assign_coords(map_result.place_coords(maps, maps.names[0]))

    return links.stored(finish, **vars(own))


def _by_unit(answer: Answer) -> tuple[np.ndarray, np.ndarray]:
    assert isinstance(answer.estimator, Patterns)
    own, foretold, true, strength = answer.estimates
    kind = (1 + answer.estimator.kinds(own, foretold)) * (foretold == true)
    return answer.ids, np.array(
        [np.where(np.isnan(own), np.nan, kind), strength * (foretold == true)]
    )
