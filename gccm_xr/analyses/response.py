"""By how much an effect changes with its cause: overall, by level, by scale and by place."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from gccm_xr.analyses import map_result
from gccm_xr.analyses.call import MAX_WHOLE_MAP, checked, provenance, stored, surveyed
from gccm_xr.analyses.link_result import Link, link_coords, variables_of
from gccm_xr.analyses.xmap import named_links
from gccm_xr.data.maps import Case, Inputs, Maps
from gccm_xr.data.reader import Columns, Units
from gccm_xr.data.space import Tile
from gccm_xr.inference.link_test import SAMPLE
from gccm_xr.inference.slopes.design import Design
from gccm_xr.inference.slopes.fitting import (
    LocalSlopes,
    Response,
    Study,
    local_slopes,
    responses,
    slope_map,
)
from gccm_xr.inference.slopes.jackknife import Blocks, p_of_difference
from gccm_xr.inference.slopes.surroundings import SCALES
from gccm_xr.options import Options
from gccm_xr.run import SAMPLES, Runner, Steps, values_of
from gccm_xr.search.libraries import TEST_STREAM
from gccm_xr.tasks import constant, task

MAX_CONTROLS, MAX_ROWS = 30, 2_000_000
_LEVELS = 101
DESCRIPTIONS = {
    "slope": "change of the effect for one unit of the cause",
    "slope_low": "lower 95% limit of slope",
    "slope_high": "upper 95% limit of slope",
    "curve": "the effect at each level of the cause, other things being average",
    "curve_low": "lower 95% limit of curve",
    "curve_high": "upper 95% limit of curve",
    "scale_slope": "slope within one band of scale",
    "scale_slope_low": "lower 95% limit of scale_slope",
    "scale_slope_high": "upper 95% limit of scale_slope",
    "local_slope": "slope around each unit",
    "local_slope_error": "standard error of local_slope",
    "local_width": "width over which local_slope is pooled, in unit spacings",
    "p_difference": "p that the slopes of all zones and slices are equal",
    "n_units": "valid units",
    "reason": "why there is no slope",
}
RESERVED = {*DESCRIPTIONS, "link", "cause", "effect", "level", "cause_level", "scale"}
RESERVED |= {"cause_units", "effect_units"}


def response(ds: xr.Dataset, cause: Any, effect: Any, given: Any, options: Options) -> xr.Dataset:
    links, given = named_links(ds, cause, effect, () if given is None else given)
    if len(given) > MAX_CONTROLS:
        raise ValueError(f"given has {len(given)} controls; the limit is {MAX_CONTROLS}")
    groups = {link: (*link, *(name for name in given if name not in link)) for link in links}
    names = list(dict.fromkeys(name for group in groups.values() for name in group))
    controls = [name for name in given if not any(name in link for link in links)]
    inputs, options = checked(ds, names, [], replace(options, detrend=False), RESERVED, controls)
    check_places("response", inputs)
    maps = surveyed(inputs, dict.fromkeys(groups.values(), 0), options)
    maps.usable(groups.values())
    cases = {link: maps.cases[group] for link, group in groups.items()}

    def compute(runner: Runner) -> xr.Dataset:
        return runner.run(_response(maps, cases, options.seed), "response")

    attrs = provenance("response", maps, options, links=links, given=given)
    return stored(attrs, compute, options, {})


def check_places(analysis: str, inputs: Inputs) -> None:
    space = inputs.space
    if not space.located:
        raise ValueError(f"{analysis} needs coordinates; add geometry or x and y to the table")
    if not space.regular and space.shape[0] > MAX_ROWS:
        raise ValueError(
            f"{analysis} takes tables of up to {MAX_ROWS:,} rows, and this has "
            f"{space.shape[0]:,}; select a region, or put the points on a raster"
        )


def _response(maps: Maps, cases: Mapping[Link, Sequence[Case]], seed: int) -> Steps[xr.Dataset]:
    usable = [case for some in cases.values() for case in some if not case.problem]
    whole = constant(maps.space.whole())
    designs = yield from values_of({c: _design(maps, c, whole, seed) for c in usable}, SAMPLES)
    levels = {cause: _levels(cause, designs) for cause, _ in cases}
    studies: dict[Case, Study] = {}
    for (cause, _), some in cases.items():
        studies |= _studies(
            {case: designs[case] for case in some if case in designs}, levels[cause]
        )
    fitted = yield from responses(maps.reader, studies)
    reasons = {case: case.problem for some in cases.values() for case in some}
    reasons |= {case: each.problem for case, each in [*designs.items(), *fitted.items()]}
    fitted = {case: each for case, each in fitted.items() if not each.problem}
    if not fitted:
        raise ValueError(f"there is no slope: {reasons[usable[0]]}")
    by_place = yield from local_slopes(maps.reader, studies, fitted)

    rows = [
        _row(fitted.get(case), by_place.get(case))
        | {"n_units": case.valid.n, "reason": reasons[case]}
        for some in cases.values()
        for case in some
    ]
    own_dims = {name: ["level" if "curve" in name else "scale"] for name in DESCRIPTIONS}
    result = xr.Dataset(
        variables_of(rows, maps, DESCRIPTIONS, own_dims), _coords(maps, cases, levels)
    )
    if maps.slice_sizes:
        p = [_difference({c: fitted[c] for c in some if c in fitted}) for some in cases.values()]
        result["p_difference"] = "link", p, {"long_name": DESCRIPTIONS["p_difference"]}
    result = result.assign(_slope_maps(maps, cases, studies, by_place))
    return _with_units(
        result.assign_coords(map_result.place_coords(maps, maps.names[0])), maps, [*cases]
    )


def _design(maps: Maps, case: Case, whole: Any, seed: int) -> Any:
    layers = list(case.layers.values())
    units = maps.reader.sample(case.valid, Columns.raw(*layers), SAMPLE, seed, TEST_STREAM)
    categorical = tuple(layer.name in maps.categorical for layer in layers[2:])
    return task(_design_from, units, whole, categorical=categorical, n=case.valid.n, seed=seed)


def _design_from(units: Units, whole: Tile, **settings: Any) -> Design:
    values = np.vstack([units.states.T, units.values.T])
    return Design(values, np.array(whole.covariates(units.ids)[:2]), **settings)


def _levels(cause: Hashable, designs: Mapping[Case, Design]) -> np.ndarray:
    """Values of a cause: closer where they are common, and without the outermost in a hundred."""
    own = [
        design.cause_ladder for case, design in designs.items() if next(iter(case.layers)) == cause
    ]
    pooled = np.concatenate(own or [[0.0, 1.0]])
    common = np.quantile(pooled, np.linspace(0.005, 0.995, _LEVELS))
    low, high = common[[0, -1]] if np.ptp(common) else (pooled.min(), pooled.max())
    even = np.linspace(low, high, _LEVELS)
    return (common + even) / 2 if np.ptp(common) else even


def _code(case: Case) -> float | None:
    return zone.code if (zone := case.valid.zone) else None


def _studies(designs: Mapping[Case, Design], levels: np.ndarray) -> dict[Case, Study]:
    """Those of one link. The slices of a zone share their blocks, so that they can be compared."""
    designs = {case: design for case, design in designs.items() if not design.problem}
    places = defaultdict(list)
    for case, design in designs.items():
        places[_code(case)].append(design.places)
    blocks = {code: Blocks(np.unique(np.hstack(xy), axis=1)) for code, xy in places.items()}
    return {
        case: Study([*case.layers.values()], case.valid.zone, design, blocks[_code(case)], levels)
        for case, design in designs.items()
    }


def _difference(fitted: Mapping[Case, Response]) -> float:
    slopes = [each.slope for each in fitted.values()]
    return p_of_difference(slopes, [case.valid.n for case in fitted], list(map(_code, fitted)))


def with_limits(name: str, interval: np.ndarray) -> dict[str, Any]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), interval, strict=True))


def _row(fitted: Response | None, by_place: LocalSlopes | None) -> dict[str, Any]:
    slope, curve, by_scale = (
        np.full(shape, np.nan) for shape in (3, (3, _LEVELS), (3, len(SCALES)))
    )
    if fitted:
        slope, curve, by_scale = fitted.slope.interval(), fitted.curve, fitted.by_scale
    row = with_limits("slope", slope) | with_limits("curve", curve)
    width = by_place.width if by_place else np.nan
    return row | with_limits("scale_slope", by_scale) | {"local_width": width}


def _coords(maps: Maps, links: Any, levels: Mapping[Hashable, np.ndarray]) -> dict[Hashable, Any]:
    coords = link_coords(list(links)) | maps.slice_coords
    coords["scale"] = "scale", list(SCALES), {"long_name": "upper end of a band, in unit spacings"}
    coords["cause_level"] = ("link", "level"), [levels[cause] for cause, _ in links]
    if len(levels) == 1:
        (coords["level"],) = levels.values()
    return coords


def _slope_maps(
    maps: Maps,
    cases: Mapping[Link, Sequence[Case]],
    studies: Mapping[Case, Study],
    by_place: Mapping[Case, LocalSlopes],
) -> dict[str, xr.Variable]:
    """The zones join in one map. It stays lazy if it is large."""
    sizes, layers = {"link": len(cases), **map_result.without_zones(maps)}, []
    for zones in map_result.by_map(maps, [case for some in cases.values() for case in some]):
        fitted = [(studies[case], by_place[case]) for case in zones if case in by_place]
        layers.append(slope_map(maps.reader, fitted))
    both = da.stack(layers, axis=-1)
    if math.prod(both.shape) <= 2 * MAX_WHOLE_MAP:
        both = both.compute()
    variables = {}
    for i, name in enumerate(("local_slope", "local_slope_error")):
        values = both[..., i, :].reshape(*maps.space.shape, *sizes.values())
        variables[name] = map_result.on_map(
            maps, maps.names[0], values, [*sizes], long_name=DESCRIPTIONS[name]
        )
    return variables


def _with_units(result: xr.Dataset, maps: Maps, links: Sequence[Link]) -> xr.Dataset:
    """Each link's units as coordinates, and as attributes where the links agree."""
    causes, effects = (
        [str(maps.arrays[name].attrs.get("units", "")) for name in role]
        for role in zip(*links, strict=True)
    )
    result.coords["cause_units"] = "link", np.array(causes, object)
    result.coords["effect_units"] = "link", np.array(effects, object)
    if len({*causes}) == len({*effects}) == 1 and causes[0] and effects[0]:
        for name, variable in result.variables.items():
            if "slope" in str(name) or "curve" in str(name):
                variable.attrs["units"] = effects[0] + (
                    f" per {causes[0]}" if "slope" in str(name) else ""
                )
    return result
