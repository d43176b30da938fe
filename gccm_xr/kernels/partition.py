"""A k-d partition of states. It is built once, and every library's tree is cut from it."""

from typing import NamedTuple

import numpy as np

from gccm_xr.kernels.compiler import inline, kernel

_PROBES = 12  # states that choose a split. Any split gives exact searches


class Partition(NamedTuple):
    order: np.ndarray  # positions in the pool, such that each node is a range of this array
    cuts: np.ndarray  # by node, where its second child starts
    children: np.ndarray  # by node, its first child, which the second follows


def partition(states: np.ndarray, leaf: int, multiple: int = 1) -> Partition:
    """Split states until no part has more than `leaf`, at multiples of `multiple`."""
    n = len(states)
    order, spare = np.arange(n, dtype=np.int32), np.empty(n + 1, np.int32)
    # Sized for the worst case; pages that are never written cost nothing.
    cuts, children = np.empty((2, 2 * n + 1), np.int32)
    pending = np.empty((n + 1, 3), np.int64)
    nodes = _split_all(states, leaf, multiple, order, cuts, children, spare, pending)
    return Partition(order, cuts[:nodes].copy(), children[:nodes].copy())


@inline
def _choose(
    states: np.ndarray, order: np.ndarray, start: int, stop: int, step: int
) -> tuple[int, float]:
    """The lag to split and a pivot, from every `step`-th state; lag -1 if those are all equal.

    The mean isolates outliers and masses of ties, where a median would cut through them.
    """
    chosen, pivot, widest = -1, 0.0, 0.0
    for lag in range(states.shape[1]):
        low, high, total, present, missing = np.inf, -np.inf, 0.0, 0, 0
        for i in range(start, stop, step):
            value = states[order[i], lag]
            if value == value:
                low = value if value < low else low
                high = value if value > high else high
                total += value
                present += 1
            else:
                missing += 1
        if missing and present and states.shape[1] <= 16:
            return lag, -np.inf  # parts the missing from the present
        if high - low > widest:
            mean = total / present
            chosen, pivot, widest = lag, mean if low <= mean < high else low, high - low
    return chosen, pivot


@kernel
def _split_all(
    states: np.ndarray,
    leaf: int,
    multiple: int,
    order: np.ndarray,
    cuts: np.ndarray,
    children: np.ndarray,
    spare: np.ndarray,
    pending: np.ndarray,
) -> int:
    pending[0, 0], pending[0, 1], pending[0, 2] = 0, 0, len(order)
    depth = nodes = 1
    while depth:
        depth -= 1
        node, start, stop = pending[depth, 0], pending[depth, 1], pending[depth, 2]
        while stop - start > leaf:
            lag, pivot, step = -1, 0.0, (stop - start) // _PROBES + 1
            while lag < 0 and step:
                lag, pivot = _choose(states, order, start, stop, step)
                step = min(step - 1, 1)
            cut = (start + stop) // 2  # equal states stay in unit order, which prunes ties
            if lag >= 0:
                cut, above = start, 0
                for i in range(start, stop):
                    position = order[i]
                    order[cut] = spare[above] = position
                    is_above = states[position, lag] > pivot
                    above += is_above
                    cut += 1 - is_above
                for i in range(above):
                    order[cut + i] = spare[i]
            cut = (cut + multiple // 2) // multiple * multiple
            cut = min(max(cut, start + multiple), (stop - 1) // multiple * multiple)
            cuts[node], children[node] = cut, nodes
            pending[depth, 0], pending[depth, 1], pending[depth, 2] = nodes + 1, cut, stop
            depth += 1
            node, stop = nodes, cut
            nodes += 2
    return nodes
