"""Normal scores, which are all that the link test sees of a pair, and curves of them."""

import zlib
from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.special import ndtr, ndtri

# The shapes of response that are looked for. A saturating one is steep at either end of its range.
SHAPES = "monotone", "saturating", "saturating", "humped", "wavy"
RISES = 1, -1, 1, 0, 0  # whether each one's curve rises, falls or turns


def normal_scores(values: np.ndarray) -> np.ndarray:
    """Equal values share the score of their middle rank."""
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ndtri((np.cumsum(counts) - counts / 2) / len(values))[level]


def untied_scores(pair: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Normal scores with ties broken at random, whichever map is named first."""
    stream = cache(np.random.default_rng)  # maps with one order take turns to draw from it
    levels = (np.unique(values, return_inverse=True)[1] for values in pair)
    return [normal_scores(v + stream(zlib.crc32(v.data)).random(len(v))) for v in levels]


def responses(scores: np.ndarray) -> np.ndarray:
    """(unit, shape), in the order of `SHAPES`."""
    rank = 2 * ndtr(scores) - 1
    low_end, high_end = np.exp(-3 * (1 + rank)), np.exp(-3 * (1 - rank))
    return np.column_stack([scores, low_end, high_end, rank * rank, rank * (rank * rank - 0.6)])


def natural_spline(x: np.ndarray, knots: np.ndarray) -> list[np.ndarray]:
    """A basis of curves that are cubic between the knots and straight beyond them."""
    *cubes, last = (past * past * past for past in ((x - k).clip(0) for k in knots))
    cubics = [(cube - last) / (knots[-1] - k) for cube, k in zip(cubes, knots[:-1], strict=True)]
    return [x, *(cubic - cubics[-1] for cubic in cubics[:-1])]
