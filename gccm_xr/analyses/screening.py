"""What a variable's values allow: constants, planes and detrending."""

from collections.abc import Hashable

import numpy as np

from gccm_xr.engine.survey import Profile
from gccm_xr.engine.trend import Trend

# Above this share of one value, a plane's residuals would encode position.
_TIED_SHARE = 0.2
_OUT_OF_RANGE = ", or outside a range that its file declares, which keep= can widen"
_MAGNITUDE = 1e60  # a correlation multiplies sums of squares, which must stay within a double


def detrends(profile: Profile, detrend: bool | str) -> bool:
    located = len(profile.scatter.mean) > 1
    if detrend is True and not located:
        raise ValueError("detrend=True needs coordinates; add geometry or x and y to the table")
    return located and (profile.tied_share <= _TIED_SHARE if detrend == "auto" else bool(detrend))


def is_plane(profile: Profile, dtype: np.dtype) -> bool:
    """Whether a plane leaves nothing but the rounding of the stored values."""
    scatter = profile.scatter
    precision = (
        np.finfo(dtype if dtype.kind == "f" else float).eps * np.abs(profile.extremes.values).max()
    )
    rounding = max(scatter.n * float(precision) ** 2, 1e-13 * scatter.products[0, 0])
    return len(scatter.mean) > 1 and scatter.unexplained() <= rounding


def problem(name: Hashable, profile: Profile, dtype: np.dtype, detrend: bool | str) -> str | None:
    """Why a layer cannot be analysed, if so."""
    if not profile.scatter.n:
        return f"{name!r} has no valid value: every unit is missing{_OUT_OF_RANGE}"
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
