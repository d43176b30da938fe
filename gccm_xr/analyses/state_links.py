"""What `cardinality` and `patterns` share: both maps' states, curves, and a test by surrogates."""

import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from dask.delayed import Delayed

from gccm_xr.analyses.call import check_whole_map, checked, provenance, stored, surveyed
from gccm_xr.analyses.link_result import (
    Link,
    finite,
    link_coords,
    size_coords,
    variables_of,
    within_library,
)
from gccm_xr.analyses.sampling import check_sizes, choose_libraries
from gccm_xr.analyses.xmap import link_groups, named_links
from gccm_xr.data.embedding import Embedding
from gccm_xr.data.maps import Case, Group, Maps
from gccm_xr.data.reader import Columns
from gccm_xr.inference.chance import Layered, Trial, null_and_p, state_scores
from gccm_xr.inference.pair import FEWEST_UNITS
from gccm_xr.inference.verdict import step_up
from gccm_xr.options import MAX_SAMPLES, Options
from gccm_xr.run import TESTS, Runner, values_of
from gccm_xr.search.estimator import Estimator
from gccm_xr.search.libraries import Sampling
from gccm_xr.search.requests import Answer, Request, cross_map
from gccm_xr.tasks import constant, task

Key = tuple[Link, Case]
UNTESTED = f"no p: surrogates need a varying target, coordinates and {FEWEST_UNITS} library units"
_OF_SCORE = {
    "": "with the whole library",
    "_null_high": "that 95% of unrelated maps stay within",
    "_p_value": "- its p from surrogates, for this link alone",
    "_curve": "by library size: mean over the libraries",
    "_curve_std": "by library size: standard deviation over the libraries",
}
_OF_LINK = {
    "p_value": "p from surrogates, for the pair",
    "q_value": "p_value adjusted over the call's pairs (Benjamini-Hochberg)",
    "reason": "why there is no score, or no p",
    "n_lib": "library units",
    "n_pred": "predicted units",
    "E": "rings in a state of the map whose neighbours are found",
    "k": "nearest neighbours",
    "exclusion": "steps within which a unit is no candidate",
}


class Method(NamedTuple):
    analysis: str
    score: str  # the name of its variable
    kinds: Sequence[str]  # of score; one kind needs no dimension
    kind: type[Estimator]
    estimator: Callable[[Maps, Options, Case, Link, int], Estimator]  # the last is k
    from_cause: bool  # whether the neighbours are the cause's
    for_surrogates: Mapping[str, Any] = {}  # settings of the estimator
    more_names: Sequence[str] = ()

    @property
    def descriptions(self) -> dict[str, str]:
        return {
            self.score + end: f"{self.score} {words}" for end, words in _OF_SCORE.items()
        } | _OF_LINK


def check_fixed_E(analysis: str, options: Options, names: Sequence[Hashable]) -> None:
    if any(map(options.is_auto, names)):
        raise ValueError(f"{analysis} takes no E='auto'; give a number, which tune can choose")


