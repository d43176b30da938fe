"""From what an analysis wants predicted to the fewest searches that predict it."""

import bisect
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from dask.delayed import Delayed

from gccm_xr._task import constant, task
from gccm_xr.analyses.sampling import check_work
from gccm_xr.analyses.settings import MAX_K, Settings
from gccm_xr.analyses.study import Case, Study
from gccm_xr.engine.atlas import Reading
from gccm_xr.engine.execute import cross_map
from gccm_xr.engine.libraries import PRED_STREAM, Sampling
from gccm_xr.engine.plan import Outcome, Piece
from gccm_xr.engine.search import Queries, Rule, Search
from gccm_xr.engine.tasks import run
from gccm_xr.inference.blocks import skill
from gccm_xr.kernels.distance import Metric
from gccm_xr.space.embedding import Embedding
from gccm_xr.space.protocol import kept_share

_ZONE_UNITS = 20_000
_TARGETS = 16  # of one search, whose tasks hold a block of each


@dataclass(frozen=True)
class Request:
    """Predict `target` from the states of `embedded`, both of one case."""

    case: Case
    embedded: Hashable
    target: Hashable
    embedding: Embedding
    k: int
    reach: int  # the outermost ring among the requests that must share an exclusion radius
    theta: float | None = None  # for an S-map

    @classmethod
    def of(
        cls, settings: Settings, case: Case, embedded: Hashable, target: Hashable, reach: int
    ) -> "Request":
        k = settings.neighbours(embedded, case.lib.census.n)
        theta = settings.theta if settings.algorithm == "smap" else None
        return cls(case, embedded, target, settings.embedding(embedded), k, reach, theta)


@dataclass(frozen=True, eq=False)
class Answer:
    exclusion: int
    ids: np.ndarray
    observed: np.ndarray
    predicted: np.ndarray
    rho: list[np.ndarray]  # by size, for each library; empty where that is the full library
    n_predicted: int  # all that were asked for, as published; for an S-map, the complete states

    def scores(self, scale: float) -> list[float]:
        """The full library's rho, mae and rmse, in the units of a target that was so scaled."""
        errors = np.abs(self.observed - self.predicted)[np.isfinite(self.predicted)] / scale
        errors = errors if len(errors) >= 3 else np.array([np.nan])
        rho = skill(self.predicted, self.observed)
        return [rho, errors.mean(), np.sqrt(np.mean(errors**2))]

    @classmethod
    def of(cls, request: Request, search: Search, outcome: Outcome) -> "Answer":
        column = search.reading.targets.index(request.case.layers[request.target])
        rule, theta = search.rule, request.theta
        variant = rule.ks.index(request.k) if theta is None else rule.thetas.index(theta)
        predicted = outcome.predicted[:, variant, column]
        rho = [by_library[:, column] for by_library in outcome.rho]
        n = len(predicted) if theta is None else int(np.isfinite(predicted).sum())
        return cls(rule.zone.steps, outcome.ids, outcome.observed[:, column], predicted, rho, n)


