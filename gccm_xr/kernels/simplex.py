"""Predictions as weighted means of the cause at the nearest neighbours."""

import math

import numpy as np

from gccm_xr.kernels import lanes
from gccm_xr.kernels.compiler import inline, kernel
from gccm_xr.kernels.distance import LAST_ZERO_KEY, NO_CANDIDATE, distance_of, named_by
from gccm_xr.kernels.lanes import Vector, fused, greater, lesser, load, splat, store, where

_LARGEST_RATIO = -math.log(1e-6)  # gives the smallest weight
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest whole number in the low bits
_SERIES = np.polynomial.Chebyshev.interpolate(np.exp2, 7, (-0.5, 0.5))
_TERMS = _SERIES.convert(kind=np.polynomial.Polynomial).coef[::-1].copy()
_HALVINGS = -1 / math.log(2)


@inline
def decay(value: Vector) -> Vector:
    """exp(-value) to 1e-10, for values up to 700: a power of 2, times a series for the rest."""
    power = fused(value, _HALVINGS, _ROUNDER)
    rest = fused(value, _HALVINGS, _ROUNDER - power)
    series = splat(_TERMS[0])
    for order in range(1, len(_TERMS)):
        series = fused(series, rest, _TERMS[order])
    return lanes.view_floats(lanes.view_ints(series) + (lanes.view_ints(power) << 52))


@inline
def weigh(keys: np.ndarray, start: int, weights: np.ndarray) -> Vector:
    """Fill in the weights of the k keys at row `start`, in any order; return their sum."""
    k = len(weights)
    nearest = farthest = load(keys, start)
    distance = distance_of(nearest)
    for row in range(start + 1, start + k):
        nearest, farthest = lesser(nearest, load(keys, row)), greater(farthest, load(keys, row))
    scale, total = 1.0 / distance_of(nearest), splat(0.0)
    for i in range(k):
        ratio = lesser(distance * scale, _LARGEST_RATIO)
        distance = distance_of(load(keys, start + min(i + 1, k - 1)))  # early, since roots are slow
        store(weights, i, decay(ratio))
        total = total + load(weights, i)
    if lanes.to_bits((nearest <= LAST_ZERO_KEY) | (farthest == NO_CANDIDATE)):
        total = splat(0.0)
        for i in range(k):
            key = load(keys, start + i)
            weight = where(key <= LAST_ZERO_KEY, 1.0, load(weights, i))
            store(weights, i, where(key == NO_CANDIDATE, 0.0, weight))
            total = total + load(weights, i)
    return total


@inline
def weighted_sum(
    keys: np.ndarray, start: int, weights: np.ndarray, values: np.ndarray, cause: int
) -> Vector:
    """The sum of weight x cause over the neighbours; `values` is (unit, cause)."""
    total = splat(0.0)
    for i in range(len(weights)):
        total = fused(load(weights, i), named_by(keys, start + i, values, cause), total)
    return total


def predict(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """From keys (library, packet, k, lane), (library, cause, unit); NaN without a neighbour."""
    libraries, packets, k, _ = keys.shape
    predicted = lanes.empty(libraries, values.shape[1], packets)
    _predict(keys.reshape(-1), values, lanes.empty(k), predicted)
    return predicted.reshape(libraries, values.shape[1], -1)


@kernel
def _predict(
    keys: np.ndarray, values: np.ndarray, weights: np.ndarray, predicted: np.ndarray
) -> None:
    libraries, causes, packets, _ = predicted.shape
    for library in range(libraries):
        for packet in range(packets):
            start = (library * packets + packet) * len(weights)
            total = weigh(keys, start, weights)
            for cause in range(causes):
                mean = weighted_sum(keys, start, weights, values, cause) / total
                store(predicted, (library * causes + cause) * packets + packet, mean)
