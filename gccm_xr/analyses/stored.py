"""A call's result: from its store if that holds the same call, or else computed and put there."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import xarray as xr

from gccm_xr.analyses.settings import Settings
from gccm_xr.analyses.study import Study

Attrs = Mapping[str, Any]


def _other_settings(held: Attrs, asked: Attrs, defaults: Attrs) -> list[str]:
    """Where the stored settings differ. A keyword that they lack had its default."""
    old = {**defaults, **held}
    changed = [f"{key}={old[key]!r}" for key in asked if key in old and old[key] != asked[key]]
    missing = [f"no {key}" for key in asked if key not in old]
    unknown = [f"{key}, unknown to this call" for key in held if key not in asked]
    return changed + missing + unknown


def _refuse_other(asked: Attrs, defaults: Attrs, store: object, held: Attrs) -> None:
    old, new = json.loads(held["settings"]), json.loads(asked["settings"])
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


def stored(
    study: Study, attrs: Attrs, compute: Callable[[], xr.Dataset], usual: Attrs
) -> xr.Dataset:
    """`usual` holds the defaults of this analysis, where they are not those of `Settings`."""
    if study.store:
        defaults = json.loads(Settings().as_json(**usual))
        finished = study.store.finished(attrs, partial(_refuse_other, attrs, defaults))
        if finished is not None:
            return finished
    result = compute().drop_encoding().assign_attrs(attrs)
    if study.store:
        study.store.finish(result)
    return result
