"""Cross mapping between pairs of variables, with a test of whether they are linked."""

import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from gccm_xr.analyses.call import checked, provenance, stored, surveyed
from gccm_xr.analyses.link_result import RESERVED, Link, link_result, within_library
from gccm_xr.analyses.sampling import check_sizes, choose_libraries
from gccm_xr.analyses.tune import FEWEST_RINGS, with_E_chosen
from gccm_xr.checks import as_list
from gccm_xr.data.embedding import Embedding
from gccm_xr.data.maps import Case, Group, Inputs, Maps
from gccm_xr.data.variables import find
from gccm_xr.estimators import fewest_units, k_of, kind_of
from gccm_xr.inference import controls
from gccm_xr.inference.link_test import Pair, link_test
from gccm_xr.options import MAX_SAMPLES, Options
from gccm_xr.run import Runner, together
from gccm_xr.search.libraries import Sampling
from gccm_xr.search.requests import Answer, Request, cross_map


def xmap(ds: xr.Dataset, cause: Any, effect: Any, options: Options) -> xr.Dataset:
    links = Links.of(ds, cause, effect, (), options)
    maps = links.survey()

    def compute(runner: Runner) -> xr.Dataset:
        result, _ = cross_map_and_test(links, plan_curves(links, maps, runner), runner)
        return result

    return links.stored("xmap", maps, compute)


def named_links(
    ds: xr.Dataset, cause: Any, effect: Any, given: Any = ()
) -> tuple[list[Link], list]:
    """Every cause with every effect, and the controls. A variable keeps its first spelling."""
    spelling: dict[Hashable, Any] = {}

    def spelt(names: Any) -> list[Hashable]:
        listed = [names] if getattr(names, "ndim", 0) > 1 else as_list(names)
        return list(dict.fromkeys(spelling.setdefault(find(ds, name), name) for name in listed))

    links = [(a, b) for a, b in itertools.product(spelt(cause), spelt(effect)) if a != b]
    if not links:
        raise ValueError(f"cause={cause!r} and effect={effect!r} must name two different variables")
    return links, spelt(given)


def link_groups(
    links: Sequence[Link], given: Sequence[Hashable], both_ways: bool
) -> dict[Link, Group]:
    """A pair and its controls, the same for both of its links."""
    groups: dict[Link, Group] = {}
    for link in links:
        own = (*link, *(name for name in given if name not in link))
        groups.setdefault(link, groups.get(link[::-1], own))
        if both_ways:
            groups.setdefault(link[::-1], groups[link])
    return groups


@dataclass(frozen=True)
class Links:
    """What a call asks about, checked as far as that needs no data."""

    inputs: Inputs
    options: Options
    groups: Mapping[Link, Group]
    given: Sequence[Hashable]
    embedded: Sequence[Hashable]

    @classmethod
    def of(cls, ds: xr.Dataset, cause: Any, effect: Any, given: Any, options: Options) -> Links:
        links, given = named_links(ds, cause, effect, given)
        groups = link_groups(links, given, options.bidirectional)
        names = list(dict.fromkeys(itertools.chain(*links, given)))
        embedded = list(dict.fromkeys([*(effect for _, effect in groups), *given]))
        only_given = [name for name in given if not any(name in link for link in links)]
        inputs, options = checked(ds, names, embedded, options, RESERVED, only_given)
        return cls(inputs, options, groups, given, embedded)

    @property
    def pairs(self) -> list[Pair]:
        return [(a, b, given) for a, b, *given in dict.fromkeys(self.groups.values())]

    @property
    def tuned(self) -> list[Hashable]:
        return list(filter(self.options.is_auto, self.inputs.names))

    def checked_k(self, options: Options) -> int:
        """Check the states whose E is known, and the sizes; return the k that those must exceed."""
        known = [name for name in self.embedded if not options.is_auto(name)]
        for name in known:
            self.inputs.check(Embedding.of(options, name), name)
        k = max((fewest_units(options, name) for name in known), default=0)
        check_sizes(options, self.inputs.space.shape, k)
        return k

    def survey(self) -> Maps:
        groups = [*self.groups.values(), *((name,) for name in self.tuned)]
        maps = surveyed(
            self.inputs, dict.fromkeys(groups, self.checked_k(self.options)), self.options
        )
        maps.usable(self.groups.values())
        return maps

    def stored(
        self, analysis: str, maps: Maps, compute: Callable[[Runner], xr.Dataset], **asked: Any
    ) -> xr.Dataset:
        asked |= {"links": list(self.groups), "surrogates": self.options.n_surrogates}
        if self.options.n_surrogates:
            asked["link_test"] = "local details"
        attrs = provenance(analysis, maps, self.options, **asked)
        usual = {"chained": False, "link_test": "that of version 0.1.0"}
        if maps.zones:
            return stored(attrs, lambda run: within_library(compute(run)), self.options, usual)
        return stored(attrs, compute, self.options, usual)


