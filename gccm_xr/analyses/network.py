"""The direct links among many maps, with their arrows, signs and slopes."""

import itertools
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from gccm_xr.analyses import link_result, response
from gccm_xr.analyses.call import checked, provenance, stored, surveyed
from gccm_xr.analyses.link_result import UNDETERMINED, Link, link_coords, link_labels, variables_of
from gccm_xr.checks import as_list
from gccm_xr.data.axes import marked_axis, spatial_dims
from gccm_xr.data.maps import Case, Maps
from gccm_xr.data.variables import find
from gccm_xr.inference.network import search
from gccm_xr.inference.network.arrows import Orientation, pair_of
from gccm_xr.inference.network.sampled import SAMPLE
from gccm_xr.inference.network.skeleton import Finding
from gccm_xr.inference.slopes.surroundings import HALO
from gccm_xr.inference.verdict import LINKED, NO_LINK, NOT_TESTED
from gccm_xr.options import Options
from gccm_xr.run import Runner, Steps, memory_share, together
from gccm_xr.tasks import packed

MAX_VARIABLES, MAX_PAIRS = 50, 50_000
_SAMPLE_SHARE, _VALUE_BYTES = 0.2, 8 * 17  # of a worker's memory; a value with its rings
DESCRIPTIONS = response.DESCRIPTIONS | link_result.DESCRIPTIONS
DESCRIPTIONS |= {
    "direct": "whether the pair stays linked given any of the controls that were tried",
    "verdict": "outcome of the tests for a direct link",
    "p_value": "the largest p of the pair's tests",
    "q_value": "p_value adjusted over the network's pairs (Benjamini-Hochberg)",
    "separated_by": "the variables that explain a link away; none if there is no link to explain",
    "direction_basis": "what the direction rests on most",
    "slope_given": "the controls of sign and slope: the effect's other possible causes",
    "reason": "what could not be tested, or why there is no arrow",
}
RESERVED = {*DESCRIPTIONS, "link", "cause", "effect"}


