"""Whether one map rises or falls with the other, or does each over part of its range."""

import itertools
from collections.abc import Sequence

import numpy as np

from gccm_xr.inference.blocks import block_t

POSITIVE, NEGATIVE, MIXED = "positive", "negative", "mixed"
_QUARTERS = -np.inf, -0.67, 0, 0.67, np.inf  # in normal scores
# The t that a rise and a fall each need: more if a curve without a turn is the best evidence.
_SURE, _LIKELY = 3, 1.5


def ramps(scores: np.ndarray) -> np.ndarray:
    """(unit, quarter): curves that each rise over one quarter of a map's values."""
    return np.column_stack([scores.clip(*ends) for ends in itertools.pairwise(_QUARTERS)])


def sign(blocks: np.ndarray, ways: Sequence[tuple[np.ndarray, np.ndarray]], turns: bool) -> str:
    """Each way has the details of one map, and those of the other's `ramps`."""
    by_quarter, overall = [], 0.0
    for details, curves in ways:
        alone = curves @ np.linalg.pinv(curves.T @ curves, 1e-9, hermitian=True)
        varies = np.vecdot(curves.T, curves.T) > 1e-12 * np.sum(curves**2)
        by_quarter += list(block_t(blocks, details[:, None] * alone[:, varies]))
        overall += block_t(blocks, details * curves.sum(axis=1)).item() / len(ways)
    rise, fall = max(by_quarter, default=0), -min(by_quarter, default=0)
    if min(rise, fall) > (_LIKELY if turns else _SURE):
        return MIXED
    clearest = max(overall, rise, -fall, key=abs)
    if turns and abs(clearest) < _SURE:
        return MIXED
    return POSITIVE if clearest > 0 else NEGATIVE
