"""Map blocks: parts large enough that their sums are nearly independent."""

from collections.abc import Sequence

import numpy as np

from gccm_xr.kernels.lanes import pack
from gccm_xr.kernels.moments import correlation, moments

_PER_SIDE = 6


def map_blocks(coordinates: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Indices of the units in each of 6 x 6 blocks of equal count."""
    x, y = coordinates[:2]
    strips = np.array_split(np.lexsort((y, x)), _PER_SIDE)
    columns = (strip[np.lexsort((x[strip], y[strip]))] for strip in strips)
    return [
        block for column in columns for block in np.array_split(column, _PER_SIDE) if len(block)
    ]


def sums(predicted: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """The moments of two vectors."""
    packed, against = (pack(side[:, None], np.nan) for side in (predicted, observed))
    return moments(packed[None], against)[0, 0]


def skill(predicted: np.ndarray, observed: np.ndarray) -> float:
    return float(correlation(sums(predicted, observed)))
