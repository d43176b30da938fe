"""The arrays that a search reads: a pool of library units, and packets of predicted units."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np


class Pool(NamedTuple):
    """Library units in unit order."""

    states: np.ndarray  # (unit, lag)
    sites: np.ndarray  # (unit, 2)


class Members(NamedTuple):
    """Libraries as ranges of a list. One that `extends` also holds the library before it."""

    positions: np.ndarray  # in the pool
    bounds: np.ndarray
    extends: np.ndarray

    @classmethod
    def of(cls, parts: list[np.ndarray], extends: list[bool] | None = None) -> Members:
        bounds = np.cumsum([0, *map(len, parts)])
        chained = np.array(extends or [False] * len(parts))
        return cls(np.concatenate(parts, dtype=np.int32), bounds, chained)

    @classmethod
    def joined(cls, lists: list[Members]) -> Members:
        positions, bounds, extends = zip(*lists, strict=True)
        ends = np.cumsum(np.concatenate([[0], *map(np.diff, bounds)]))
        return cls(np.concatenate(positions), ends, np.concatenate(extends))

    def each(self) -> Iterator[np.ndarray]:
        """Every library's positions, ascending."""
        start = 0
        for library, extends in enumerate(self.extends):
            start = start if extends else self.bounds[library]
            yield np.sort(self.positions[start : self.bounds[library + 1]])


class Packets(NamedTuple):
    """Predicted units, eight to a packet. Spare lanes hold NaN and site -1."""

    states: np.ndarray  # (packet, lag, lane)
    sites: np.ndarray  # (packet, 2, lane)
    observed: np.ndarray  # (packet, cause, lane)

    def part(self, part: range) -> Packets:
        return Packets(*(array[part.start : part.stop] for array in self))
