"""What every analysis begins and ends with: checking its call, the survey, and the store."""

import json
import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import xarray as xr

from gccm_xr._version import __version__
from gccm_xr.checks import by_variable, whole
from gccm_xr.data.maps import Group, Inputs, Maps, survey
from gccm_xr.data.variables import find
from gccm_xr.data.zones import ZONE
from gccm_xr.estimators import kind_of
from gccm_xr.io.store import FORMAT, ResultStore, check_store
from gccm_xr.options import KEYWORDS, Options
from gccm_xr.run import Runner

MAX_UNSAMPLED_CELLS = 50_000_000
MAX_WHOLE_MAP = 4_200_000
# Their stores list every keyword, even those that they do not take.
_WITH_ALL_SETTINGS = "xmap", "partial", "tune", "predict", "false_neighbors"

Attrs = Mapping[str, Any]


def checked(
    ds: xr.Dataset,
    names: Sequence[Hashable],
    embedded: Sequence[Hashable],
    options: Options,
    result_names: Iterable[Hashable],
    controls: Sequence[Hashable] = (),
) -> tuple[Inputs, Options]:
    """Refuse whatever can be refused without reading data; settle what depends on the map."""
    inputs = Inputs.of(ds, names, options.masks, options.graph, controls, options.by)
    estimator = kind_of(options)
    options = options.for_map(inputs.space.regular, estimator.stacks)
    # The rings of every variable set the automatic exclusion.
    for keyword, users in ("E", names), ("tau", names), ("k", embedded):
        if isinstance(entries := getattr(options, keyword), dict):
            entries = {find(ds, name): value for name, value in entries.items()}
            own = {name: entries[find(ds, name)] for name in names if find(ds, name) in entries}
            all_usual = set(entries.values()) <= {getattr(Options, keyword)}
            if own.keys().isdisjoint(users) and not all_usual:
                raise ValueError(
                    f"{keyword} is given for {list(entries)}, but this call uses only that of "
                    f"{list(users)}; name one of those, or leave it out"
                )
            options = replace(options, **{keyword: own})  # type: ignore[arg-type]
    if options.k is not None:
        by_variable(whole(1, estimator.most_k))("k", options.k)
    if estimator.in_one_task:
        check_whole_map(f"algorithm={options.algorithm!r}", inputs)
    result_names = [*result_names, *([ZONE] if inputs.zones else [])]
    if clash := {*inputs.slice_sizes, *inputs.slice_coords}.intersection(result_names):
        raise ValueError(f"the result needs the name {clash.pop()!r}; rename it in the Dataset")
    if options.store is not None:
        check_store(options.store, options.storage_options, options.overwrite, inputs.slice_coords)
    return inputs, options


def check_whole_map(feature: str, inputs: Inputs) -> None:
    if (cells := math.prod(inputs.space.shape)) > MAX_WHOLE_MAP:
        raise ValueError(
            f"{feature} holds the whole map in one task, up to a limit of {MAX_WHOLE_MAP:,} cells, "
            f"and this one has {cells:,}; select a region or coarsen the map"
        )


def surveyed(inputs: Inputs, fewest: Mapping[Group, int], options: Options) -> Maps:
    """Each group's library needs more than `fewest` units."""
    cells = math.prod(inputs.space.shape)
    predicted = min(cells, options.most_predicted or cells)
    if predicted > MAX_UNSAMPLED_CELLS and not options.masks:
        raise ValueError(
            f"pred asks for up to {predicted:,} units, and the limit is a map of "
            f"{MAX_UNSAMPLED_CELLS:,} cells; give a count, such as pred=20000"
        )
    return Runner(options.shows_progress).run(survey(inputs, fewest, options.detrend))


def provenance(analysis: str, maps: Maps, options: Options, **asked: Any) -> dict[str, Any]:
    """A result's attributes."""
    settings = options.as_json(**asked)
    if analysis not in _WITH_ALL_SETTINGS:
        own = KEYWORDS[analysis]
        used = {key: value for key, value in json.loads(settings).items() if key in own | asked}
        settings = json.dumps(used, ensure_ascii=False)
    return {
        "analysis": analysis,
        "settings": settings,
        "fingerprint": maps.fingerprint,
        "gccm_xr_version": __version__,
        "gccm_xr_format": FORMAT,
    }


def stored(
    attrs: Attrs, compute: Callable[[Runner], xr.Dataset], options: Options, usual: Attrs
) -> xr.Dataset:
    """The result with these attributes: from the store, or else computed and put there.

    `usual` holds the defaults of this analysis, where they are not those of `Options`.
    """
    store = None
    if options.store is not None:
        defaults = json.loads(Options.of({}).as_json(**usual))
        place = options.store, options.storage_options, options.overwrite
        store = ResultStore(*place, attrs, partial(_refuse_other, attrs, defaults))
        if (finished := store.finished()) is not None:
            return finished
    result = compute(Runner(options.shows_progress, store)).drop_encoding().assign_attrs(attrs)
    if store:
        store.finish(result)
    return result


def _other_settings(held: Attrs, asked: Attrs, defaults: Attrs) -> list[str]:
    """Where the stored settings differ. A keyword that they lack had its default."""
    old = {**defaults, **held}
    changed = [f"{key}={old[key]!r}" for key in asked if key in old and old[key] != asked[key]]
    missing = [f"no {key}" for key in asked if key not in old]
    unknown = [f"{key}, unknown to this call" for key in held if key not in asked]
    return changed + missing + unknown


def _refuse_other(asked: Attrs, defaults: Attrs, store: object, held: Attrs) -> None:
    old, new = json.loads(held["settings"]), json.loads(asked["settings"])
    old.pop("surrogates_for_every_pair", None)  # format 1 once held it beside `surrogates`
    differences = []
    if held["analysis"] != asked["analysis"]:
        differences.append(held["analysis"])
    elif other := _other_settings(old, new, defaults):
        differences.append(f"other settings ({', '.join(other)})")
    if held["fingerprint"] != asked["fingerprint"]:
        differences.append("other data")
    if differences:
        raise ValueError(
            f"store {store} holds a result of {' and '.join(differences)}; "
            "name another store, or pass overwrite=True to replace it"
        )
