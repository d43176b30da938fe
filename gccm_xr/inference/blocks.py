"""Map blocks: parts large enough that their sums are nearly independent."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse


def map_blocks(coordinates: Sequence[np.ndarray], per_side: int = 6) -> list[np.ndarray]:
    """Indices of the units in each of per_side x per_side blocks of equal count."""
    x, y = coordinates[:2]
    strips = np.array_split(np.lexsort((y, x)), per_side)
    columns = (strip[np.lexsort((x[strip], y[strip]))] for strip in strips)
    return [block for column in columns for block in np.array_split(column, per_side) if len(block)]


class Blocks:
    def __init__(self, coordinates: Sequence[np.ndarray], per_side: int) -> None:
        blocks = map_blocks(coordinates, per_side)
        starts = np.cumsum([0, *map(len, blocks)])
        self._sums = sparse.csr_array((np.ones(starts[-1]), np.concatenate(blocks), starts))
        self.degrees_of_freedom = len(blocks) - 1

    def t(self, products: np.ndarray, leverage: np.ndarray) -> np.ndarray:
        """Student's t of each column's sum, against its spread among the blocks.

        A regression shrinks the products of two residuals by more than it does their sum's spread,
        so they are restored by their `leverage`.
        """
        restored = self._sums @ (products / np.sqrt(1 - leverage.clip(max=0.9))[:, None])
        error = np.sqrt(len(restored)) * restored.std(axis=0, ddof=1)
        return products.sum(axis=0) / error.clip(1e-100)
