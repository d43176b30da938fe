"""What a variable's values allow: constants, planes and detrending."""

from collections.abc import Hashable, Sequence

import numpy as np

from gccm_xr.data.fill_codes import Coding
from gccm_xr.data.survey import Overlap, Profile
from gccm_xr.data.trend import Trend

# Above this share of one value, a plane's residuals would encode position.
_TIED_SHARE = 0.2
_MAGNITUDE = 1e60  # a correlation multiplies sums of squares, which must stay within a double


def detrends(profile: Profile, detrend: bool | str) -> bool:
    located = len(profile.sums.mean) > 1
    if detrend is True and not located:
        raise ValueError("detrend=True needs coordinates; add geometry or x and y to the table")
    return located and (profile.tied_share <= _TIED_SHARE if detrend == "auto" else bool(detrend))


def is_plane(profile: Profile, dtype: np.dtype) -> bool:
    """Whether a plane leaves nothing but the rounding of the stored values."""
    sums = profile.sums
    precision = (
        np.finfo(dtype if dtype.kind == "f" else float).eps * np.abs(profile.extremes.values).max()
    )
    rounding = max(sums.n * float(precision) ** 2, 1e-13 * sums.products[0, 0])
    return len(sums.mean) > 1 and sums.unexplained() <= rounding


def problem(coding: Coding, profile: Profile, detrend: bool | str) -> str | None:
    """Why a layer cannot be analysed, if so."""
    name = coding.name
    if not profile.sums.n and coding.kept.size:
        return f"{name!r} has no valid value in the range that its file declares; keep= widens that"
    if not profile.sums.n:
        return f"{name!r} has no valid value: every unit is missing"
    if len(profile.extremes.values) == 1:
        return (
            f"{name!r} is constant ({profile.extremes.values[0]:g}), so it carries no information"
        )
    low, high = profile.extremes.values[[0, -1]]
    if not 1 / _MAGNITUDE <= max(-low, high) <= _MAGNITUDE:
        return (
            f"{name!r} runs from {low:.3g} to {high:.3g}, and its magnitude must lie between "
            f"{1 / _MAGNITUDE:.0e} and {_MAGNITUDE:.0e}; rescale it, which changes no rho"
        )
    if detrends(profile, detrend) and is_plane(profile, coding.dtype):
        return (
            f"{name!r} is an exact plane, so detrending leaves nothing of it; "
            "pass detrend=False to analyse it as it is"
        )
    return None


def shared_problem(group: Sequence[Hashable], overlap: Overlap, fewest: int) -> str | None:
    """Why layers cannot be analysed together, if so. A library needs more than `fewest` units."""
    names = " and ".join(map(repr, group))
    valid, lib, pred = (subset.n for subset in overlap.subsets)
    if not valid:
        return (
            f"{names} share no valid unit: their grids may be misaligned. Open their files "
            "together, with resampling='bilinear'"
        )
    if lib <= fewest:
        return (
            f"the library of {names} has {lib} valid units, and needs more than k={fewest}; "
            "widen lib, or lower E or k"
        )
    if pred < 3:
        return f"pred holds {pred} valid units of {names}, and needs at least 3"
    spreads = np.sqrt(np.diag(overlap.sums.products) / valid)
    for name, spread, mean in zip(group, spreads, overlap.sums.mean, strict=True):
        if spread <= 1e-14 * abs(mean):
            return f"{name!r} is constant ({mean:g}) on the units that {names} share"
    return None


def trend(profile: Profile, detrend: bool | str) -> Trend:
    """The values that are analysed: centred or detrended, and scaled to a range of about 1."""
    if detrends(profile, detrend):
        return Trend.fit(profile.sums, profile.scale)
    return Trend(profile.centre, profile.scale)
