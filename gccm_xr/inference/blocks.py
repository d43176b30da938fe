"""Map blocks: parts large enough that their sums are nearly independent."""

from collections.abc import Sequence

import numpy as np

_PER_SIDE = 6


def map_blocks(coordinates: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Indices of the units in each of 6 x 6 blocks of equal count."""
    x, y = coordinates[:2]
    strips = np.array_split(np.lexsort((y, x)), _PER_SIDE)
    columns = (strip[np.lexsort((x[strip], y[strip]))] for strip in strips)
    return [
        block for column in columns for block in np.array_split(column, _PER_SIDE) if len(block)
    ]
