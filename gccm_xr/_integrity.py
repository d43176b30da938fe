"""Whether the arrays of a result are those that an analysis made."""

import hashlib
import json
from collections.abc import Callable, Hashable, Iterable, Mapping

import xarray as xr

# The arrays that tell a result of xmap or partial, of tune, and of false_neighbors.
_SIGNATURES = (
    {"link", "rho_full", "verdict"},
    {"rho", "best_E", "best_tau"},
    {"E", "false_share", "n_judged"},
)
_NEVER_BLANK = "link cause effect verdict lib_size lib_cols E tau k n_lib n_pred pearson"
# Arrays that hold values whenever their key does.
_FILLED_WITH = {
    "n_libraries": "rho rho_std rho_sample p_nominal rho_low rho_high",
    "rho": "n_libraries mae rmse best_E best_tau best_k",
    "best_E": "rho",
    "n_surrogates": "p_value q_value rho_test rho_null_low rho_null_high",
    "p_value": "n_surrogates",
    "converges": "rho_gain",
    "rho_asymmetry": "rho_full",
    "rho_asymmetry_low": "rho_asymmetry rho_asymmetry_high",
    "rho_asymmetry_high": "rho_asymmetry_low",
    "n_judged": "false_share",
    "false_share": "n_judged",
}


def looks_like_a_result(names: Iterable[str]) -> bool:
    return any(signature <= set(names) for signature in _SIGNATURES)


def checksums(stored: xr.Dataset) -> dict[Hashable, str]:
    """Of values, not files, so that they hold for a copy with other chunks or compression."""

    def checksum(array: xr.Variable) -> str:
        text = array.dtype.kind in "OT"
        content = json.dumps(array.values.tolist()).encode() if text else array.values.tobytes()
        return hashlib.sha256(content).hexdigest()[:16]

    return {name: checksum(array) for name, array in stored.variables.items()}


def is_whole(stored: xr.Dataset, sums: Mapping | None, exists: Callable[[str], bool]) -> bool:
    """`exists` looks for a path in the store.

    Version 0.1.0 kept no checksums and left out blank chunks, so a lost one must be inferred.
    """
    if sums is not None:
        return sums.items() <= checksums(stored).items()
    blank = {str(name) for name, array in stored.variables.items() if _is_blank(array)}
    for name in blank:
        emptied = exists(f"{name}/c") and not exists(f"{name}/c" + "/0" * stored[name].ndim)
        if emptied or not exists(f"{name}/zarr.json"):
            return False
    return not blank & _filled(stored, blank)


def _is_blank(array: xr.Variable) -> bool:
    return bool(array.isnull().all()) if array.dtype.kind == "f" else not any(array.values.flat)


def _filled(stored: xr.Dataset, blank: set[str]) -> set[Hashable]:
    """The arrays that must hold values, to judge by the others."""
    filled: set[Hashable] = {dim for dim, size in stored.sizes.items() if size > 1}  # labels differ
    filled.update(_NEVER_BLANK.split())
    for key, names in _FILLED_WITH.items():
        if key in stored and key not in blank:
            filled.update(names.split())
    settings = json.loads(stored.attrs["settings"])
    if settings.get("exclusion", 0) not in (0, "auto"):
        filled.add("exclusion")
    if settings.get("detrend") is True:
        filled.update(["detrend_cause", "detrend_effect"])
    if "verdict" in stored:
        verdict = stored.verdict.astype(object)
        derived = {
            "reason": verdict == "not tested",
            "p_value": verdict != "not tested",
            "converges": (stored.rho_gain > 0) & (stored.p_nominal.isel(lib_size=-1) < 0.05),
            "leads": stored.converges
            & (stored.rho_asymmetry_low > 0)
            & (verdict != "no link detected"),
        }
        filled.update(name for name, holds in derived.items() if holds.any())
    return filled
