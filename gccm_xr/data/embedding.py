"""Which rings and cells make up a state."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gccm_xr.options import DIRECTIONS, Options

# Of an offset's (row, column), clockwise from the north as in DIRECTIONS. Rows run south.
_SIGNS = (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)


@dataclass(frozen=True)
class Embedding:
    E: int = 3
    tau: int = 1
    focal: bool = True
    stack: bool = False
    directions: tuple[str, ...] = DIRECTIONS

    @classmethod
    def of(cls, options: Options, name: Hashable) -> "Embedding":
        E, tau = options.of_variable("E", name), options.of_variable("tau", name)
        return cls(E, tau, options.focal, options.stack, options.directions)

    @property
    def reach(self) -> int:
        """The outermost ring."""
        return (self.E - self.focal) * self.tau

    @property
    def orders(self) -> np.ndarray:
        return (np.arange(self.E) + (not self.focal)) * self.tau

    @cached_property
    def rings(self) -> list[np.ndarray]:
        """On a raster, the (row, column) offsets of each ring, in row-major order."""
        return [self._ring(order) for order in self.orders]

    def _ring(self, order: int) -> np.ndarray:
        if order == 0:
            return np.zeros((1, 2), np.int64)
        side = np.arange(-order, order + 1)
        edges = [np.c_[np.full_like(side, end), side] for end in (-order, order)]
        offsets = np.unique(np.concatenate([*edges, *(edge[:, ::-1] for edge in edges)]), axis=0)
        signs = np.array([_SIGNS[DIRECTIONS.index(direction)] for direction in self.directions])
        return offsets[(np.sign(offsets)[:, None] == signs).all(axis=2).any(axis=1)]

    @property
    def lag_orders(self) -> np.ndarray:
        """The ring to which each component of a state belongs."""
        if not self.stack:
            return self.orders
        return np.repeat(self.orders, [len(ring) for ring in self.rings])

    @property
    def groups(self) -> np.ndarray:
        """Bounds of the groups of components over which the distance is taken."""
        return np.cumsum([0, *map(len, self.rings)]) if self.stack else np.array([0, self.E])
