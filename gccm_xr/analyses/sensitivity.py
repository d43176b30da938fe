"""Whether a pair's skill, verdict and direction survive other settings, changed one at a time."""

import itertools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import xarray as xr

from gccm_xr.analyses import link_result
from gccm_xr.analyses.call import checked, provenance, stored, surveyed
from gccm_xr.analyses.link_result import UNDETERMINED, Link, link_coords, link_labels, variables_of
from gccm_xr.analyses.xmap import named_links, request_for
from gccm_xr.data.embedding import Embedding
from gccm_xr.data.maps import Maps
from gccm_xr.data.transforms import coarsened, ranked
from gccm_xr.estimators import k_of
from gccm_xr.inference.link_test import link_test
from gccm_xr.inference.verdict import Verdict
from gccm_xr.options import Options, SensitivityOptions
from gccm_xr.run import Runner, Steps, together
from gccm_xr.search.requests import cross_map, exclusion_for

MAX_VARIANTS = 200
_USUAL: dict[str, list] = {"E": [2, 5], "tau": [2], "k": [10, 20], "exclusion": [0, 2, 12]}
_USUAL |= {"detrend": [False, True], "coarsen": [2, 4], "transform": ["rank"]}
DESCRIPTIONS = link_result.DESCRIPTIONS | {"reason": "why a variant has no rho, or no verdict"}
RESERVED = {*DESCRIPTIONS, *_USUAL, "link", "cause", "effect", "variant"}


class Variant(NamedTuple):
    E: int
    tau: int
    k: int
    exclusion: int
    detrend: bool | str
    coarsen: int = 1
    transform: str = "none"

    def of(self, options: Options) -> Options:
        own = {name: value for name, value in self._asdict().items() if hasattr(options, name)}
        return replace(options, **own)


Skills = dict[Variant, np.ndarray | str]  # (link, slice), or why there is none


def sensitivity(
    ds: xr.Dataset, cause: Hashable, effect: Hashable, options: Options, own: SensitivityOptions
) -> xr.Dataset:
    (link, *others), _ = named_links(ds, cause, effect)
    if others:
        raise ValueError("sensitivity takes one cause and one effect; call it once for each pair")
    if (count := sum(len(values or ()) for values in vars(own).values())) > MAX_VARIANTS:
        raise ValueError(f"these settings make {count:,} variants; the limit is {MAX_VARIANTS}")
    inputs, options = checked(ds, link, link, options, RESERVED)
    if own.coarsen and not inputs.space.regular:
        raise ValueError("coarsen needs a raster; leave it out for a table")
    inputs.check(Embedding.of(options, effect), effect)
    maps = surveyed(inputs, {link: k_of(options, effect, 0)}, options)
    maps.usable([link])

    def compute(runner: Runner) -> xr.Dataset:
        base = runner.run(_base(maps, link, options), "base")
        variants = dict(_variants(base, own, maps, link))
        skills: Skills = {}
        verdicts: dict[Variant, list[Verdict]] = {}
        for form in dict.fromkeys((each.coarsen, each.transform) for each in variants.values()):
            some = [each for each in variants.values() if (each.coarsen, each.transform) == form]
            changed = _changed(maps, link, some[0], options, runner)
            test = link_test(changed, [(*link, ())], options.n_surrogates, options.seed)
            work = together(test, *_skills(changed, link, some, options))
            tested, *found = runner.run(work, "variants-{}-{}".format(*form))
            skills |= {variant: rho for each in found for variant, rho in each.items()}
            verdicts |= {each: [tested[case] for case in changed.cases[link]] for each in some}
        return _result(maps, link, variants, skills, verdicts)

    attrs = provenance("sensitivity", maps, options, links=[link], **vars(own))
    return stored(attrs, compute, options, {})


def _base(maps: Maps, link: Link, options: Options) -> Steps[Variant]:
    """What `xmap` would use."""
    smallest = min(maps.usable([link]), key=lambda case: case.lib.n)
    reach = Embedding.of(options, link[1]).reach
    exclusion = yield from exclusion_for(maps, smallest.lib, reach, options)
    return Variant(options.E, options.tau, k_of(options, link[1], 0), exclusion, options.detrend)


def _is_sloped(maps: Maps, link: Link) -> set[bool]:
    return {
        maps.trend(layer).sloped for case in maps.usable([link]) for layer in case.layers.values()
    }


