"""Predictions as weighted means of the cause at the nearest neighbours."""

import numpy as np

from gccm_xr.kernels import lanes
from gccm_xr.kernels.compiler import inline, kernel
from gccm_xr.kernels.distance import NO_CANDIDATE, POSITION_MASK, squared_distance_of
from gccm_xr.kernels.lanes import Vector, load, maximum, minimum, splat, store, where

_SMALLEST_WEIGHT = 1e-6
_RATIO_AT_SMALLEST = 14.0  # exp(-14) is below the smallest weight


@inline
def decay(value: Vector, halvings: int) -> Vector:
    """exp(-value) to 1e-11, up to 0.44 x 2**halvings: a Pade approximant of a root, squared."""
    x = value * (1 / (1 << halvings))
    xx = x * x
    even = 1.0 + xx * (1 / 9 + xx * (1 / 1008))
    odd = x * (1 / 2 + xx * (1 / 72 + xx * (1 / 30240)))
    power = (even - odd) / (even + odd)
    for _ in range(halvings):
        power = power * power
    return power


@inline
def weigh(keys: np.ndarray, start: int, weights: np.ndarray) -> Vector:
    """Fill in the weights of the k keys at row `start`, ascending; return their sum."""
    scale = 1.0 / squared_distance_of(load(keys, start))
    total = splat(0.0)
    for i in range(len(weights)):
        key = load(keys, start + i)
        ratio = minimum(lanes.sqrt(squared_distance_of(key) * scale), _RATIO_AT_SMALLEST)
        weight = where(key <= POSITION_MASK, 1.0, maximum(decay(ratio, 5), _SMALLEST_WEIGHT))
        weight = where(key == NO_CANDIDATE, 0.0, weight)
        store(weights, i, weight)
        total = total + weight
    return total


@inline
def weighted_sum(
    keys: np.ndarray, start: int, weights: np.ndarray, values: np.ndarray, cause: int
) -> Vector:
    """The sum of weight x cause over the neighbours; `values` is (unit, cause)."""
    total = splat(0.0)
    for i in range(len(weights)):
        position = minimum(load(keys, start + i) & POSITION_MASK, len(values) - 1)
        total = total + load(weights, i) * lanes.gather(values, position * values.shape[1] + cause)
    return total


def predict(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Turn keys (..., k, lane) into predictions (..., cause, lane), NaN without a neighbour."""
    predicted = lanes.empty(*keys.shape[:-2], values.shape[1])
    _predict(keys.reshape(-1), values, lanes.empty(keys.shape[-2]), predicted.reshape(-1))
    return predicted


@kernel
def _predict(
    keys: np.ndarray, values: np.ndarray, weights: np.ndarray, predicted: np.ndarray
) -> None:
    causes = values.shape[1]
    for packet in range(keys.size // weights.size):
        start = packet * len(weights)
        total = weigh(keys, start, weights)
        for cause in range(causes):
            mean = weighted_sum(keys, start, weights, values, cause) / total
            store(predicted, packet * causes + cause, mean)
