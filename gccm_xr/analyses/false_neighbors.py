"""The share of nearest neighbours that one more ring shows to be false."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from dask.delayed import Delayed

from gccm_xr._task import constant, task
from gccm_xr.analyses import sampling as sizes
from gccm_xr.analyses.idle import refuse_idle
from gccm_xr.analyses.searches import Request, Searches
from gccm_xr.analyses.settings import MAX_E, STORED_KEYWORDS, check_keywords, positive, wholes
from gccm_xr.analyses.stored import stored
from gccm_xr.analyses.study import Case, Study
from gccm_xr.engine.atlas import Units
from gccm_xr.engine.execute import complete
from gccm_xr.engine.plan import Arrays, Piece
from gccm_xr.engine.search import Library, Queries, Rule
from gccm_xr.kernels import lanes, tree
from gccm_xr.kernels.distance import decoded

_THRESHOLDS = {"ratio": 10.0, "spread": 2.0}
_FIXED = ("k", "stack", "average_distance", "algorithm", "theta")
KEYWORDS = (*(name for name in STORED_KEYWORDS if name not in _FIXED), *_THRESHOLDS)


def _count(lib: Units, pred: Units, rule: Rule, *, ratio: float, limit: float) -> Arrays:
    """How many units have a false neighbour on the rule's lags, and how many can be judged."""
    library, queries, lag = Library(lib, rule), Queries(pred, rule), rule.metric.lags
    keys = tree.search(library.forest(library.everything()), queries.packets, *rule.nearest)
    positions, distances = decoded(lanes.unpack(keys[0], len(pred.ids))[:, 0])
    gaps = np.abs(pred.states[queries.order, lag] - lib.states[positions, lag])
    judged = (distances > 0) & np.isfinite(gaps)
    false = judged & ((gaps > ratio * distances) | (gaps > limit))
    return (np.array([false.sum(), judged.sum()]),)


def false_neighbors(ds: xr.Dataset, name: Hashable, options: Mapping[str, Any]) -> xr.Dataset:
    check_keywords("false_neighbors", options, KEYWORDS)
    given = dict(options)
    limits = {key: positive(key, given.pop(key, usual)) for key, usual in _THRESHOLDS.items()}
    asked = given.pop("E", None)
    study = Study(ds, [name], given | {"average_distance": False})
    refuse_idle(study, given, [name])
    study.reserve(["E", "false_share", "n_judged"])
    sizes.check_whole_map("false_neighbors", study.space.shape)
    settings, embedding = study.settings, study.settings.embedding(name)
    embedding = replace(embedding, stack=False)
    most = study.deepest(embedding, name) if asked is None else wholes("E", asked, MAX_E)[-1]
    if most < 2:
        raise ValueError("false_neighbors compares each E with E + 1, so E must reach at least 2")
    embedding = replace(embedding, E=most)
    study.check(embedding, name)
    cases = study.survey({(name,): 1})[name,]
    counts = np.zeros((len(cases), most - 1, 2), int)

    def build(inputs: list[Delayed], rule: Rule, limit: float) -> tuple[Delayed, list[Delayed]]:
        return task(_count, *inputs, constant(rule), ratio=limits["ratio"], limit=limit), []

    def collect(at: tuple[int, int], result: Arrays) -> None:
        counts[at] = result[0]

    def compute() -> xr.Dataset:
        def request(case: Case, E: int = most) -> Request:
            return Request(case, name, name, replace(embedding, E=E), 1, embedding.reach)

        usable = {i: case for i, case in enumerate(cases) if not case.problem}
        searches = Searches(study, list(map(request, usable.values())), None)
        searches.read()
        pieces = {}
        for i, case in usable.items():
            search, _ = searches.of(request(case))
            inputs = [searches.atlas.gather(case.lib, search.reading), searches.predicted(search)]
            limit = limits["spread"] * study.spread(case.layers[name])
            for E in range(1, most):
                rule = searches.rule([request(case, E)], search.rule.zone.steps)
                piece = Piece(partial(build, inputs, rule, limit), partial(collect, (i, E - 1)))
                pieces[f"false-{i}-{E}"] = piece
        complete(pieces, settings.progress, study.store)

        false, judged = np.moveaxis(counts.reshape(*study.extra.values(), -1, 2), -1, 0)
        dims, share = (*study.extra, "E"), false / np.where(judged, judged, np.nan)
        variables = {"false_share": (dims, share), "n_judged": (dims, judged)}
        return xr.Dataset(variables, {"E": np.arange(1, most)} | study.slice_coords)

    attrs = study.provenance("false_neighbors", variable=name, E=most, **limits)
    usual = _THRESHOLDS | {"average_distance": False, "E": most if asked is None else None}
    return stored(study, attrs | {"variable": str(name)}, compute, usual)