def _variants(
    base: Variant, own: SensitivityOptions, maps: Maps, link: Link
) -> Iterator[tuple[str, Variant]]:
    """Those that were asked for, or else the usual ones; none repeats the base."""
    asked = {name: values for name, values in vars(own).items() if values is not None}
    unfit = [] if maps.space.regular else ["coarsen"]
    yield "base", base
    for name, values in (asked or {n: v for n, v in _USUAL.items() if n not in unfit}).items():
        for value in values:
            is_base = value == getattr(base, name) or (
                name == "detrend" and _is_sloped(maps, link) == {value}
            )
            if not is_base:
                yield f"{name}={value}", base._replace(**{name: value})


def _changed(maps: Maps, link: Link, variant: Variant, options: Options, runner: Runner) -> Maps:
    if variant.coarsen > 1:
        ds = coarsened(maps, variant.coarsen)
    elif variant.transform == "rank":
        ds = runner.run(ranked(maps, maps.usable([link]), options.seed), "ranks")
    else:
        return maps
    return surveyed(checked(ds, link, link, options, ())[0], {link: 0}, options)


def _skills(
    maps: Maps, link: Link, variants: Sequence[Variant], options: Options
) -> list[Steps[Skills]]:
    """Variants of one exclusion and detrending share their reading and, given one E, a search."""
    alike: dict[tuple, list[Variant]] = {}
    for variant in variants:
        alike.setdefault((variant.exclusion, variant.detrend), []).append(variant)
    return [_attempted(maps, link, some, options) for some in alike.values()]


def _attempted(
    maps: Maps, link: Link, variants: Sequence[Variant], options: Options
) -> Steps[Skills]:
    """A setting that the map cannot hold gives its reason, and stops no other."""
    maps, cases = replace(maps, detrend=variants[0].detrend), maps.cases[link]
    skills: Skills = {}
    requests, rhos = {}, {}
    for variant in variants:
        own = variant.of(options)
        try:
            maps.check(Embedding.of(own, link[1]), link[1])
            maps.needing(variant.k).usable([link])
        except ValueError as error:
            skills[variant] = str(error)
            continue
        skills[variant] = rhos[variant] = np.full((2, len(cases)), np.nan)
        for (way, (cause, effect)), (at, case) in itertools.product(
            enumerate((link, link[::-1])), enumerate(cases)
        ):
            if not case.problem and case.lib.n > variant.k:
                requests[variant, way, at] = request_for(own, case, effect, cause)
    if not requests:
        return skills
    try:
        answers = yield from cross_map(maps, requests.values(), variants[0].of(options))
    except ValueError as error:
        return dict.fromkeys(variants, str(error))
    for (variant, *where), request in requests.items():
        rhos[variant][tuple(where)] = answers[request].score
    return skills


def _result(
    maps: Maps,
    link: Link,
    variants: Mapping[str, Variant],
    skills: Skills,
    verdicts: Mapping[Variant, Sequence[Verdict]],
) -> xr.Dataset:
    links, labels, listed = [link, link[::-1]], link_labels([link]), list(variants.values())
    blank = np.full((2, len(maps.slices)), np.nan)
    rho = np.stack(
        [blank if isinstance(skills[each], str) else skills[each] for each in listed], -1
    )
    rows = [{"rho_full": each} for each in rho.reshape(-1, len(listed))]
    coords = link_coords(links) | maps.slice_coords | {"variant": np.array(list(variants), object)}
    for name in Variant._fields:
        values = [getattr(each, name) for each in listed]
        if name == "detrend":
            values = [True in _is_sloped(maps, link) if each == "auto" else each for each in values]
        coords[name] = "variant", np.array(values, object if name == "transform" else None)

    named = {None: UNDETERMINED, 0: labels[link], 1: labels[link[::-1]]}
    by_slice = list(zip(*(verdicts[each] for each in listed), strict=True))
    problems = [each if isinstance(each, str) else "" for each in map(skills.get, listed)]
    coords["verdict"] = maps.by_slice(
        np.array([[v.word for v in row] for row in by_slice], object), "variant"
    )
    coords["direction"] = maps.by_slice(
        np.array([[named[v.cause] for v in row] for row in by_slice], object), "variant"
    )
    result = xr.Dataset(variables_of(rows, maps, DESCRIPTIONS, {"rho_full": ["variant"]}), coords)
    reasons = [
        [problem or v.reason for problem, v in zip(problems, row, strict=True)] for row in by_slice
    ]
    result["q_value"] = maps.by_slice([[v.q_value for v in row] for row in by_slice], "variant")
    return result.assign(reason=maps.by_slice(np.array(reasons, object), "variant"))
