"""From what an analysis wants estimated to the fewest searches that estimate it."""

import bisect
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from gccm_xr.data.embedding import Embedding
from gccm_xr.data.maps import Case, Maps
from gccm_xr.data.reader import Columns, Reader, UnitSet
from gccm_xr.data.space import Space, kept_share
from gccm_xr.kernels.distance import Metric
from gccm_xr.options import Options
from gccm_xr.run import SAMPLES, Steps, memory_share, together, values_of
from gccm_xr.search.estimator import Estimator
from gccm_xr.search.libraries import PRED_STREAM, Sampling
from gccm_xr.search.limits import check_work
from gccm_xr.search.plan import Search, run_search
from gccm_xr.search.rule import Rule
from gccm_xr.search.units import Queries
from gccm_xr.tasks import constant, packed, task

_UNITS_TO_FIT_EXCLUSION = 20_000
_QUERY_SHARE = 0.025  # of a worker's memory
_TARGETS = 16  # of one search, whose tasks hold a block of each


@dataclass(frozen=True)
class Request:
    """Estimate `target` from the states of `embedded`, both of one case."""

    case: Case
    embedded: Hashable
    target: Hashable
    embedding: Embedding
    estimator: Estimator
    reach: int  # the outermost ring among the requests that must share an exclusion radius
    of_target: Embedding | None = None  # for an estimator that takes the target's states

    @property
    def rings_read(self) -> Embedding:
        return replace(self.embedding, E=self.embedding.E + self.estimator.extra_rings)

    def rule(self, options: Options, space: Space, exclusion: int) -> Rule:
        manhattan = options.metric == "manhattan"
        metric = Metric(self.embedding.groups, manhattan, options.average_distance)
        estimator = self.estimator
        return Rule(
            estimator.k, metric, space.exclusion(exclusion), estimator.scan, estimator.values
        )


@dataclass(frozen=True, eq=False)
class Answer:
    estimator: Estimator
    exclusion: int
    ids: np.ndarray  # of the predicted units
    observed: np.ndarray
    estimates: np.ndarray  # from the full library
    scores: list[np.ndarray]  # by size and library; none where that is the full library

    def sums(self, units: Any = slice(None)) -> np.ndarray:
        """The full library's, over some of the predicted units."""
        estimates, observed = self.estimates[None, None, units], self.observed[None, units]
        return self.estimator.sums(estimates, observed)[0, 0]

    @property
    def score(self) -> float:
        return float(self.estimator.score(self.sums()))

    @property
    def n_predicted(self) -> int:
        """All that were asked for, as published, unless the estimator skips some."""
        skips = self.estimator.complete_states
        return int(np.isfinite(self.estimates).sum()) if skips else len(self.ids)

    def skill(self, scale: float) -> list[float]:
        """rho, mae and rmse, in the units of a target that was so scaled."""
        errors = np.abs(self.observed - self.estimates)[np.isfinite(self.estimates)] / scale
        errors = errors if len(errors) >= 3 else np.array([np.nan])
        return [self.score, errors.mean(), np.sqrt(np.mean(errors**2))]


def cross_map(
    maps: Maps, requests: Iterable[Request], options: Options, sampling: Sampling | None = None
) -> Steps[dict[Request, Answer]]:
    """Answer requests in two passes: one reads the predicted units, and one the libraries."""
    groups = _searches(maps, requests, options, sampling)
    check_work(list(groups), sampling)
    reader = maps.reader.with_halo(
        max(max(s.columns.embedding.reach, s.columns.of_targets.reach) for s in groups)
    )
    answers: dict[Request, Answer] = {}
    # Many slices go in turns, so that the states of their predicted units are not all held at once.
    most = memory_share(_QUERY_SHARE) if maps.slices_apart and maps.slice_sizes else math.inf
    for turn in packed(groups, lambda search: search.n_pred * search.columns.unit_bytes, most):
        some = {search: groups[search] for search in turn}
        answers |= yield from _answers(reader, some, options, sampling)
    if not any(answer.n_predicted for answer in answers.values()):
        raise ValueError(
            f"algorithm={options.algorithm!r} needs units with a value in every ring, and these "
            "maps have too few; lower E, choose a tau that spans the gaps, or use "
            "algorithm='simplex'"
        )
    return answers


def _answers(
    reader: Reader,
    groups: Mapping[Search, list[Request]],
    options: Options,
    sampling: Sampling | None,
) -> Steps[dict[Request, Answer]]:
    samples = yield from values_of(_samples(reader, groups, options.seed), SAMPLES)

    @cache
    def fitted(library: bytes, steps: int) -> int:
        if library not in samples:
            return steps
        return _fitted_exclusion(reader.space, samples[library].ids, steps, options.exclusion)

    def answers_of(search: Search) -> Steps[dict[Request, Answer]]:
        steps = fitted(search.lib.digest, search.rule.exclusion.steps)
        rule, queries = (
            replace(search.rule, exclusion=reader.space.exclusion(steps)),
            samples[search],
        )
        outcome = yield from run_search(reader, replace(search, rule=rule), queries, sampling)
        answers = {}
        for request in groups[search]:
            target = search.columns.targets.index(request.case.layers[request.target])
            columns = slice(None) if request.of_target else target
            estimates = outcome.estimates[search.variants.index(request.estimator), columns]
            found = queries.ids, queries.observed[columns], estimates
            scores = [by_library[:, target] for by_library in outcome.scores]
            answers[request] = Answer(request.estimator, steps, *found, scores)
        return answers

    by_search = yield from together(*map(answers_of, groups))
    return {request: answer for some in by_search for request, answer in some.items()}


