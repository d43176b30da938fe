"""The Dataset that `xmap` returns."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from gccm_xr.analyses import screening
from gccm_xr.analyses.searches import Answer
from gccm_xr.analyses.study import Case, Study
from gccm_xr.engine.libraries import RandomSampling, Sampling, WindowSampling
from gccm_xr.inference.asymmetry import asymmetry_interval
from gccm_xr.inference.blocks import skill
from gccm_xr.inference.nominal import nominal_interval, nominal_p
from gccm_xr.inference.verdict import ALPHA, NO_LINK, Verdict

_DESCRIPTIONS = {
    "rho": "cross-map skill: mean over the libraries of a size",
    "rho_std": "standard deviation of rho over the libraries of a size",
    "rho_sample": "rho of each random library",
    "n_libraries": "libraries that have a rho",
    "p_nominal": "one-sided p of rho if units were independent",
    "rho_low": "lower 95% limit of rho if units were independent",
    "rho_high": "upper 95% limit of rho if units were independent",
    "rho_full": "rho of the whole library",
    "rho_partial": "rho given the predictions through the controls: mean over libraries",
    "rho_partial_full": "rho_partial of the whole library",
    "n_lib": "library units",
    "n_pred": "predicted units",
    "n_islands": "rows of the table that have no neighbour",
    "pearson": "Pearson's r of the two variables as given, over their valid units",
    "E": "rings in a state of the effect",
    "tau": "steps between rings",
    "k": "nearest neighbours",
    "exclusion": "steps within which a unit is no candidate",
    "detrend_cause": "whether a plane was removed from the cause",
    "detrend_effect": "whether a plane was removed from the effect",
    "verdict": "outcome of the link test, for the pair",
    "reason": "why the pair was not tested",
    "p_value": "p of the link test, for the pair",
    "q_value": "p_value adjusted over the call's pairs (Benjamini-Hochberg)",
    "n_surrogates": "unrelated maps that the link test drew",
    "rho_test": "rho under the link test's own settings",
    "rho_null_low": "2.5% point of rho_test for unrelated maps",
    "rho_null_high": "97.5% point of rho_test for unrelated maps",
    "rho_gain": "rho at the largest size minus rho at the smallest",
    "converges": "published reading: rho rises, and p_nominal < 0.05 at the largest size",
    "rho_asymmetry": "rho_full minus that of the reverse link",
    "rho_asymmetry_low": "lower 95% limit of rho_asymmetry, from resampled map blocks",
    "rho_asymmetry_high": "upper 95% limit of rho_asymmetry, from resampled map blocks",
    "leads": "converges, predicts better than the reverse link, and is not ruled unlinked",
}
RESERVED = {*_DESCRIPTIONS, "link", "cause", "effect", "lib_size", "lib_cols", "sample"}


@dataclass(frozen=True)
class Link:
    """One link at one slice. A slice that cannot be analysed has no answers."""

    cause: Hashable
    effect: Hashable
    case: Case
    answer: Answer | None
    reverse: Answer | None
    verdict: Verdict
    partial: Sequence[np.ndarray] = ()  # by size and then for the full library, each library's


def _finite(rho: np.ndarray) -> np.ndarray:
    """The finite values, or one NaN if there is none."""
    return rho[np.isfinite(rho)] if np.isfinite(rho).any() else np.array([np.nan])


def _curve(answer: Answer | None, rho_full: float, sampling: Sampling) -> dict[str, Any]:
    by_size = answer.rho if answer else [np.array([])] * len(sampling.sizes)
    by_size = [rho if len(rho) else np.array([rho_full]) for rho in by_size]
    curve = {
        "rho": np.array([_finite(rho).mean() for rho in by_size]),
        "rho_std": np.array([_finite(rho).std() for rho in by_size]),
        "n_libraries": np.array([np.isfinite(rho).sum() for rho in by_size]),
    }
    n = answer.n_predicted if answer else 0
    curve["p_nominal"] = nominal_p(curve["rho"], n)
    curve["rho_low"], curve["rho_high"] = nominal_interval(curve["rho"], n)
    if isinstance(sampling, RandomSampling):
        curve["rho_sample"] = np.full((len(by_size), max(sampling.samples)), np.nan)
        for row, rho in zip(curve["rho_sample"], by_size, strict=True):
            row[: len(rho)] = rho
    return curve


def _row(study: Study, link: Link, sampling: Sampling, intervals: dict) -> dict[str, Any]:
    """A link's variables. `intervals` keeps those of asymmetry, which the reverse link mirrors."""
    answer, reverse, settings = link.answer, link.reverse, study.settings
    rho_full = skill(answer.predicted, answer.observed) if answer else np.nan
    curve = _curve(answer, rho_full, sampling)
    gain = curve["rho"][-1] - curve["rho"][0]
    converges = bool(gain > 0 and curve["p_nominal"][-1] < ALPHA)
    asymmetry = low = high = np.nan
    if answer and reverse:
        asymmetry = rho_full - skill(reverse.predicted, reverse.observed)
        if (reverse, answer) in intervals:
            high, low = np.negative(intervals[reverse, answer])
        else:
            sides = [(way.ids, way.predicted, way.observed) for way in (answer, reverse)]
            low, high = asymmetry_interval(study.space, sides, settings.seed)
            intervals[answer, reverse] = low, high
    verdict = link.verdict
    rho_test, null_low, null_high = verdict.rho[list(link.case.layers).index(link.cause)]
    if link.partial:
        means = [_finite(rho).mean() for rho in link.partial]
        curve |= {"rho_partial": np.array(means[:-1]), "rho_partial_full": means[-1]}
    embedding = settings.embedding(link.effect)

    def detrended(name: Hashable) -> bool:
        profile = study.profiles[link.case.layers[name]]
        return bool(answer) and screening.detrends(profile, settings.detrend)

    return curve | {
        "rho_full": rho_full,
        "n_lib": link.case.lib.census.n,
        "n_pred": answer.n_predicted if answer else 0,
        **study.space.describe(),
        "pearson": link.case.overlap.scatter.pearson(),
        "E": embedding.E,
        "tau": embedding.tau,
        "k": settings.neighbours(link.effect, link.case.lib.census.n),
        "exclusion": answer.exclusion if answer else 0,
        "detrend_cause": detrended(link.cause),
        "detrend_effect": detrended(link.effect),
        "verdict": verdict.word,
        "reason": verdict.reason,
        "p_value": verdict.p_value,
        "q_value": verdict.q_value,
        "n_surrogates": verdict.surrogates,
        "rho_test": rho_test,
        "rho_null_low": null_low,
        "rho_null_high": null_high,
        "rho_gain": gain,
        "converges": converges,
        "rho_asymmetry": asymmetry,
        "rho_asymmetry_low": low,
        "rho_asymmetry_high": high,
        "leads": bool(converges and low > 0 and verdict.word != NO_LINK),
    }