class Searches:
    """Requests share a reading if they differ only in E, k, theta or target; most, a search."""

    def __init__(
        self, study: Study, requests: Sequence[Request], sampling: Sampling | None, halo: int = 0
    ) -> None:
        self._study, self._sampling = study, sampling
        families: dict[Hashable, dict[Hashable, list[Request]]] = {}
        targets: dict[Hashable, dict[Hashable, int]] = {}
        for request in dict.fromkeys(requests):
            case = request.case
            states = case.layers[request.embedded], replace(request.embedding, E=1)
            shared = states, case.lib.census.digest, case.pred.census.digest
            known = targets.setdefault(shared, {})
            number = known.setdefault(case.layers[request.target], len(known))
            family = families.setdefault((shared, number // _TARGETS), {})
            own_k = request.k if sampling or request.theta is not None else None
            search = request.embedding.E, own_k, self._radius(request)
            family.setdefault(search, []).append(request)
        self._groups: list[list[Request]] = []
        self._searches: list[Search] = []
        for family in families.values():
            reading = self._reading([request for group in family.values() for request in group])
            self._groups += family.values()
            self._searches += [self._search(reading, group) for group in family.values()]
        self._numbers = {r: i for i, group in enumerate(self._groups) for r in group}
        check_work(self._searches, sampling)
        self.atlas = study.atlas.with_halo(max(halo, *(r.embedding.reach for r in requests)))
        self._queries: list[Queries] = []

    def _radius(self, request: Request) -> int:
        wanted = self._study.settings.exclusion
        return 2 * request.reach + 2 if wanted == "auto" else wanted

    def _reading(self, family: list[Request]) -> Reading:
        widest = max(family, key=lambda request: request.embedding.E)
        embedded = widest.case.layers[widest.embedded]
        targets = tuple(dict.fromkeys(request.case.layers[request.target] for request in family))
        trends = {layer: self._study.trend(layer) for layer in (embedded, *targets)}
        return Reading(embedded, widest.embedding, targets, trends)

    def _search(self, reading: Reading, group: list[Request]) -> Search:
        case, most = group[0].case, self._study.settings.most_predicted
        n_pred = min(case.pred.census.n, most or case.pred.census.n)
        return Search(
            reading, case.lib, case.pred, n_pred, self.rule(group, self._radius(group[0]))
        )

    def rule(self, group: Sequence[Request], exclusion: int) -> Rule:
        """The rule for requests that differ only in k, theta or target."""
        first, settings = group[0], self._study.settings
        manhattan = settings.metric == "manhattan"
        metric = Metric(first.embedding.groups, manhattan, settings.average_distance)
        ks = tuple(sorted({request.k for request in group}))
        thetas = tuple(sorted({request.theta for request in group if request.theta is not None}))
        if thetas and first.k >= first.case.lib.census.n:
            ks = (0,)
        if ks[-1] > MAX_K:
            raise ValueError(
                f"k={first.k} is above the limit of {MAX_K:,}; leave it out to use all"
            )
        return Rule(ks, metric, self._study.space.zone(exclusion), thetas)

    def predicted(self, search: Search) -> Delayed:
        """The `Units` that a search predicts."""
        seed = self._study.settings.seed
        return self.atlas.sample(search.pred, search.reading, search.n_pred, seed, PRED_STREAM)

    def of(self, request: Request) -> tuple[Search, Queries]:
        """Call after `read`."""
        return self._searches[self._numbers[request]], self._queries[self._numbers[request]]

    def read(self, also: Mapping[Any, Delayed] | None = None) -> dict[Any, Any]:
        """Read the units to predict and settle the exclusion; `also` shares the pass."""
        space, settings = self._study.space, self._study.settings
        tasks: dict[Any, Delayed] = dict(also or {})
        for search in self._searches:
            tasks[search] = task(Queries, self.predicted(search), constant(search.rule))
            lib = search.lib
            if 2 * space.largest_zone(search.rule.zone.steps) > lib.census.n:
                reading = Reading.raw(lib.layers[0])
                tasks[lib.census.digest] = self.atlas.sample(lib, reading, _ZONE_UNITS, 0, 0)
        found = run("predicted units", tasks, settings.progress)
        self._queries = [found[search] for search in self._searches]

        radii: dict[tuple[bytes, int], int] = {}
        for i, search in enumerate(self._searches):
            digest, wanted = key = search.lib.census.digest, search.rule.zone.steps
            if digest in found:
                if key not in radii:
                    radii[key] = self._fitted(found[digest].ids, wanted)
                self._searches[i] = replace(search, rule=self.rule(self._groups[i], radii[key]))
        return {name: found[name] for name in also or {}}

    def _fitted(self, units: np.ndarray, wanted: int) -> int:
        space, auto = self._study.space, self._study.settings.exclusion == "auto"

        def too_wide(steps: int) -> bool:
            share = kept_share(space, units, steps)
            return share < 0.5 if auto else share == 0

        if not too_wide(wanted):
            return wanted
        widest = bisect.bisect_left(range(1, min(wanted, max(space.shape)) + 1), True, key=too_wide)
        if not auto:
            raise ValueError(
                f"exclusion={wanted} leaves most units without a candidate; "
                f"the limit on this map is {widest}"
            )
        return widest

    def answer(
        self, also: Mapping[str, Piece] | None = None, name: str = "search"
    ) -> dict[Request | None, Answer]:
        """Pieces are saved in the study's store, if any, under `name`."""
        if not self._queries:
            self.read()
        progress = self._study.settings.progress
        work = self._searches, self._queries, self._sampling
        outcomes = cross_map(self.atlas, *work, progress, self._study.store, also, name)
        answers: dict[Request | None, Answer] = {
            request: Answer.of(request, search, outcome)
            for group, search, outcome in zip(self._groups, self._searches, outcomes, strict=True)
            for request in group
        }
        if all(search.rule.thetas for search in self._searches) and not any(
            answer.n_predicted for answer in answers.values()
        ):
            raise ValueError(
                "algorithm='smap' needs units with a value in every ring, and these maps have too "
                "few; lower E, choose a tau that spans the gaps, or use algorithm='simplex'"
            )
        return answers