def _searches(
    maps: Maps, requests: Iterable[Request], options: Options, sampling: Sampling | None
) -> dict[Search, list[Request]]:
    def search_of(request: Request) -> tuple[int, int | None, int]:
        # The nearest k are the first of a larger k, where only the full library lists them.
        k = request.estimator.k if sampling or request.estimator.scan else None
        return request.embedding.E, k, _radius(request.reach, options)

    searches = {}
    for family in _families(requests):
        columns = _columns(maps, family)
        for (*_, radius), group in _grouped(family, search_of).items():
            widest = max(group, key=lambda request: request.estimator.k)
            lib, pred = widest.case.lib, widest.case.pred
            n_pred = min(pred.n, options.most_predicted or pred.n)
            rule = widest.rule(options, maps.space, radius)
            variants = tuple(dict.fromkeys(request.estimator for request in group))
            searches[Search(columns, lib, pred, n_pred, rule, variants)] = group
    return searches


def _families(requests: Iterable[Request]) -> Iterator[list[Request]]:
    """Requests that embed one layer on the same units, whatever their E, are read together."""

    def reading_of(request: Request) -> Hashable:
        case, rings = request.case, replace(request.embedding, E=1)
        if request.of_target:  # its values are of one target, and of every ring that is read
            return case, request.embedded, request.target, request.embedding, request.of_target
        return (case.layers[request.embedded], rings, case.lib.digest, case.pred.digest)

    for alike in _grouped(dict.fromkeys(requests), reading_of).values():
        by_target = _grouped(alike, lambda request: request.case.layers[request.target])
        for some in packed(by_target.values(), lambda _: 1, _TARGETS):
            yield list(itertools.chain(*some))


def _grouped(
    requests: Iterable[Request], key: Callable[[Request], Any]
) -> dict[Any, list[Request]]:
    groups = defaultdict(list)
    for request in requests:
        groups[key(request)].append(request)
    return groups


def _columns(maps: Maps, family: Sequence[Request]) -> Columns:
    widest = max(family, key=lambda request: request.rings_read.E)
    embedded = widest.case.layers[widest.embedded]
    targets = tuple(dict.fromkeys(request.case.layers[request.target] for request in family))
    trends = {layer: maps.trend(layer) for layer in (embedded, *targets)}
    return Columns(embedded, widest.rings_read, targets, trends, widest.of_target or Embedding(E=1))


def _samples(reader: Reader, groups: Mapping[Search, list[Request]], seed: int) -> dict[Any, Any]:
    """By search, its `Queries`; and by library, where the exclusion may be too wide, its units."""
    reads: dict[Any, Any] = {}
    for search in groups:
        units = reader.sample(search.pred, search.columns, search.n_pred, seed, PRED_STREAM)
        reads[search] = task(Queries.of, units, constant(search.rule))
        reads |= _places(reader, search.lib, search.rule.exclusion.steps)
    return reads


def _radius(reach: int, options: Options) -> int:
    return 2 * reach + 2 if options.exclusion == "auto" else options.exclusion


def _places(reader: Reader, lib: UnitSet, steps: int) -> dict[bytes, Any]:
    if 2 * reader.space.most_within(steps) <= lib.n:
        return {}
    places = Columns.raw(lib.layers[0])
    return {lib.digest: reader.sample(lib, places, _UNITS_TO_FIT_EXCLUSION, 0, 0)}


def exclusion_for(maps: Maps, lib: UnitSet, reach: int, options: Options) -> Steps[int]:
    """The radius for a search that makes no `Request`."""
    steps = _radius(reach, options)
    for units in (yield from values_of(_places(maps.reader, lib, steps), SAMPLES)).values():
        return _fitted_exclusion(maps.space, units.ids, steps, options.exclusion)
    return steps


def _fitted_exclusion(space: Space, units: np.ndarray, wanted: int, asked: int | str) -> int:
    """An automatic radius shrinks until the median unit keeps half the library."""

    def too_wide(steps: int) -> bool:
        share = kept_share(space, units, steps)
        return share < 0.5 if asked == "auto" else share == 0

    if not too_wide(wanted):
        return wanted
    widest = bisect.bisect_left(range(1, min(wanted, max(space.shape)) + 1), True, key=too_wide)
    if asked != "auto":
        raise ValueError(
            f"exclusion={wanted} leaves most units without a candidate; "
            f"the limit on this map is {widest}"
        )
    return widest