class Curves(NamedTuple):
    """The convergence curves to compute."""

    maps: Maps
    options: Options  # with no E left to choose
    sampling: Sampling
    requests: dict[tuple[Link, Case], Request]


def request_for(options: Options, case: Case, embedded: Hashable, target: Hashable) -> Request:
    """Its exclusion suits every variable of the case, whichever directions are scored."""
    reach = max(Embedding.of(options, name).reach for name in case.layers)
    estimator = kind_of(options).of(options, k_of(options, embedded, case.lib.n), case.lib.n)
    return Request(case, embedded, target, Embedding.of(options, embedded), estimator, reach)


def with_E_for(
    groups: Mapping[Link, Group], maps: Maps, options: Options, runner: Runner
) -> Options:
    """The options with each E that is "auto" chosen for these links."""
    names = list(filter(options.is_auto, maps.names))
    if not names or options.exclusion != "auto":
        return with_E_chosen(maps, options, names, runner)
    # The deepest state sets the exclusion of its whole pair, so the variables are tuned together,
    # each E on the very cross maps that it would give.
    given = {name: options.of_variable("E", name) for name in maps.names}
    shallowest = replace(options, E=given | dict.fromkeys(names, FEWEST_RINGS))
    deepest = min(maps.deepest(Embedding.of(shallowest, name), name) for name in names)
    trials = {}
    for E in range(FEWEST_RINGS, deepest + 1):
        trial = replace(options, E=given | dict.fromkeys(names, E))
        if E == FEWEST_RINGS or all((options.of_variable("k", name) or E) >= E for name in names):
            trials[E] = trial, list(_requests(groups, maps, trial).values())
    requests = [request for _, some in trials.values() for request in some]
    answers = runner.run(cross_map(maps, requests, options), "tuning")

    def skill(E: int) -> float:
        return np.nan_to_num([answers[request].score for request in trials[E][1]]).mean().round(12)

    return trials[max(trials, key=skill)][0]


def _requests(
    groups: Mapping[Link, Group], maps: Maps, options: Options
) -> dict[tuple[Link, Case], Request]:
    return {
        ((cause, effect), case): request_for(options, case, effect, cause)
        for (cause, effect), group in groups.items()
        for case in maps.cases[group]
        if not case.problem
    }


def plan_curves(
    links: Links, maps: Maps, runner: Runner, most_samples: int = MAX_SAMPLES
) -> Curves:
    options = with_E_for(links.groups, maps, links.options, runner)
    k = links.checked_k(options)
    maps = maps.needing(k) if links.tuned else maps
    # Zones differ too much in size for every curve to end where the smallest does.
    n = (max if maps.zones else min)(case.lib.n for case in maps.usable(links.groups.values()))
    sampling = choose_libraries(options, maps.space.shape, n, k, most_samples)
    requests = _requests(links.groups, maps, options)
    reaches = [request.embedding.reach for request in requests.values()]
    halo = max(controls.RINGS.reach if links.given else 0, *reaches)
    return Curves(maps.with_halo(halo), options, sampling, requests)


def cross_map_and_test(
    links: Links, curves: Curves, runner: Runner
) -> tuple[xr.Dataset, dict[tuple[Link, Case], Answer]]:
    """The result, and the answers behind it."""
    maps, options, sampling, requests = curves
    test = link_test(maps, links.pairs, options.n_surrogates, options.seed)
    searches = cross_map(maps, requests.values(), options, sampling)
    verdicts, by_request = runner.run(together(test, searches))
    answers = {key: by_request[request] for key, request in requests.items()}
    cases = {link: maps.cases[group] for link, group in links.groups.items()}
    return link_result(maps, options, sampling, cases, answers, verdicts), answers
