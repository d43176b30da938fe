"""Map blocks: parts large enough that their sums are nearly independent."""

from collections.abc import Sequence

import numpy as np


def map_blocks(coordinates: Sequence[np.ndarray], per_side: int = 6) -> list[np.ndarray]:
    """Indices of the units in each of per_side x per_side blocks of equal count."""
    x, y = coordinates[:2]
    strips = np.array_split(np.lexsort((y, x)), per_side)
    columns = (strip[np.lexsort((x[strip], y[strip]))] for strip in strips)
    return [block for column in columns for block in np.array_split(column, per_side) if len(block)]


def block_members(coordinates: Sequence[np.ndarray], per_side: int) -> np.ndarray:
    """(block, unit): 1 where the unit lies in the block."""
    blocks = map_blocks(coordinates, per_side)
    members = np.zeros((len(blocks), len(coordinates[0])))
    for row, block in zip(members, blocks, strict=True):
        row[block] = 1
    return members


def block_t(
    members: np.ndarray, products: np.ndarray, leverage: np.ndarray | None = None
) -> np.ndarray:
    """Student's t of each column's sum, against its spread among the blocks.

    A regression shrinks the products of two residuals by more than it does their sum's spread, so
    they are restored by their `leverage`.
    """
    sums = restored = members @ products
    if leverage is not None:
        restored = members @ (products / np.sqrt(1 - leverage.clip(max=0.9))[:, None])
    error = np.sqrt(len(sums)) * restored.std(axis=0, ddof=1)
    return sums.sum(axis=0) / error.clip(1e-100)
