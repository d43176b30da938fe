"""Additive sums of predictions and observations, and the correlation that they give."""

import numpy as np

from gccm_xr.kernels.compiler import inline, kernel
from gccm_xr.kernels.lanes import Vector, total, where

MOMENTS = 6  # count, sum p, sum o, sum pp, sum oo, sum po
# A variance this far below the mean square is what rounding leaves of a constant.
_CONSTANT = 1e-11


@inline
def add_moments(predicted: Vector, observed: Vector, sums: np.ndarray, row: int) -> None:
    both = (predicted == predicted) & (observed == observed)
    p, o = where(both, predicted, 0.0), where(both, observed, 0.0)
    sums[row, 0] += total(where(both, 1.0, 0.0))
    sums[row, 1] += total(p)
    sums[row, 2] += total(o)
    sums[row, 3] += total(p * p)
    sums[row, 4] += total(o * o)
    sums[row, 5] += total(p * o)


def moments(predicted: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """(library, target, moment), from (library, target, unit) and (target, unit)."""
    sums = np.empty((*predicted.shape[:2], MOMENTS))
    _moments(np.ascontiguousarray(predicted), np.ascontiguousarray(observed), sums)
    return sums


@kernel
def _moments(predicted: np.ndarray, observed: np.ndarray, sums: np.ndarray) -> None:
    libraries, targets, units = predicted.shape
    for library in range(libraries):
        for target in range(targets):
            n = sum_p = sum_o = sum_pp = sum_oo = sum_po = 0.0
            for unit in range(units):
                p, o = predicted[library, target, unit], observed[target, unit]
                if p == p and o == o:
                    n, sum_p, sum_o = n + 1, sum_p + p, sum_o + o
                    sum_pp, sum_oo, sum_po = sum_pp + p * p, sum_oo + o * o, sum_po + p * o
            for moment, value in enumerate((n, sum_p, sum_o, sum_pp, sum_oo, sum_po)):
                sums[library, target, moment] = value


def correlation(sums: np.ndarray) -> np.ndarray:
    """Pearson's r from (..., moment); NaN under three pairs, or if either side is constant."""
    n, p, o, pp, oo, po = np.moveaxis(sums, -1, 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        spread_p, spread_o = pp - p * p / n, oo - o * o / n
        r = (po - p * o / n) / np.sqrt(spread_p * spread_o)
    defined = (n >= 3) & (spread_p > _CONSTANT * pp) & (spread_o > _CONSTANT * oo)
    return np.where(defined, np.clip(r, -1, 1), np.nan)
