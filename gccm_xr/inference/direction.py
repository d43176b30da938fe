"""Which of two maps drives the other: small networks, trained on simulations, weigh the clues."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gccm_xr.inference.bands import Bands
from gccm_xr.inference.clues import CLUES, clues

MODEL = Path(__file__).with_name("direction.npz")
SURE = 0.7  # the support that names a direction
UNFAMILIAR = "direction: the maps are unlike those that the model has met"
FOLLOWS_UNITS = "direction: the maps' values and their ranks point different ways"


class Direction(NamedTuple):
    """It holds only arrays, so that a store can save it."""

    support: np.ndarray = np.full(2, np.nan)  # for the first map as the cause, and for the second
    by_clue: np.ndarray = np.full(len(CLUES), np.nan)  # parts of the log odds of those two
    doubt: np.ndarray = np.array("")  # why the support names no direction

    @property
    def cause(self) -> int | None:
        """0 or 1, or None if that is undetermined."""
        named = not self.doubt.item() and self.support.max() >= SURE
        return int(self.support.argmax()) if named else None


def scores(layers: Sequence[Any], inputs: np.ndarray) -> Any:
    """(..., 2): for a way's own direction, and its part of "neither, or both".

    It uses only operators, so that training can differentiate it.
    """
    *hidden, last = itertools.batched(layers, 2, strict=True)
    for weights, offsets in hidden:
        inputs = inputs @ weights + offsets
        inputs = inputs * (inputs > 0)
    return inputs @ last[0] + last[1]


@dataclass(frozen=True)
class Model:
    # By statistic: its range in training, and what brings its two ways to unit spread.
    low: np.ndarray
    high: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    gap_spread: np.ndarray
    most_strays: np.ndarray  # statistics beyond their range, in all but a few training pairs
    layers: Sequence[np.ndarray] = ()  # weights and offsets in turn, with a first axis of networks

    @classmethod
    @cache
    def load(cls) -> Model:
        with np.load(MODEL) as stored:
            layers = [stored[name].astype(float) for name in stored if name.startswith("arr_")]
            named = {name: stored[name] for name in stored if not name.startswith("arr_")}
        return cls(**named, layers=layers)

    def strays(self, statistics: np.ndarray) -> np.ndarray:
        return ((statistics < self.low) | (statistics > self.high)).sum(axis=(-2, -1))

    def inputs(self, statistics: np.ndarray, heeded: np.ndarray) -> np.ndarray:
        """(way, ..., input), from (..., way, statistic). What is not `heeded` counts as usual."""
        forward, reverse = np.moveaxis(statistics.clip(self.low, self.high), -2, 0)
        mean = heeded * ((forward + reverse) / 2 - self.centre) / self.spread
        gap = heeded * (forward - reverse) / self.gap_spread
        return np.array([np.concatenate([mean, each], axis=-1) for each in (gap, -gap)])

    def support(self, inputs: np.ndarray) -> np.ndarray:
        """(way, row), from (way, row, input). The ways pass alike, so a swap is exact."""
        forward, reverse = (scores(self.layers, way) for way in inputs)
        own, neither = np.array([forward[..., 0], reverse[..., 0]]), (forward + reverse)[..., 1]
        total = np.logaddexp(np.logaddexp(*own), neither)
        return np.exp(own - total).mean(axis=1)


def direction(bands: Bands, a: np.ndarray, b: np.ndarray) -> Direction:
    by_clue, model = clues(bands, a, b), Model.load()
    statistics, sizes = np.hstack(by_clue), [each.shape[1] for each in by_clue]
    subsets = np.array(list(itertools.product([0, 1], repeat=len(CLUES))))
    support = model.support(model.inputs(statistics, subsets.repeat(sizes, axis=1)))
    log_odds = np.log(support[0]) - np.log(support[1])

    # The last two subsets are all clues, and all but the one that a transform can change.
    doubt = (
        FOLLOWS_UNITS if log_odds[-1] * log_odds[-2] < 0 and support[:, -1].max() >= SURE else ""
    )
    if model.strays(statistics) > model.most_strays:
        doubt = UNFAMILIAR
    return Direction(support[:, -1], _shapley_values(subsets, log_odds), np.array(doubt))


def _shapley_values(subsets: np.ndarray, values: np.ndarray) -> np.ndarray:
    """What each member adds to the value of the others, averaged over all orders of joining."""
    members, parts = subsets.shape[1], []
    for member in subsets.T == 1:
        others = subsets[~member].sum(axis=1)
        orders = [members * math.comb(members - 1, count) for count in others]
        parts.append(np.sum((values[member] - values[~member]) / orders))
    return np.array(parts)
