"""Whether one map rises or falls with the other, or does each over part of its range."""

from collections.abc import Sequence

import numpy as np

from gccm_xr.inference.blocks import block_t

POSITIVE, NEGATIVE, MIXED = "positive", "negative", "mixed"
_QUARTILES = [-0.67, 0, 0.67]  # in normal scores
# The t that a rise and a fall each need: more if a curve without a turn is the best evidence.
_SURE, _LIKELY = 3, 2


def sign(blocks: np.ndarray, ways: Sequence[tuple[np.ndarray, np.ndarray]], best: float) -> str:
    """Each way has the products of both maps' details, and one map's normal scores.

    Products are summed by quarter of those. A fitted curve would instead dip beside every step.
    `best` is the t of the best line of evidence, as a rise; or 0 if that line's curve has a turn.
    """
    by_quarter = []
    for products, scores in ways:
        quarters = np.digitize(scores, _QUARTILES)[:, None] == np.arange(4)
        by_quarter += list(block_t(blocks, products[:, None] * quarters))
    rise, fall = max(by_quarter), -min(by_quarter)
    if min(rise, fall) > (_SURE if best else _LIKELY) or not (best or max(rise, fall) > _SURE):
        return MIXED
    return POSITIVE if (best or rise - fall) > 0 else NEGATIVE
