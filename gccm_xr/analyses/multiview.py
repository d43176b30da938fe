"""Multiview: a map predicted from the best views of the rings of several."""

import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from dask.delayed import Delayed

from gccm_xr.analyses import map_result, predict
from gccm_xr.analyses.call import check_whole_map, checked, provenance, stored, surveyed
from gccm_xr.analyses.state_links import UNTESTED, check_fixed_E, trial_of
from gccm_xr.analyses.views import SCORES
from gccm_xr.checks import as_list
from gccm_xr.data.embedding import Embedding
from gccm_xr.data.maps import Case, Maps
from gccm_xr.data.reader import Columns, Units, UnitSet
from gccm_xr.data.variables import find
from gccm_xr.estimators import multiview as views_of
from gccm_xr.estimators.multiview import View
from gccm_xr.estimators.simplex import Simplex
from gccm_xr.inference.chance import Layered, multiview_scores, null_and_p
from gccm_xr.kernels.distance import Metric
from gccm_xr.options import PRED_SAMPLE, MultiviewOptions, Options
from gccm_xr.run import TESTS, Runner, Steps, together, values_of
from gccm_xr.search.libraries import PRED_STREAM
from gccm_xr.search.requests import Answer, exclusion_for
from gccm_xr.search.rule import Rule
from gccm_xr.tasks import constant, reduce, task

MAX_VIEWS, MAX_VIEWED_UNITS = 30_000, 10**10
_NO_SCORES = np.empty((0, 1))
_UNITS_A_TASK = 200_000
_NAMES = (
    "view",
    "view_rings",
    "view_rho",
    "view_used",
    "rho_null_high",
    "p_value",
    "reason",
    "exclusion",
)


def multiview(
    ds: xr.Dataset, variables: Any, target: Hashable, options: Options, own: MultiviewOptions
) -> xr.Dataset:
    # In one order, whichever was given.
    names, target = (
        sorted({find(ds, name) for name in as_list(variables)}, key=str),
        find(ds, target),
    )
    group = tuple(dict.fromkeys([target, *names]))
    options = replace(
        options,
        stack=False,
        sampling="random",
        pred="all" if options.pred is None else options.pred,
    )
    inputs, options = checked(ds, group, names, options, [*_NAMES, *predict.MAPS, *SCORES])
    check_whole_map("multiview", inputs)
    check_fixed_E("multiview", options, names)
    plan = _Plan.of(names, target, options, own)
    for name, embedding in plan.embeddings.items():
        inputs.check(embedding, name)
    maps = surveyed(inputs, {group: plan.k}, options)
    map_result.check_in_memory("multiview", maps, 1)
    usable = maps.usable([group])
    if len(plan.views) * sum(case.lib.n for case in usable) > MAX_VIEWED_UNITS:
        raise ValueError(
            f"{len(plan.views):,} views of these maps would search more units than the limit of "
            f"{MAX_VIEWED_UNITS:.0e}; ask for fewer variables or rings, or a smaller lib"
        )
    maps = maps.with_halo(max(each.reach for each in plan.embeddings.values()))

    def compute(runner: Runner) -> xr.Dataset:
        found = dict(
            zip(
                usable,
                runner.run(together(*(plan.run(maps, case) for case in usable))),
                strict=True,
            )
        )
        cases = maps.cases[group]
        result = predict.prediction(
            maps, target, cases, {case: answer for case, (answer, _) in found.items()}
        )
        rows = [found[case][1] if case in found else plan.row(case.problem) for case in cases]
        for name, first in rows[0].items():
            values = np.array(
                [row[name] for row in rows], object if "rings" in name or name == "reason" else None
            )
            result[name] = maps.by_slice(values, *["view"] * np.ndim(first))
        return result.assign_coords(view=np.arange(1, len(plan.views) + 1))

    asked = {"variables": names, "target": target, "surrogates": options.n_surrogates} | vars(own)
    attrs = provenance("multiview", maps, options, **asked)
    return stored(
        attrs | {"cause": str(target), "effect": ", ".join(map(str, names))}, compute, options, {}
    )


