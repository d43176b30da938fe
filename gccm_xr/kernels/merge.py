"""Merging the nearest units of separate pools."""

import numpy as np

from gccm_xr.kernels.compiler import kernel
from gccm_xr.kernels.distance import NO_CANDIDATE, POSITION_MASK, insert
from gccm_xr.kernels.lanes import LANES, load

_NONE = np.float64(NO_CANDIDATE).view(np.int64)


def _bits(keys: np.ndarray) -> np.ndarray:
    return keys.reshape(-1).view(np.int64)


def merge_keys(parts: list[np.ndarray], positions: list[np.ndarray], merged: np.ndarray) -> None:
    """Keep the k smallest of each part's keys, once `positions` has moved them to a joint pool."""
    merged[:] = NO_CANDIDATE
    moved = np.empty(merged.size)
    for keys, places in zip(parts, positions, strict=True):
        _renumber(_bits(keys), places, _bits(moved))
        _insert_all(moved, merged.shape[-2], merged.reshape(-1))


def renumber_used(keys: np.ndarray, pool_size: int) -> np.ndarray:
    """Renumber keys, in place, for a pool of only the units they name; return those positions.

    One unit always stays, so that the pool is never empty.
    """
    used = np.zeros(pool_size, np.bool_)
    used[0] = True
    _mark_used(_bits(keys), used)
    _renumber(_bits(keys), np.cumsum(used) - 1, _bits(keys))
    return np.flatnonzero(used)


@kernel
def _mark_used(keys: np.ndarray, used: np.ndarray) -> None:
    for key in keys:
        used[key & POSITION_MASK] = True


@kernel
def _renumber(keys: np.ndarray, positions: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(keys)):
        key = keys[i]
        out[i] = key if key == _NONE else key & ~POSITION_MASK | positions[key & POSITION_MASK]


@kernel
def _insert_all(keys: np.ndarray, k: int, merged: np.ndarray) -> None:
    for start in range(0, len(keys) // LANES, k):
        for row in range(start, start + k):
            insert(merged, start, k, load(keys, row))
