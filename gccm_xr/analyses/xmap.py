"""Cross mapping between pairs of variables."""

import itertools
from collections.abc import Hashable, Mapping
from typing import Any

import xarray as xr
from dask.delayed import Delayed

from gccm_xr.analyses import sampling as sizes
from gccm_xr.analyses.idle import refuse_idle
from gccm_xr.analyses.inputs import find
from gccm_xr.analyses.link_result import RESERVED, Link, assemble
from gccm_xr.analyses.searches import Request, Searches
from gccm_xr.analyses.settings import KEYWORDS, MAX_SAMPLES, Settings, as_list, check_keywords
from gccm_xr.analyses.stored import stored
from gccm_xr.analyses.study import Case, Study
from gccm_xr.analyses.tune import choose_dimensions
from gccm_xr.engine.atlas import Atlas, Domain
from gccm_xr.engine.execute import complete
from gccm_xr.engine.libraries import Sampling
from gccm_xr.engine.plan import Piece
from gccm_xr.inference import link_test
from gccm_xr.inference.link_test import LinkTest
from gccm_xr.inference.verdict import Verdict

Pair = tuple[Hashable, Hashable]  # (cause, effect)


def _spelt(ds: xr.Dataset, *lists: Any) -> list[list[Hashable]]:
    """Each list of names without repeats, under the first spelling of each variable."""
    spelling: dict[Hashable, Any] = {}

    def spelt(names: Any) -> list[Hashable]:
        given: list[Any] = [names] if getattr(names, "ndim", 0) > 1 else as_list(names)
        return list(dict.fromkeys(spelling.setdefault(find(ds, name), name) for name in given))

    return list(map(spelt, lists))


def named_pairs(ds: xr.Dataset, cause: Any, effect: Any) -> list[Pair]:
    causes, effects = _spelt(ds, cause, effect)
    pairs = [(c, e) for c in causes for e in effects if c != e]
    if not pairs:
        raise ValueError(f"cause={cause!r} and effect={effect!r} must name two different variables")
    return pairs


def link_request(settings: Settings, link: Pair, case: Case) -> Request:
    """Its exclusion suits every variable of the case, whichever directions are scored."""
    reach = max(settings.embedding(name).reach for name in case.layers)
    return Request.of(settings, case, link[1], link[0], reach)


class CrossMapping:
    """`xmap`. The methods below `run` are those that partial cross mapping refines."""

    analysis = "xmap"

    def __init__(
        self,
        ds: xr.Dataset,
        cause: Any,
        effect: Any,
        options: Mapping[str, Any],
        given: Any = (),
        chained: bool = False,
    ) -> None:
        check_keywords(self.analysis, options, KEYWORDS)
        pairs, self.given = named_pairs(ds, cause, effect), _spelt(ds, cause, effect, given)[-1]
        self._names = list(dict.fromkeys(itertools.chain(*pairs, self.given)))
        self.study = Study(ds, self._names, options)
        self.study.reserve(RESERVED)
        both = list(dict.fromkeys(link for pair in pairs for link in (pair, pair[::-1])))
        self.links = both if self.study.settings.bidirectional else pairs
        self._embedded = list(dict.fromkeys([*(effect for _, effect in self.links), *self.given]))
        controls = max(len(self.controls(link)) for link in self.links)
        refuse_idle(self.study, {**options, "chained": chained}, self._embedded, controls)
        self.asked: dict[str, Any] = {"links": self.links}
        self.regressions: dict[Domain, Delayed] = {}  # behind each tested pair of residuals

    def controls(self, link: Pair) -> list[Hashable]:
        return [name for name in self.given if name not in link]

    def _checked_k(self) -> int:
        """Check the states whose E is known, and the sizes; return the k that those must exceed."""
        study, settings = self.study, self.study.settings
        known = [name for name in self._embedded if not settings.is_auto(name)]
        for name in known:
            study.check(settings.embedding(name), name)
        k = max(map(settings.fewest, known), default=0)
        sizes.check_map(settings, study.space.shape, k)
        return k

    def run(self) -> xr.Dataset:
        study, settings = self.study, self.study.settings
        groups: dict[frozenset, tuple[Hashable, ...]] = {}
        for link in self.links:
            groups.setdefault(frozenset(link), (*link, *self.controls(link)))
        tuned = [(name,) for name in self._names if settings.is_auto(name)]
        surveyed = study.survey(dict.fromkeys([*groups.values(), *tuned], self._checked_k()))
        cases = {link: surveyed[groups[frozenset(link)]] for link in self.links}
        usable = (case for slices in cases.values() for case in slices if not case.problem)
        tested = {case: self.tested(case) for case in usable}
        originals = {domain: case.valid for case, domain in tested.items()}
        test = LinkTest(study.space, originals, settings.surrogates, settings.seed)

        def compute() -> xr.Dataset:
            if tuned:
                choose_dimensions(study, {name: surveyed[name,] for (name,) in tuned})
            return self._compute(cases, tested, test)

        attrs = study.provenance(self.analysis, **self.asked, **test.counts)
        usual = test.counts if settings.surrogates is None else {}
        return stored(study, attrs, compute, {"chained": False, **usual})

    def _compute(
        self, cases: Mapping[Pair, list[Case]], tested: Mapping[Case, Domain], test: LinkTest
    ) -> xr.Dataset:
        study, settings = self.study, self.study.settings
        n, largest = min(c.lib.census.n for c in tested), max(c.valid.census.n for c in tested)
        limits = n, self._checked_k(), self.most_samples(largest)
        sampling = sizes.choose(settings, study.space.shape, *limits)
        requests = {
            (link, case): link_request(settings, link, case)
            for link, slices in cases.items()
            for case in slices
            if case in tested
        }
        searches = Searches(study, list(requests.values()), sampling, link_test.REACH)
        atlas = self.test_atlas(searches.atlas, tested)
        pieces = test.pieces(atlas, searches.read(test.samples(atlas, self.regressions)))
        answers = searches.answer(pieces | self.more_pieces(searches, requests, sampling))
        complete(test.more_pieces(), settings.progress, study.store)
        verdicts = test.verdicts()

        def link_at(link: Pair, case: Case) -> Link:
            ways = (requests.get((way, case)) for way in (link, link[::-1]))
            forward, reverse = map(answers.get, ways)
            verdict = (
                verdicts[tested[case]] if case in tested else Verdict(reason=str(case.problem))
            )
            return self.described(Link(*link, case, forward, reverse, verdict), sampling)

        rows = [[link_at(link, case) for case in slices] for link, slices in cases.items()]
        return assemble(study, rows, sampling)

    def most_samples(self, n: int) -> int:
        """A bound on the default number of random libraries, on maps of n valid units."""
        return MAX_SAMPLES

    def tested(self, case: Case) -> Domain:
        """The two layers that the link test compares."""
        return case.valid

    def test_atlas(self, atlas: Atlas, tested: Mapping[Case, Domain]) -> Atlas:
        """Where those layers are."""
        return atlas

    def more_pieces(
        self, searches: Searches, requests: Mapping[tuple[Pair, Case], Request], sampling: Sampling
    ) -> dict[str, Piece]:
        return {}

    def described(self, link: Link, sampling: Sampling) -> Link:
        return link
