"""Cross mapping between pairs of variables."""

from collections.abc import Hashable, Mapping
from typing import Any

import xarray as xr

from gccm_xr.analyses import sampling as sizes
from gccm_xr.analyses.inputs import find
from gccm_xr.analyses.link_result import RESERVED, Link, assemble, provenance
from gccm_xr.analyses.searches import Request, Searches
from gccm_xr.analyses.settings import KEYWORDS, as_list, check_keywords
from gccm_xr.analyses.study import Case, Study
from gccm_xr.engine.libraries import RandomSampling
from gccm_xr.inference import link_test
from gccm_xr.inference.link_test import LinkTest
from gccm_xr.io.store import ResultStore

Pair = tuple[Hashable, Hashable]


def _pairs(ds: xr.Dataset, cause: Any, effect: Any) -> list[Pair]:
    """Each (cause, effect) once, under the first spelling of each name."""
    spelling: dict[Hashable, Hashable] = {}
    causes, effects = (
        [spelling.setdefault(find(ds, name), name) for name in names]
        for names in (
            [side] if isinstance(side, xr.DataArray) else as_list(side) for side in (cause, effect)
        )
    )
    pairs = list(dict.fromkeys((c, e) for c in causes for e in effects if c != e))
    if not pairs:
        raise ValueError(f"cause={cause!r} and effect={effect!r} must name two different variables")
    return pairs


def xmap(ds: xr.Dataset, cause: Any, effect: Any, options: Mapping[str, Any]) -> xr.Dataset:
    check_keywords("xmap", options, KEYWORDS)
    asked = _pairs(ds, cause, effect)
    names = list(dict.fromkeys(name for pair in asked for name in pair))
    study = Study(ds, names, options)
    settings = study.settings
    if clash := RESERVED & {*study.extra, *study.slice_coords}:
        raise ValueError(f"the result needs the name {clash.pop()!r}; rename it in the Dataset")

    ways = (1, -1) if settings.bidirectional else (1,)
    links = list(dict.fromkeys(pair[::way] for pair in asked for way in ways))
    groups: dict[frozenset, tuple[Hashable, ...]] = {}
    for link in links:
        groups.setdefault(frozenset(link), link)
    embeddings = {name: settings.embedding(name) for _, name in links}
    for name, embedding in embeddings.items():
        study.check(embedding, name)
    k = max(map(settings.neighbours, embeddings))
    sizes.check_map(settings, study.space.shape, k)
    store = None
    if settings.store is not None:
        store = ResultStore(settings.store, settings.storage_options, settings.overwrite)

    surveyed = study.survey(dict.fromkeys(groups.values(), k))
    cases = {link: surveyed[groups[frozenset(link)]] for link in links}
    usable = list(dict.fromkeys(c for some in surveyed.values() for c in some if not c.problem))
    sampling = sizes.choose(settings, study.space.shape, min(c.lib.census.n for c in usable), k)

    def request(link: Pair, case: Case) -> Request:
        cause, effect = link
        reach = max(embeddings[name].reach for name in link if name in embeddings)
        return Request(case, effect, cause, embeddings[effect], settings.neighbours(effect), reach)

    requests = {(link, c): request(link, c) for link in links for c in cases[link] if not c.problem}
    searches = Searches(study, list(requests.values()), sampling, link_test.REACH)
    test = LinkTest(searches.atlas, [c.valid for c in usable], settings.surrogates, settings.seed)
    used = {"links": links, "lib_sizes": sampling.sizes, "surrogates": test.surrogates}
    if isinstance(sampling, RandomSampling):
        used["samples"] = settings.samples or sampling.samples
    attrs = provenance("xmap", study, **used)
    if store and (finished := store.claim(attrs)) is not None:
        return finished

    answers = searches.answer(store, test.pieces(searches.read(test.samples())))
    verdicts = test.verdicts()

    def described(link: Pair, case: Case) -> Link:
        forward, reverse = (requests.get((way, case)) for way in (link, link[::-1]))
        found = (answers[way] if way else None for way in (forward, reverse))
        return Link(*link, case, *found, verdicts.get(case.valid))

    rows = [[described(link, case) for case in cases[link]] for link in links]
    result = assemble(study, rows, sampling).assign_attrs(attrs)
    if store:
        store.finish(result)
    return result
