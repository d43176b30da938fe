"""The Dataset that `xmap` and `partial` return."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from gccm_xr.data.embedding import Embedding
from gccm_xr.data.maps import Case, Maps
from gccm_xr.estimators import k_of
from gccm_xr.inference.asymmetry import asymmetry_interval
from gccm_xr.inference.clues import CLUES
from gccm_xr.inference.nominal import nominal_interval, nominal_p
from gccm_xr.inference.verdict import ALPHA, LINES, LINKED, NO_LINK, Verdict
from gccm_xr.options import Options
from gccm_xr.search.libraries import RandomSampling, Sampling, WindowSampling
from gccm_xr.search.requests import Answer

Link = tuple[Hashable, Hashable]  # (cause, effect)

DESCRIPTIONS = {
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
    "reason": "why the pair was not tested, or why its support names no direction",
    "sign": "of a linked pair: positive, negative, or mixed if each holds over part of the range",
    "direction": "the supported link of a linked pair, or undetermined",
    "direction_support": "probability that this link's cause drives its effect",
    "direction_by_clue": "each clue's part of the log odds of this link over its reverse",
    "p_value": "p of the link test, for the pair",
    "q_value": "p_value adjusted over the call's pairs (Benjamini-Hochberg)",
    "line_q_value": "q of each line of evidence in the link test; q_value is the least",
    "shared_jumps": "the maps jump at the same places, so only their calm parts were tested",
    "n_surrogates": "unrelated maps that the link test drew",
    "rho_test": "skill of the effect's states at predicting the cause's details",
    "rho_null_low": "2.5% point of rho_test for unrelated maps",
    "rho_null_high": "97.5% point of rho_test for unrelated maps",
    "rho_gain": "rho at the largest size minus rho at the smallest",
    "converges": "published reading: rho rises, and p_nominal < 0.05 at the largest size",
    "rho_asymmetry": "rho_full minus that of the reverse link",
    "rho_asymmetry_low": "lower 95% limit of rho_asymmetry, from resampled map blocks",
    "rho_asymmetry_high": "upper 95% limit of rho_asymmetry, from resampled map blocks",
    "leads": "converges, predicts better than the reverse link, and is not ruled unlinked",
}
RESERVED = {
    *DESCRIPTIONS,
    "link",
    "cause",
    "effect",
    "lib_size",
    "lib_cols",
    "sample",
    "line",
    "clue",
}
_OWN_DIMS = {"line_q_value": ["line"], "direction_by_clue": ["clue"]}
UNDETERMINED = "undetermined"


def link_result(
    maps: Maps,
    options: Options,
    sampling: Sampling,
    cases: Mapping[Link, Sequence[Case]],
    answers: Mapping[tuple[Link, Case], Answer],
    verdicts: Mapping[Case, Verdict],
) -> xr.Dataset:
    """A case that could not be analysed has no answers."""
    asymmetries = _asymmetries(maps, answers, options.seed)
    labels, rows = link_labels(list(cases)), []
    for link, slices in cases.items():
        for case in slices:
            answer, verdict = answers.get((link, case)), verdicts[case]
            row = _curve(answer, sampling) | _conditions(maps, options, link, case, answer)
            cause = list(case.layers).index(link[0])
            row |= _test(verdict, cause) | _direction(
                verdict, cause, labels[link], labels[link[::-1]]
            )
            asymmetry = asymmetries.get((link, case), (np.nan,) * 3)
            rows.append(row | _published_reading(row, *asymmetry))

    coords = link_coords(list(cases))
    coords |= {"line": np.array(LINES, object), "clue": np.array(CLUES, object)}
    return xr.Dataset(variables_of(rows, maps), coords | size_coords(sampling) | maps.slice_coords)


def size_coords(sampling: Sampling) -> dict[Hashable, Any]:
    if not isinstance(sampling, WindowSampling):
        return {"lib_size": ("lib_size", list(sampling.sizes), {"long_name": "library size"})}
    heights, widths = np.transpose(sampling.sizes)
    return {
        "lib_size": ("lib_size", heights, {"long_name": "window height", "units": "cells"}),
        "lib_cols": ("lib_size", widths, {"long_name": "window width", "units": "cells"}),
    }


def link_coords(links: Sequence[Link]) -> dict[Hashable, Any]:
    labels = link_labels(links)
    return {
        "link": np.array([labels[link] for link in links], object),
        "cause": ("link", np.array([str(cause) for cause, _ in links], object)),
        "effect": ("link", np.array([str(effect) for _, effect in links], object)),
    }


def variables_of(
    rows: Sequence[Mapping[str, Any]],
    maps: Maps,
    descriptions: Mapping[str, str] = DESCRIPTIONS,
    own_dims: Mapping[str, list[str]] = _OWN_DIMS,
) -> dict[str, xr.Variable]:
    """From a row for each link and slice, whose values may lie on dimensions of their own."""
    variables = {}
    for name, first in rows[0].items():
        dims = ("link", *maps.slice_sizes, *own_dims.get(name, ["lib_size", "sample"]))
        values = np.array([row[name] for row in rows], object if isinstance(first, str) else None)
        values = values.reshape(-1, *maps.slice_sizes.values(), *np.shape(first))
        attrs = {"long_name": descriptions[name]}
        variables[name] = xr.Variable(dims[: values.ndim], values, attrs)
    return variables


def within_library(result: xr.Dataset) -> xr.Dataset:
    """With each curve ended at the first size that takes in its whole library."""
    if "lib_cols" in result.coords:
        return result
    within = result.lib_size.shift(lib_size=1, fill_value=0) < result.n_lib
    curves = [name for name in result if "lib_size" in result[name].dims]
    blank = {name: 0 if name == "n_libraries" else np.nan for name in curves}
    return result.assign({name: result[name].where(within, blank[name]) for name in curves})


def finite(rho: np.ndarray) -> np.ndarray:
    """The finite values, or one NaN if there is none."""
    return rho[np.isfinite(rho)] if np.isfinite(rho).any() else np.array([np.nan])


def _curve(answer: Answer | None, sampling: Sampling) -> dict[str, Any]:
    rho_full, n = (answer.score, answer.n_predicted) if answer else (np.nan, 0)
    by_size = [np.array([rho_full])] * len(sampling.sizes)
    for size, scores in enumerate(answer.scores if answer else []):
        by_size[size] = scores if len(scores) else by_size[size]
    rho = np.array([finite(scores).mean() for scores in by_size])
    curve = {
        "rho": rho,
        "rho_std": np.array([finite(scores).std() for scores in by_size]),
        "n_libraries": np.array([np.isfinite(scores).sum() for scores in by_size]),
        "p_nominal": nominal_p(rho, n),
    }
    curve["rho_low"], curve["rho_high"] = nominal_interval(rho, n)
    if isinstance(sampling, RandomSampling):
        curve["rho_sample"] = np.full((len(by_size), max(sampling.samples)), np.nan)
        for row, scores in zip(curve["rho_sample"], by_size, strict=True):
            row[: len(scores)] = scores
    return curve | {"rho_full": rho_full}


def _conditions(
    maps: Maps, options: Options, link: Link, case: Case, answer: Answer | None
) -> dict[str, Any]:
    (cause, effect), embedding = link, Embedding.of(options, link[1])
    return {
        "n_lib": case.lib.n,
        "n_pred": answer.n_predicted if answer else 0,
        **maps.space.describe(),
        "pearson": case.overlap.sums.pearson(),
        "E": embedding.E,
        "tau": embedding.tau,
        "k": k_of(options, effect, case.lib.n),
        "exclusion": answer.exclusion if answer else 0,
        "detrend_cause": bool(answer) and maps.trend(case.layers[cause]).sloped,
        "detrend_effect": bool(answer) and maps.trend(case.layers[effect]).sloped,
    }


def _test(verdict: Verdict, cause: int) -> dict[str, Any]:
    rho_test, null_low, null_high = verdict.evidence.rho[cause]
    return {
        "verdict": verdict.word,
        "reason": verdict.reason,
        "sign": verdict.evidence.sign.item() if verdict.word == LINKED else UNDETERMINED,
        "p_value": verdict.evidence.p_value,
        "q_value": verdict.q_value,
        "line_q_value": verdict.line_q,
        "shared_jumps": verdict.evidence.shared_jumps.item(),
        "n_surrogates": verdict.surrogates,
        "rho_test": rho_test,
        "rho_null_low": null_low,
        "rho_null_high": null_high,
    }


def _direction(verdict: Verdict, cause: int, own: str, reverse: str) -> dict[str, Any]:
    named = {None: UNDETERMINED, cause: own, 1 - cause: reverse}
    return {
        "direction": named[verdict.cause],
        "direction_support": verdict.direction.support[cause],
        "direction_by_clue": verdict.direction.by_clue * (-1 if cause else 1),
    }


def _asymmetries(
    maps: Maps, answers: Mapping[tuple[Link, Case], Answer], seed: int
) -> dict[tuple[Link, Case], tuple[float, float, float]]:
    """A link's score less its reverse's, with the limits of that."""
    found: dict[tuple[Link, Case], tuple[float, float, float]] = {}
    for (link, case), answer in answers.items():
        if (link, case) not in found and (reverse := answers.get((link[::-1], case))):
            gap = answer.score - reverse.score
            low, high = asymmetry_interval(maps.space, answer, reverse, seed)
            found[link, case], found[link[::-1], case] = (gap, low, high), (-gap, -high, -low)
    return found


def _published_reading(row: Mapping[str, Any], asymmetry: float, low: float, high: float) -> dict:
    gain = row["rho"][-1] - row["rho"][0]
    converges = bool(gain > 0 and row["p_nominal"][-1] < ALPHA)
    return {
        "rho_gain": gain,
        "converges": converges,
        "rho_asymmetry": asymmetry,
        "rho_asymmetry_low": low,
        "rho_asymmetry_high": high,
        "leads": bool(converges and low > 0 and row["verdict"] != NO_LINK),
    }


def link_labels(links: Sequence[Link]) -> dict[Link, str]:
    """Of the links and their reverses."""
    plain = {(a, b): f"{a}->{b}" for link in links for a, b in (link, link[::-1])}
    counts = Counter(plain.values())  # names that hold an arrow can collide
    return {
        (a, b): text if counts[text] == 1 else f"{a!r}->{b!r}" for (a, b), text in plain.items()
    }
