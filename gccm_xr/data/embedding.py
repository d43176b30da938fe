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
    def of(cls, options: Options, name: Hashable) -> Embedding:
        E, tau = options.of_variable("E", name), options.of_variable("tau", name)
        return cls(E, tau, options.focal, options.stack, options.directions)

    @property
    def reach(self) -> int:
        """The outermost ring."""
        return int(self.orders[-1])

    @property
    def orders(self) -> np.ndarray:
        """The rings of a state, where ring 0 is the unit itself."""
        first = 0 if self.focal else 1
        return np.arange(first, first + self.E) * self.tau

    @cached_property
    def rings(self) -> list[np.ndarray]:
        """On a raster, the (row, column) offsets of each ring, in row-major order."""
        return [self._ring(order) for order in self.orders]

    def _ring(self, order: int) -> np.ndarray:
        if order == 0:
            return np.zeros((1, 2), np.int64)
        side = np.arange(-order, order + 1)
        end = np.full_like(side, order)
        edges = np.c_[-end, side], np.c_[end, side], np.c_[side, -end], np.c_[side, end]
        offsets = np.unique(np.concatenate(edges), axis=0)
        signs = np.array([_SIGNS[DIRECTIONS.index(direction)] for direction in self.directions])
        in_direction = (np.sign(offsets)[:, None] == signs).all(axis=2)  # (offset, direction)
        return offsets[in_direction.any(axis=1)]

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