@dataclass(frozen=True)
class StateLinks:
    method: Method
    maps: Maps
    options: Options
    groups: Mapping[Link, Group]
    sampling: Sampling | None

    @classmethod
    def of(
        cls, method: Method, ds: xr.Dataset, cause: Any, effect: Any, options: Options
    ) -> StateLinks:
        links, _ = named_links(ds, cause, effect)
        groups = link_groups(links, (), options.bidirectional)
        names = list(dict.fromkeys(itertools.chain(*links)))
        sources = list(dict.fromkeys(link[0 if method.from_cause else 1] for link in groups))
        taken = [
            *method.descriptions,
            *method.more_names,
            "link",
            "cause",
            "effect",
            "kind",
            "lib_size",
        ]
        inputs, options = checked(ds, names, sources, replace(options, stack=False), taken)
        check_whole_map(method.analysis, inputs)
        check_fixed_E(method.analysis, options, names)
        if not options.lib_sizes and (options.samples or options.sampling != "random"):
            raise ValueError(
                f"samples and sampling need lib_sizes, as {method.analysis} has no curve without"
            )
        for name in names:
            inputs.check(Embedding.of(options, name), name)
        k = max(_k(method, options, name) for name in sources)
        check_sizes(options, inputs.space.shape, k)
        maps = surveyed(inputs, dict.fromkeys(groups.values(), k), options)
        n = (max if maps.zones else min)(case.lib.n for case in maps.usable(groups.values()))
        sampling = (
            choose_libraries(options, maps.space.shape, n, k, MAX_SAMPLES)
            if options.lib_sizes
            else None
        )
        return cls(method, maps, options, groups, sampling)

    @property
    def keys(self) -> list[Key]:
        return [
            (link, case) for link, group in self.groups.items() for case in self.maps.cases[group]
        ]

    def request(self, link: Link, case: Case) -> Request:
        source, target = link if self.method.from_cause else link[::-1]
        own, other = (Embedding.of(self.options, name) for name in (source, target))
        k = _k(self.method, self.options, source)
        estimator = self.method.estimator(self.maps, self.options, case, link, k)
        return Request(case, source, target, own, estimator, max(own.reach, other.reach), other)

    def stored(
        self, finish: Callable[[xr.Dataset, Mapping[Key, Answer]], xr.Dataset], **asked: Any
    ) -> xr.Dataset:
        """The result, as `finish` completes it."""

        def compute(runner: Runner) -> xr.Dataset:
            requests = {key: self.request(*key) for key in self.keys if not key[1].problem}
            found = runner.run(cross_map(self.maps, requests.values(), self.options, self.sampling))
            answers = {key: found[request] for key, request in requests.items()}
            tests = {}
            if self.options.n_surrogates and self.maps.space.located:
                whole = constant(self.maps.space.whole())
                tests = {key: self._test(requests[key], answers[key], whole) for key in requests}
            result = self._result(answers, runner.run(values_of(tests, TESTS), "surrogates"))
            return finish(
                within_library(result) if self.maps.zones and self.sampling else result, answers
            )

        asked |= {"links": list(self.groups), "surrogates": self.options.n_surrogates}
        return stored(
            provenance(self.method.analysis, self.maps, self.options, **asked),
            compute,
            self.options,
            {},
        )

    def _test(self, request: Request, answer: Answer, whole: Delayed) -> Delayed:
        maps, options, layers = self.maps, self.options, request.case.layers
        # Without a table of distances, neighbours keep the library's own numbering.
        rule = replace(request.rule(options, maps.space, answer.exclusion), scan=False)
        source, target = (
            Layered(Embedding.of(options, name), maps.trend(layers[name]))
            for name in (request.embedded, request.target)
        )
        trial = trial_of(maps, request.case, [request.target, request.embedded], answer.ids, whole)
        estimator = replace(request.estimator, **self.method.for_surrogates)
        draws = {"count": options.n_surrogates, "seed": options.seed}
        return task(
            state_scores, trial, estimator, constant(rule), source=source, target=target, **draws
        )

    def _result(self, answers: Mapping[Key, Answer], tests: Mapping[Key, tuple]) -> xr.Dataset:
        method, rows = (
            self.method,
            {key: self._row(key, answers.get(key), tests.get(key)) for key in self.keys},
        )
        by_pair: dict[Case, list[float]] = {}
        for (_, case), row in rows.items():
            if np.isfinite(p := row[f"{method.score}_p_value"].min()):
                by_pair.setdefault(case, []).append(p)
        p_values = {
            case: step_up(np.array(p), np.ones(len(p))).min() for case, p in by_pair.items()
        }
        q_values = dict(
            zip(
                p_values,
                step_up(np.array([*p_values.values()]), np.ones(len(p_values))),
                strict=True,
            )
        )
        for (_, case), row in rows.items():
            row |= {"p_value": p_values.get(case, np.nan), "q_value": q_values.get(case, np.nan)}

        own_dims = {name: ["kind", "lib_size"] for name in method.descriptions}
        coords = (
            link_coords(list(self.groups))
            | self.maps.slice_coords
            | {"kind": np.array(method.kinds, object)}
        )
        coords |= size_coords(self.sampling) if self.sampling else {}
        result = xr.Dataset(
            variables_of(list(rows.values()), self.maps, method.descriptions, own_dims), coords
        )
        return result.squeeze("kind", drop=True) if len(method.kinds) == 1 else result

    def _row(self, key: Key, answer: Answer | None, test: tuple | None) -> dict[str, Any]:
        (link, case), name = key, self.method.score
        source, blank = (
            link[0 if self.method.from_cause else 1],
            np.full(len(self.method.kinds), np.nan),
        )
        score: Any = answer.estimator.score_of(answer.estimates) if answer else blank
        null_high, p = null_and_p(test[0]) if test and len(test[0]) else (blank, blank)
        row: dict[str, Any] = {name: score, f"{name}_null_high": null_high, f"{name}_p_value": p}
        if self.sampling:
            by_size: Any = answer.scores if answer else [np.empty(0)] * len(self.sampling.sizes)
            by_kind = [
                [finite(v) for v in (some if len(some) else score[None]).T] for some in by_size
            ]
            for end, average in ("_curve", np.mean), ("_curve_std", np.std):
                row[name + end] = np.array([[average(v) for v in size] for size in by_kind]).T
        untested = UNTESTED if self.options.n_surrogates and np.isnan(p).all() else ""
        return row | {
            "reason": case.problem or untested,
            "n_lib": case.lib.n,
            "n_pred": len(answer.ids) if answer else 0,
            "E": self.options.of_variable("E", source),
            "k": _k(self.method, self.options, source),
            "exclusion": answer.exclusion if answer else 0,
        }


def _k(method: Method, options: Options, name: Hashable) -> int:
    return options.of_variable("k", name) or method.kind.usual_k(
        options, options.of_variable("E", name), 0
    )


def trial_of(
    maps: Maps, case: Case, names: Sequence[Hashable], predicted: np.ndarray, whole: Delayed
) -> Delayed:
    """Of these maps, the target first."""
    columns = Columns.raw(*(case.layers[name] for name in names))
    valid, library = (maps.reader.gather(units, columns) for units in (case.valid, case.lib))
    return task(Trial, whole, valid, task(getattr, library, "ids"), constant(predicted))
