"""The lowest and highest distinct values of a variable, and how often each occurs."""

from typing import NamedTuple

import numpy as np

AT_EACH_END = 32


class Extremes(NamedTuple):
    """All distinct values, ascending, or those at each end where there are more."""

    values: np.ndarray
    counts: np.ndarray


def extremes_of_sorted(ordered: np.ndarray) -> Extremes:
    ends: list[float] = []
    start, stop = 0, len(ordered)
    while start < stop and len(ends) < 2 * AT_EACH_END:
        lowest, highest = ordered[start], ordered[stop - 1]
        ends += [lowest, highest]
        start, stop = ordered.searchsorted(lowest, "right"), ordered.searchsorted(highest)
    values = np.unique(np.array(ends, ordered.dtype))
    counts = ordered.searchsorted(values, "right") - ordered.searchsorted(values)
    return Extremes(values.astype(float), counts)


def extremes_of(chunk: np.ndarray) -> Extremes:
    return extremes_of_sorted(np.sort(chunk[np.isfinite(chunk)]))


def merge_extremes(parts: list[Extremes]) -> Extremes:
    values, which = np.unique(np.concatenate([part.values for part in parts]), return_inverse=True)
    counts = np.bincount(which, np.concatenate([part.counts for part in parts])).astype(int)
    middle = slice(AT_EACH_END, -AT_EACH_END)
    return Extremes(np.delete(values, middle), np.delete(counts, middle))
