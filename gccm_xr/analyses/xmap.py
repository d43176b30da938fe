"""Cross mapping between pairs of variables, with a test of whether they are linked."""

import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import xarray as xr

from gccm_xr.analyses.call import checked, provenance, stored, surveyed
from gccm_xr.analyses.link_result import RESERVED, Link, link_result
from gccm_xr.analyses.sampling import check_sizes, choose_libraries
from gccm_xr.analyses.tune import with_E_chosen
from gccm_xr.checks import as_list
from gccm_xr.data.embedding import Embedding
from gccm_xr.data.maps import Case, Group, Inputs, Maps
from gccm_xr.data.variables import find
from gccm_xr.estimators import fewest_units, k_of, kind_of
from gccm_xr.inference.link_test import EMBEDDING, Pair, link_test, surrogate_counts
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


@dataclass(frozen=True)
class Links:
    """What a call asks about, checked as far as that needs no data."""

    inputs: Inputs
    options: Options
    groups: Mapping[Link, Group]  # a pair and its controls, the same for both of its links
    given: Sequence[Hashable]
    embedded: Sequence[Hashable]

    @classmethod
    def of(cls, ds: xr.Dataset, cause: Any, effect: Any, given: Any, options: Options) -> "Links":
        links, given = named_links(ds, cause, effect, given)
        groups: dict[Link, Group] = {}
        for link in links:
            own = (*link, *(name for name in given if name not in link))
            groups.setdefault(link, groups.get(link[::-1], own))
            if options.bidirectional:
                groups.setdefault(link[::-1], groups[link])
        names = list(dict.fromkeys(itertools.chain(*links, given)))
        embedded = list(dict.fromkeys([*(effect for _, effect in groups), *given]))
        return cls(*checked(ds, names, embedded, options, RESERVED), groups, given, embedded)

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
        most, first = surrogate_counts(maps, self.pairs, self.options.surrogates)
        counts = {"surrogates": most, "surrogates_for_every_pair": first}
        attrs = provenance(analysis, maps, self.options, links=list(self.groups), **asked, **counts)
        usual = {"chained": False} | (counts if self.options.surrogates is None else {})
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


def plan_curves(
    links: Links, maps: Maps, runner: Runner, most_samples: int = MAX_SAMPLES
) -> Curves:
    options = with_E_chosen(maps, links.options, links.tuned, runner)
    k = links.checked_k(options)
    maps = maps.needing(k) if links.tuned else maps
    n = min(case.lib.n for case in maps.usable(links.groups.values()))
    sampling = choose_libraries(options, maps.space.shape, n, k, most_samples)
    requests = {
        ((cause, effect), case): request_for(options, case, effect, cause)
        for (cause, effect), group in links.groups.items()
        for case in maps.cases[group]
        if not case.problem
    }
    halo = max(EMBEDDING.reach, *(request.embedding.reach for request in requests.values()))
    return Curves(maps.with_halo(halo), options, sampling, requests)


def cross_map_and_test(
    links: Links, curves: Curves, runner: Runner
) -> tuple[xr.Dataset, dict[tuple[Link, Case], Answer]]:
    """The result, and the answers behind it."""
    maps, options, sampling, requests = curves
    test = link_test(maps, links.pairs, options.surrogates, options.seed)
    searches = cross_map(maps, requests.values(), options, sampling)
    verdicts, by_request = runner.run(together(test, searches))
    answers = {key: by_request[request] for key, request in requests.items()}
    cases = {link: maps.cases[group] for link, group in links.groups.items()}
    return link_result(maps, options, sampling, cases, answers, verdicts), answers
