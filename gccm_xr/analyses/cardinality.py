"""Cross mapping cardinality: how far the neighbourhoods of two maps' states overlap."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import xarray as xr

from gccm_xr.analyses.link_result import Link
from gccm_xr.analyses.state_links import Key, Method, StateLinks
from gccm_xr.data.maps import Case, Maps
from gccm_xr.estimators.cardinality import Cardinality
from gccm_xr.options import Options
from gccm_xr.search.limits import members
from gccm_xr.search.requests import Answer

MAX_COMPARISONS = 10**13
_LARGE_MAP, _FEWER_PREDICTED = 200_000, 5_000  # each predicted unit ranks the whole library


def _estimator(maps: Maps, options: Options, case: Case, link: Link, k: int) -> Cardinality:
    return Cardinality(k)


METHOD = Method(
    "cardinality",
    "score",
    ["overlap"],
    Cardinality,
    _estimator,
    from_cause=False,
    for_surrogates={"most_ranked": 256},
)


def with_usual_pred(maps: Maps, options: Options) -> Options:
    large = options.pred is None and math.prod(maps.space.shape) > _LARGE_MAP
    return replace(options, pred=_FEWER_PREDICTED) if large else options


def check_comparisons(options: Options, searches: list[tuple[Case, int, int]]) -> None:
    """Each search has a case, a k, and a count of the members of all its libraries."""
    work = sum(
        min(case.pred.n, options.most_predicted or case.pred.n) * k * members
        for case, k, members in searches
    )
    if work > MAX_COMPARISONS:
        raise ValueError(
            f"cardinality would make {work:.1e} comparisons, and the limit is "
            f"{MAX_COMPARISONS:.0e}; give pred a count such as 2000, or lower k"
        )


def cardinality(ds: xr.Dataset, cause: Any, effect: Any, options: Options) -> xr.Dataset:
    links = StateLinks.of(METHOD, ds, cause, effect, options)
    links = replace(links, options=with_usual_pred(links.maps, links.options))
    check_comparisons(
        links.options,
        [
            (case, links.request(link, case).estimator.k, members(links.sampling, case.lib.n))
            for link, case in links.keys
        ],
    )

    def finish(result: xr.Dataset, _: Mapping[Key, Answer]) -> xr.Dataset:
        """An overlap below that of chance counts as none."""
        names = [name for name in ("score", "score_null_high", "score_curve") if name in result]
        return result.assign({name: result[name].clip(0, keep_attrs=True) for name in names})

    return links.stored(finish)
