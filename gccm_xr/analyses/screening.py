"""What a variable's values allow: hidden fill values, constants, planes and detrending."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from gccm_xr.engine.survey import Profile
from gccm_xr.engine.trend import Trend

# Above this share of one value, a plane's residuals would encode position.
_TIED_SHARE = 0.2
_MAGNITUDE = 1e60  # a correlation multiplies sums of squares, which must stay within a double
_CUSTOMARY_FILLS = {999, 999.9, 9999, 9999.9, 99999, 999999, 9999999, 32767, 32768, 65535}
_HUGE_FILLS = {2**31 - 1, 2**31, 2**32 - 1}
# Only below zero and repeated: the positive ones are ordinary percentages and counts.
_NEGATIVE_FILLS = {-99, -99.9, -99.99, -127, -128, -888, -999.99, -7777, -8888, -9999.99}


def _is_fill(value: float, nearest: float, farthest: float, repeated: bool) -> bool:
    """Whether an extreme value stands far apart from the others, as only a fill value does."""
    gap, spread = abs(value - nearest), abs(farthest - nearest)
    if round(abs(value), 1) in _CUSTOMARY_FILLS | _HUGE_FILLS:
        # A large positive value may be the true peak of a skewed variable, but hardly twice.
        return gap > abs(value) / 2 and (value < 0 or repeated or gap > 10 * spread)
    if repeated and round(value, 2) in _NEGATIVE_FILLS:
        return gap > abs(value) / 2
    if value in (0, 255) or not spread:
        return abs(value) > 1e30
    return gap > spread * (1e4 if repeated and value < 0 else 1e9)


def refuse_hidden_fill(name: Hashable, attrs: Mapping[Any, Any], profile: Profile) -> None:
    ends = profile.extremes.tolist()
    if len(ends) < 2:
        return
    for bound, (value, nearest, *rest) in ("valid_min", ends), ("valid_max", ends[::-1]):
        farthest = rest[-1] if rest else nearest
        declared = np.r_[
            attrs.get(bound, []), attrs.get("valid_range", []), attrs.get("gccm_keep", [])
        ]
        kept = np.isclose(declared, value, rtol=1e-6, atol=0).any()
        if not kept and _is_fill(value, nearest, farthest, value in profile.common):
            side = ">" if bound == "valid_min" else "<"
            cut = value if abs(value) < 1e7 and value % 1 == 0 else (value + nearest) / 2
            shown = f"{value:.10g}" if abs(value) in _HUGE_FILLS else f"{value:.7g}"
            raise ValueError(
                f"{name!r} holds {shown}, far from its other values ({nearest:.4g} to "
                f"{farthest:.4g}): it looks like an undeclared fill value. Mask it with "
                f"ds[{name!r}] = ds[{name!r}].where(ds[{name!r}] {side} {cut:.7g}), or open the "
                f"file with nodata={shown}. If it is data, keep it with "
                f"ds[{name!r}].attrs[{bound!r}] = {shown}"
            )


def detrends(profile: Profile, detrend: bool | str) -> bool:
    located = len(profile.scatter.mean) > 1
    if detrend is True and not located:
        raise ValueError("detrend=True needs coordinates; add geometry or x and y to the table")
    return located and (profile.tied_share <= _TIED_SHARE if detrend == "auto" else bool(detrend))


def is_plane(profile: Profile, dtype: np.dtype) -> bool:
    """Whether a plane leaves nothing but the rounding of the stored values."""
    scatter = profile.scatter
    precision = np.finfo(dtype if dtype.kind == "f" else float).eps * np.abs(profile.extremes).max()
    rounding = max(scatter.n * float(precision) ** 2, 1e-13 * scatter.products[0, 0])
    return len(scatter.mean) > 1 and scatter.unexplained() <= rounding


def problem(name: Hashable, profile: Profile, dtype: np.dtype, detrend: bool | str) -> str | None:
    """Why a layer cannot be analysed, if so."""
    if not profile.scatter.n:
        return f"{name!r} has no valid value: every unit is missing"
    if len(profile.extremes) == 1:
        return f"{name!r} is constant ({profile.extremes[0]:g}), so it carries no information"
    low, high = profile.extremes[[0, -1]]
    if not 1 / _MAGNITUDE <= max(-low, high) <= _MAGNITUDE:
        return (
            f"{name!r} runs from {low:.3g} to {high:.3g}, and its magnitude must lie between "
            f"{1 / _MAGNITUDE:.0e} and {_MAGNITUDE:.0e}; rescale it, which changes no rho"
        )
    if detrends(profile, detrend) and is_plane(profile, dtype):
        return (
            f"{name!r} is an exact plane, so detrending leaves nothing of it; "
            "pass detrend=False to analyse it as it is. As a control it can go: verdicts allow "
            "for planes already"
        )
    return None


def trend(profile: Profile, detrend: bool | str) -> Trend:
    """The values that are analysed: centred or detrended, and scaled to a range of about 1."""
    if detrends(profile, detrend):
        return Trend.fit(profile.scatter, profile.scale)
    return Trend(profile.centre, profile.scale)