@dataclass(frozen=True)
class _Plan:
    options: Options
    target: Hashable
    embeddings: Mapping[Hashable, Embedding]
    views: Sequence[View]
    top: int
    standardize: bool

    @classmethod
    def of(
        cls, names: Sequence[Hashable], target: Hashable, options: Options, own: MultiviewOptions
    ) -> _Plan:
        embeddings = {name: Embedding.of(options, name) for name in names}
        if (its_own := embeddings.get(target)) and its_own.focal:  # that would give the answer away
            embeddings[target] = replace(its_own, E=its_own.E - 1, focal=False)
        embeddings = {name: each for name, each in embeddings.items() if each.E}
        innermost = [ring == 0 for each in embeddings.values() for ring in range(each.E)]
        size = own.view_size or min(3, len(innermost))
        if not 0 < size <= len(innermost):
            raise ValueError(
                f"the variables have {len(innermost)} rings in all, too few for a view of "
                f"{size or 1}; raise E"
            )
        if (count := views_of.count_views(len(innermost), sum(innermost), size)) > MAX_VIEWS:
            raise ValueError(
                f"these rings make {count:,} views, and the limit is {MAX_VIEWS:,}; ask for fewer "
                "variables, or lower E or view_size"
            )
        top = min(own.top or math.isqrt(count), count)
        return cls(
            options, target, embeddings, views_of.views(innermost, size), top, own.standardize
        )

    @property
    def k(self) -> int:
        return len(self.views[0]) + 1

    def _weight(self, maps: Maps, case: Case, name: Hashable) -> float:
        layer = case.layers[name]
        if self.standardize:
            return 1 / maps.spread(layer)
        return (
            min(maps.trend(case.layers[n]).scale for n in self.embeddings) / maps.trend(layer).scale
        )

    def _read(self, maps: Maps, case: Case, units: UnitSet, most: int | None) -> Delayed:
        target, parts = case.layers[self.target], []
        for name, embedding in self.embeddings.items():
            trends = {layer: maps.trend(layer) for layer in (case.layers[name], target)}
            columns = Columns(case.layers[name], embedding, (target,), trends)
            parts.append(
                maps.reader.sample(units, columns, most or units.n, self.options.seed, PRED_STREAM)
            )
        return task(
            _joined, parts, weights=[self._weight(maps, case, name) for name in self.embeddings]
        )

    def run(self, maps: Maps, case: Case) -> Steps[tuple[Answer, dict[str, Any]]]:
        options, reach = self.options, max(each.reach for each in self.embeddings.values())
        steps = yield from exclusion_for(maps, case.lib, reach, options)
        metric = Metric(
            np.array([0, self.k - 1]), options.metric == "manhattan", options.average_distance
        )
        rule = constant(Rule(self.k, metric, maps.space.exclusion(steps), scan=False))
        library, scored = (self._read(maps, case, case.lib, most) for most in (None, PRED_SAMPLE))
        batches = itertools.batched(self.views, 1 + _UNITS_A_TASK // case.lib.n, strict=False)
        found = yield from values_of(
            {some: task(_skills, library, scored, rule, some=some) for some in batches}
        )
        by_view = {
            view: rho
            for some, (rhos,) in found.items()
            for view, rho in zip(some, rhos, strict=True)
        }
        skills = np.array([by_view[view] for view in self.views])
        order = views_of.ranked(skills)

        predicted = self._read(maps, case, case.pred, options.most_predicted)
        parts = [
            task(_nearest, library, predicted, rule, view=self.views[i]) for i in order[: self.top]
        ]
        found = yield from values_of({"mean": task(_predicted, predicted, reduce(sum, parts))})
        ids, observed, estimates = found["mean"]
        answer = Answer(Simplex(1), steps, ids, observed, estimates, [])

        reason, scores = "", _NO_SCORES
        if self.target in self.embeddings and options.n_surrogates:
            reason = "no p: the target is among the variables"
        elif options.n_surrogates:
            if maps.space.located:
                test = self._test(maps, case, answer, rule)
                tested = yield from values_of({"test": test}, TESTS)
                (scores,) = tested["test"]
            reason = "" if len(scores) else UNTESTED
        return answer, self.row(reason, order, skills[order], scores) | {"exclusion": steps}

    def _test(self, maps: Maps, case: Case, answer: Answer, rule: Delayed) -> Delayed:
        trial = trial_of(
            maps, case, [self.target, *self.embeddings], answer.ids, constant(maps.space.whole())
        )
        sources = [
            (Layered(embedding, maps.trend(case.layers[name])), self._weight(maps, case, name))
            for name, embedding in self.embeddings.items()
        ]
        target = Layered(Embedding(E=1), maps.trend(case.layers[self.target]))
        how = {
            "views": self.views,
            "top": self.top,
            "count": self.options.n_surrogates,
            "seed": self.options.seed,
        }
        return task(multiview_scores, trial, rule, sources=sources, target=target, **how)

    def row(
        self, reason: Any, order: Any = None, skills: Any = np.nan, scores: Any = _NO_SCORES
    ) -> dict[str, Any]:
        """Of one slice, with its views from best to worst."""
        rings = [
            f"{name}[{ring}]" for name, each in self.embeddings.items() for ring in each.orders
        ]
        ranks, (null_high, p) = np.arange(len(self.views)), null_and_p(scores)
        return {
            "rho_null_high": null_high[0],
            "p_value": p[0],
            "reason": reason,
            "exclusion": 0,
            "view_rings": [
                ", ".join(rings[c] for c in self.views[i])
                for i in (range(len(ranks)) if order is None else order)
            ],
            "view_rho": skills + np.zeros(len(ranks)),
            "view_used": (ranks < self.top) & (order is not None),
        }


def _joined(parts: list[Units], *, weights: list[float]) -> Units:
    states = [part.states * weight for part, weight in zip(parts, weights, strict=True)]
    return parts[0]._replace(states=np.hstack(states))


def _skills(
    library: Units, scored: Units, rule: Rule, *, some: Sequence[View]
) -> tuple[np.ndarray]:
    return (views_of.skills(library, scored, some, rule)[:, 0],)


def _nearest(library: Units, predicted: Units, rule: Rule, *, view: View) -> np.ndarray:
    return views_of.known_sums(views_of.nearest_values(library, predicted, view, rule)[0])


def _predicted(units: Units, sums: np.ndarray) -> tuple[np.ndarray, ...]:
    return units.ids, units.values[:, 0], views_of.mean_of(sums)
