"""Whether the arrays of a result are those that an analysis made."""

import hashlib
import json
from collections.abc import Callable, Hashable, Iterable

import xarray as xr

# The arrays that tell a result of each analysis.
_SIGNATURES = (
    {"link", "rho_full", "verdict"},
    {"rho", "best_E", "best_tau"},
    {"link", "slope", "slope_low"},
    {"link", "score", "score_null_high"},
    {"link", "strength", "local_kind"},
    {"view_rho", "predicted"},
    {"score", "best_E", "best_tau"},
    {"E", "false_share", "n_judged"},
)
_NEVER_BLANK = "link cause effect verdict lib_size lib_cols E tau k n_lib n_pred pearson"
# Arrays that hold values whenever their key does.
_FILLED_WITH = {
    "n_libraries": "rho rho_std rho_sample p_nominal rho_low rho_high",
    "rho": "n_libraries mae rmse best_E best_tau best_k",
    "n_surrogates": "p_value q_value rho_test rho_null_low rho_null_high",
    "rho_asymmetry": "rho_full",
    "best_E": "rho",
    "n_judged": "false_share",
}


def looks_like_a_result(names: Iterable[str]) -> bool:
    return any(signature <= set(names) for signature in _SIGNATURES)


def checksums(stored: xr.Dataset) -> dict[Hashable, str]:
    """Of values, not files, so that they hold for a copy with other chunks or compression."""
    sums = {}
    for name, array in stored.variables.items():
        is_text = array.dtype.kind in "OT"
        content = json.dumps(array.values.tolist()).encode() if is_text else array.values.tobytes()
        sums[name] = hashlib.sha256(content).hexdigest()[:16]
    return sums


def seems_whole(stored: xr.Dataset, exists: Callable[[str], bool]) -> bool:
    """For version 0.1.0, which kept no checksums and left out blank chunks.

    A lost chunk reads as blank, so each blank array must be blank for a reason. `exists` looks
    for a path in the store.
    """
    blank = {str(name) for name, array in stored.variables.items() if _is_blank(array)}
    for name in blank:
        emptied = exists(f"{name}/c") and not exists(f"{name}/c" + "/0" * stored[name].ndim)
        if emptied or not exists(f"{name}/zarr.json"):
            return False
    labels = [dim for dim, size in stored.sizes.items() if size > 1]
    filled = [*_NEVER_BLANK.split(), *labels]
    for key, names in _FILLED_WITH.items():
        if key in stored and key not in blank:
            filled += names.split()
    if "converges" in stored:
        rises = (stored.rho_gain > 0) & (stored.p_nominal.isel(lib_size=-1) < 0.05)
        filled += ["converges"] if rises.any() else []
    return blank.isdisjoint(filled)


def _is_blank(array: xr.Variable) -> bool:
    return bool(array.isnull().all()) if array.dtype.kind == "f" else not any(array.values.flat)
