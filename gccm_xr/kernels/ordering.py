"""Places from coarse to fine: each is the farthest from all that come before it."""

import numpy as np

from gccm_xr.kernels.compiler import kernel

_RUN = 64  # places whose largest gap is remembered together


def farthest_first(x: np.ndarray, y: np.ndarray, first: int) -> np.ndarray:
    """The order of places whose `x` ascends. Of equally far places, the earliest is taken."""
    gaps, order = np.full(len(x), np.inf), np.empty(len(x), np.int64)
    _take_in_turn(x, y, first, gaps, np.empty(-(-len(x) // _RUN)), order)
    return order


@kernel
def _take_in_turn(
    x: np.ndarray,
    y: np.ndarray,
    taken: int,
    gaps: np.ndarray,
    largest: np.ndarray,
    order: np.ndarray,
) -> None:
    """`gaps` are squared distances to the nearest place taken, and `largest` is that of a run."""
    for turn in range(len(x)):
        order[turn] = taken
        # No gap exceeds this one, so only places within it can come nearer.
        reach = np.sqrt(gaps[taken])
        gaps[taken] = -1.0
        for run in range(len(largest)):
            start, stop = run * _RUN, min((run + 1) * _RUN, len(x))
            if x[start] <= x[taken] + reach and x[stop - 1] >= x[taken] - reach:
                most = -1.0
                for i in range(start, stop):
                    gaps[i] = min(gaps[i], (x[i] - x[taken]) ** 2 + (y[i] - y[taken]) ** 2)
                    most = max(most, gaps[i])
                largest[run] = most
        start = int(largest.argmax()) * _RUN
        taken = start + int(gaps[start : start + _RUN].argmax())