def network(
    ds: xr.Dataset, variables: Any, exogenous: Any, forbid: Any, options: Options
) -> xr.Dataset:
    named = _numeric_maps(ds, options.by) if variables is None else as_list(variables)
    # In one order, whichever was given.
    names = sorted(dict.fromkeys(find(ds, name) for name in named), key=str)
    if not 2 <= len(names) <= MAX_VARIABLES:
        raise ValueError(
            f"a network takes 2 to {MAX_VARIABLES} variables, not {len(names)}; "
            "list them in variables="
        )
    links = list(itertools.permutations(names, 2))
    forbidden = _forbidden(ds, links, exogenous, forbid)
    inputs, options = checked(ds, names, [], replace(options, detrend=False), RESERVED)
    response.check_places("network", inputs)
    maps = surveyed(inputs, {(name,): 0 for name in names}, options).with_halo(HALO)
    maps.usable((name,) for name in names)
    if (pairs := len(links) // 2 * len(maps.slices)) > MAX_PAIRS:
        raise ValueError(
            f"these networks have {pairs:,} pairs in all, and the limit is {MAX_PAIRS:,}; "
            "ask for fewer variables, zones or slices"
        )

    def compute(runner: Runner) -> xr.Dataset:
        slices = list(zip(*(maps.cases[name,] for name in names), strict=True))
        by_slice: list[dict[Link, dict]] = []
        # Many slices go in turns, so that their samples are not all held at once.
        for turn, some in enumerate(packed(slices, _sample_bytes, memory_share(_SAMPLE_SHARE))):
            work = [_rows(maps, cases, forbidden, options.seed) for cases in some]
            by_slice += runner.run(together(*work), f"network-{turn}")
        rows = [each[link] for link in links for each in by_slice]
        return xr.Dataset(
            variables_of(rows, maps, DESCRIPTIONS), link_coords(links) | maps.slice_coords
        )

    attrs = provenance("network", maps, options, variables=names, forbidden=forbidden)
    return stored(attrs, compute, options, {})


def _numeric_maps(ds: xr.Dataset, by: Any) -> list[Hashable]:
    """Every variable that holds a quantity on the map, but for its coordinates and zones."""
    numeric = {n: v for n, v in ds.data_vars.items() if v.dtype.kind in "biuf" and v.ndim}
    if not numeric:
        return []
    largest = max(numeric.values(), key=lambda variable: variable.size)
    is_table = "unit" in largest.dims or largest.ndim == 1
    dims = {*largest.dims} if is_table else {*spatial_dims(largest)}
    dims = {"unit"} if "unit" in dims else dims
    zones = find(ds, by) if isinstance(by, str) else getattr(by, "name", None)
    return [
        name
        for name, variable in numeric.items()
        if dims <= {*variable.dims} and name != zones and "flag_meanings" not in variable.attrs
        if not (is_table and marked_axis(variable))
    ]


def _forbidden(ds: xr.Dataset, links: Sequence[Link], exogenous: Any, forbid: Any) -> list[Link]:
    names, by_label = {cause for cause, _ in links}, {v: k for k, v in link_labels(links).items()}

    def among(keyword: str, name: Any) -> Hashable:
        if (found := find(ds, name)) not in names:
            raise ValueError(
                f"{keyword} names {name!r}, which is not among the network's variables"
            )
        return found

    roots = [among("exogenous", name) for name in as_list(() if exogenous is None else exogenous)]
    arrows, entries = set(), as_list(() if forbid is None else forbid)
    if len(entries) == 2 and all(isinstance(each, str) and each in ds for each in entries):
        entries = [entries]  # one pair, without a list round it
    for entry in entries:
        ends = by_label.get(entry, entry.split("->")) if isinstance(entry, str) else as_list(entry)
        if len(ends) != 2:
            raise ValueError(f"forbid holds {entry!r}; give (cause, effect) or 'cause->effect'")
        arrows.add(tuple(among("forbid", name) for name in ends))
    return [link for link in links if link in arrows or link[1] in roots]


def _sample_bytes(cases: Sequence[Case]) -> int:
    sizes = {case.valid.digest: min(case.valid.n, SAMPLE) for case in cases}
    return _VALUE_BYTES * len(cases) * sum(sizes.values())


def _rows(
    maps: Maps, cases: Sequence[Case], forbidden: Collection[Link], seed: int
) -> Steps[dict[Link, dict]]:
    """Of one slice. A variable that cannot be analysed there is left out of its network."""
    problems = {name: case.problem for name, case in zip(maps.names, cases, strict=True)}
    usable = [name for name in maps.names if not problems[name]]
    found = search.Network({}, {}, {})
    if len(usable) > 1:
        arrows = {(usable.index(a), usable.index(b)) for a, b in forbidden if {a, b} <= {*usable}}
        valid = [case.valid for case in cases if not case.problem]
        found = yield from search.network(maps.reader, valid, arrows, seed)
    rows, labels = {}, link_labels(list(itertools.combinations(maps.names, 2)))
    for cause, effect in labels:
        problem = problems[cause] or problems[effect] or ""
        arrow = (-1, -1) if problem else (usable.index(cause), usable.index(effect))
        finding = found.findings.get(pair_of(arrow), Finding(np.nan, problem=problem))
        orientation = found.orientations.get(pair_of(arrow), Orientation(np.nan))
        named = {
            arrow: labels[cause, effect],
            arrow[::-1]: labels[effect, cause],
            None: UNDETERMINED,
        }
        support = orientation.support if arrow == pair_of(arrow) else 1 - orientation.support
        row = _tested(finding, usable)
        row |= {
            "direction": named[orientation.arrow],
            "direction_support": support,
            "direction_basis": orientation.basis,
        }
        row["reason"] = "; ".join(filter(None, [row["reason"], orientation.doubt]))
        own, reverse = found.effects.get(arrow), found.effects.get(arrow[::-1])
        rows[cause, effect] = row | _effect(own, reverse, usable)
    return rows


def _listed(variables: Sequence[int] | None, names: Sequence[Hashable]) -> str:
    return ", ".join(str(names[variable]) for variable in variables or ())


def _tested(finding: Finding, names: Sequence[Hashable]) -> dict[str, Any]:
    separated = bool(np.isfinite(finding.q_value)) and not finding.direct
    untried = f"not tested given {_listed(finding.untried, names)}: " if finding.untried else ""
    return {
        "direct": finding.direct,
        "verdict": LINKED if finding.direct else NO_LINK if separated else NOT_TESTED,
        "p_value": finding.p_value,
        "q_value": finding.q_value,
        "separated_by": _listed(finding.given, names) if separated else "",
        "reason": untried + finding.problem,
    }


def _effect(
    own: search.Effect | None, reverse: search.Effect | None, names: Sequence[Hashable]
) -> dict[str, Any]:
    """The reverse of an arrow has its sign, but no slope."""
    own = own or search.Effect((), reverse.sign if reverse else UNDETERMINED, np.full(3, np.nan))
    return {
        "sign": own.sign,
        **response.with_limits("slope", own.slope),
        "slope_given": _listed(own.given, names),
    }