def _labels(links: Sequence[Link]) -> list[str]:
    plain = [f"{link.cause}->{link.effect}" for link in links]
    counts = Counter(plain)  # names that hold an arrow can collide
    return [
        label if counts[label] == 1 else f"{link.cause!r}->{link.effect!r}"
        for label, link in zip(plain, links, strict=True)
    ]


def assemble(study: Study, links: Sequence[Sequence[Link]], sampling: Sampling) -> xr.Dataset:
    """The result, from each link's slices."""
    intervals: dict = {}
    rows = [_row(study, link, sampling, intervals) for slices in links for link in slices]
    dims = ("link", *study.extra, "lib_size", "sample")
    variables = {}
    for name, first in rows[0].items():
        values = np.array([row[name] for row in rows], object if isinstance(first, str) else None)
        values = values.reshape(len(links), *study.extra.values(), *np.shape(first))
        variables[name] = (dims[: values.ndim], values, {"long_name": _DESCRIPTIONS[name]})

    heads = [slices[0] for slices in links]
    coords: dict[Hashable, Any] = {
        "link": np.array(_labels(heads), object),
        "cause": ("link", np.array([str(link.cause) for link in heads], object)),
        "effect": ("link", np.array([str(link.effect) for link in heads], object)),
    }
    if isinstance(sampling, WindowSampling):
        heights, widths = np.transpose(sampling.sizes)
        coords["lib_size"] = ("lib_size", heights, {"long_name": "window height", "units": "cells"})
        coords["lib_cols"] = ("lib_size", widths, {"long_name": "window width", "units": "cells"})
    else:
        coords["lib_size"] = ("lib_size", list(sampling.sizes), {"long_name": "library size"})
    return xr.Dataset(variables, coords | study.slice_coords)
