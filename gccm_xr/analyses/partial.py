"""Partial cross mapping: `xmap` given controls, with a score of what remains of each link."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from gccm_xr.analyses.call import MAX_WHOLE_MAP
from gccm_xr.analyses.link_result import Link, finite, variables_of
from gccm_xr.analyses.partial_scores import Predictor, partial_scores
from gccm_xr.analyses.xmap import Curves, Links, cross_map_and_test, plan_curves, request_for
from gccm_xr.data.maps import Case
from gccm_xr.data.reader import Columns
from gccm_xr.options import MAX_SAMPLES, Options, PartialOptions
from gccm_xr.run import Runner, Steps, together, values_of
from gccm_xr.search import batches
from gccm_xr.search.requests import Answer
from gccm_xr.search.rule import Costs
from gccm_xr.search.units import Library, Queries
from gccm_xr.tasks import constant, task

MAX_CONTROLS = 30
MAX_PREDICTIONS = 10**11
_PREDICTED_UNITS = 10_000_000  # by default, a size's samples predict about this many at most
_LIBRARY_COST, _UNIT_COST = 1e6, 150


def partial(
    ds: xr.Dataset, cause: Any, effect: Any, given: Any, options: Options, own: PartialOptions
) -> xr.Dataset:
    links = Links.of(ds, cause, effect, given, options)
    if len(links.given) > MAX_CONTROLS:
        raise ValueError(f"given has {len(links.given)} controls; the limit is {MAX_CONTROLS}")
    for a, b, controls in links.pairs:
        if not controls:
            raise ValueError(f"given={given!r} must name a variable besides {(a, b)}")
    maps = links.survey()
    # The score embeds predicted controls, so it needs quantities, and the whole map in one task.
    scored = not maps.categorical and math.prod(maps.space.shape) <= MAX_WHOLE_MAP

    def compute(runner: Runner) -> xr.Dataset:
        # Every library predicts the controls over the whole map.
        largest = max(case.valid.n for case in maps.usable(links.groups.values()))
        most_samples = _PREDICTED_UNITS // largest if scored else MAX_SAMPLES
        curves = plan_curves(links, maps, runner, most_samples)
        if scored:
            _check_work(curves)
        result, answers = cross_map_and_test(links, curves, runner)
        answers = answers if scored else {}
        work = [_scores(curves, *key, answer, own.chained) for key, answer in answers.items()]
        scores = dict(zip(answers, runner.run(together(*work), "partial"), strict=True))
        cases = (
            (link, case)
            for link, group in links.groups.items()
            for case in curves.maps.cases[group]
        )
        return result.assign(variables_of([_row(curves, scores, *key) for key in cases], maps))

    return links.stored("partial", maps, compute, given=links.given, chained=own.chained)


def _predictions(case: Case) -> int:
    """From one library: of the cause, and of each control."""
    return case.valid.n * (len(case.layers) - 1)


def _check_work(curves: Curves) -> None:
    cases = [case for _, case in curves.requests]
    libraries = [1 + sum(curves.sampling.counts(case.lib.n)) for case in cases]
    if np.dot(libraries, np.array(list(map(_predictions, cases)), float)) > MAX_PREDICTIONS:
        raise ValueError(
            "partial predicts every unit from every library, up to a limit of "
            f"{MAX_PREDICTIONS:.0e} predictions; ask for fewer sizes or samples, raise "
            "stride_ratio, or use sampling='random'"
        )


def _scores(curves: Curves, link: Link, case: Case, answer: Answer, chained: bool) -> Steps[Any]:
    """The partial score of every library, the full one last."""
    (maps, options, sampling, _), (cause, effect) = curves, link
    controls = list(case.layers)[2:]
    requests = [request_for(options, case, name, cause) for name in (effect, *controls)]
    predictors = [
        Predictor(each.embedding, each.rule(options, maps.space, answer.exclusion), each.estimator)
        for each in requests
    ]

    layers = [case.layers[name] for name in (cause, *controls)]
    trends = {layer: maps.trend(layer) for layer in case.layers.values()}
    columns = Columns(case.layers[effect], requests[0].embedding, tuple(layers), trends)
    rule, valid = constant(predictors[0].rule), maps.reader.gather(case.valid, columns)
    library = task(Library, maps.reader.gather(case.lib, columns), rule)
    known = map(constant, (np.sort(answer.ids), maps.space.whole(), predictors))
    inputs = library, valid, task(Queries.of, valid, rule), *known

    count = sum(sampling.counts(case.lib.n))
    costs = Costs(0, _LIBRARY_COST + _predictions(case) * _UNIT_COST, 0, _UNIT_COST)
    work = [*batches.listed(sampling, case.lib.n, costs), (None, np.array([count]))]
    tasks = [task(partial_scores, *inputs, chained=chained, batch=batch) for batch, _ in work]
    values = yield from values_of(dict(enumerate(tasks)))
    scores = np.empty(count + 1)
    for i, (_, libraries) in enumerate(work):
        scores[libraries] = values[i][0]
    return scores


def _row(
    curves: Curves, scores: Mapping[Any, np.ndarray], link: Link, case: Case
) -> dict[str, Any]:
    counts = curves.sampling.counts(case.lib.n)
    own = scores.get((link, case), np.full(sum(counts) + 1, np.nan))
    *by_size, full = np.split(own, np.cumsum(counts))
    means = [finite(rho if len(rho) else full).mean() for rho in by_size]
    return {"rho_partial": np.array(means), "rho_partial_full": full[0]}
