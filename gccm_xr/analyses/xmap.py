"""Cross mapping between pairs of variables."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

import xarray as xr

from gccm_xr.analyses import sampling as sizes
from gccm_xr.analyses.inputs import find
from gccm_xr.analyses.link_result import RESERVED, Link, assemble
from gccm_xr.analyses.searches import Request, Searches
from gccm_xr.analyses.settings import KEYWORDS, Settings, as_list, check_keywords
from gccm_xr.analyses.study import Case, Study
from gccm_xr.analyses.tune import choose_dimensions
from gccm_xr.inference import link_test
from gccm_xr.inference.link_test import LinkTest
from gccm_xr.io.store import ResultStore, check_labels

Pair = tuple[Hashable, Hashable]  # (cause, effect)


def named_pairs(ds: xr.Dataset, cause: Any, effect: Any) -> list[Pair]:
    """Each (cause, effect) once, under the first spelling of each name."""
    spelling: dict[Hashable, Any] = {}

    def spelt(names: Any) -> list[Hashable]:
        given: list[Any] = [names] if getattr(names, "ndim", 0) > 1 else as_list(names)
        return [spelling.setdefault(find(ds, name), name) for name in given]

    causes, effects = spelt(cause), spelt(effect)
    pairs = list(dict.fromkeys((c, e) for c in causes for e in effects if c != e))
    if not pairs:
        raise ValueError(f"cause={cause!r} and effect={effect!r} must name two different variables")
    return pairs


def _checked_k(study: Study, embedded: Collection[Hashable]) -> int:
    """Check the states of these variables and the library sizes; return the largest k."""
    settings = study.settings
    for name in embedded:
        study.check(settings.embedding(name), name)
    k = max(map(settings.neighbours, embedded), default=0)
    sizes.check_map(settings, study.space.shape, k)
    return k


def request(settings: Settings, link: Pair, case: Case) -> Request:
    """A link's request. Its exclusion is the pair's, whichever directions are scored."""
    cause, effect = link
    reach = max(settings.embedding(name).reach for name in link)
    return Request(
        case, effect, cause, settings.embedding(effect), settings.neighbours(effect), reach
    )


def xmap(ds: xr.Dataset, cause: Any, effect: Any, options: Mapping[str, Any]) -> xr.Dataset:
    check_keywords("xmap", options, KEYWORDS)
    asked = named_pairs(ds, cause, effect)
    names = list(dict.fromkeys(name for pair in asked for name in pair))
    study = Study(ds, names, options)
    study.reserve(RESERVED)
    settings = study.settings
    both = [link for pair in asked for link in (pair, pair[::-1])]
    links = list(dict.fromkeys(both)) if settings.bidirectional else asked
    pairs: dict[frozenset, Pair] = {}
    for link in links:
        pairs.setdefault(frozenset(link), link)
    embedded = dict.fromkeys(effect for _, effect in links)
    k = _checked_k(study, [name for name in embedded if not settings.is_auto(name)])
    store = None
    if settings.store is not None:
        check_labels(study.slice_coords)
        store = ResultStore(settings.store, settings.storage_options, settings.overwrite)

    tuned = [(name,) for name in names if settings.is_auto(name)]
    surveyed = study.survey(dict.fromkeys([*pairs.values(), *tuned], k))
    cases = {link: surveyed[pairs[frozenset(link)]] for link in links}
    usable = list(dict.fromkeys(c for link in links for c in cases[link] if not c.problem))
    test = LinkTest(study.space, [c.valid for c in usable], settings.surrogates, settings.seed)
    attrs = study.provenance("xmap", links=links, surrogates=test.surrogates)
    if store and (finished := store.finished(attrs)) is not None:
        return finished

    if tuned:
        choose_dimensions(study, {name: surveyed[name,] for (name,) in tuned})
        k = _checked_k(study, embedded)
    sampling = sizes.choose(settings, study.space.shape, min(c.lib.census.n for c in usable), k)
    requests = {
        (link, case): request(settings, link, case)
        for link in links
        for case in cases[link]
        if not case.problem
    }
    searches = Searches(study, list(requests.values()), sampling, link_test.REACH)
    samples = searches.read(test.samples(searches.atlas))
    if store:
        store.claim(attrs)
    answers = searches.answer(store, test.pieces(searches.atlas, samples))
    verdicts = test.verdicts()

    def described(link: Pair, case: Case) -> Link:
        forward, reverse = (answers.get(requests.get((way, case))) for way in (link, link[::-1]))
        return Link(*link, case, forward, reverse, verdicts.get(case.valid))

    rows = [[described(link, case) for case in cases[link]] for link in links]
    result = assemble(study, rows, sampling).assign_attrs(attrs)
    if store:
        store.finish(result)
    return result
