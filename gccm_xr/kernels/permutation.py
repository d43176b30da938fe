"""Seeded permutations of 0..n-1 that any task can evaluate at a point, without a list of n.

Each is a Feistel network on a nearly square table that holds n; the few values that land beyond n
go round again.
"""

import math

import numpy as np

from gccm_xr.kernels.compiler import inline, kernel

_ROUNDS = 8


class Permutation:
    """The order in which one random sample draws the ranks 0..n-1."""

    def __init__(self, n: int, *seed: int) -> None:
        self.n = n
        self._keys = np.random.SeedSequence(seed).generate_state(_ROUNDS, np.uint32)

    def _map(self, values: np.ndarray, inverse: bool) -> np.ndarray:
        # Tiny tables mix badly, so small n walks in a larger one.
        side = max(16, math.isqrt(self.n - 1) + 1)
        mapped = np.array(values, np.int64)
        _permute(mapped, self.n, side, self._keys, inverse)
        return mapped

    def drawn(self, size: int, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """Those of the first `size` ranks drawn that lie in start..stop-1, and their turns."""
        if size <= stop - start:
            turns = np.arange(size)
        else:
            turns = self._map(np.arange(start, stop), True)
            turns = np.sort(turns[turns < size])
        ranks = self._map(turns, False)
        keep = (start <= ranks) & (ranks < stop)
        return (ranks, turns) if keep.all() else (ranks[keep], turns[keep])


@inline
def _noise(half: int, key: int, side: int) -> np.int64:
    """A hash of half a value, in 0..side-1."""
    mixed = np.uint32((np.uint32(half) ^ key) * np.uint32(0x9E3779B1))
    mixed = np.uint32(np.uint32(mixed ^ mixed >> np.uint32(15)) * np.uint32(0x85EBCA6B))
    return np.int64(np.uint64(mixed) * np.uint64(np.uint32(side)) >> np.uint64(32))


@inline
def _step(value: int, side: int, keys: np.ndarray, inverse: bool) -> np.int64:
    left = np.int64((value + 0.5) / side)
    right = value - left * side
    for i in range(_ROUNDS):
        if inverse:
            mixed = right - _noise(left, keys[_ROUNDS - 1 - i], side)
            left, right = mixed + (side if mixed < 0 else 0), left
        else:
            mixed = left + _noise(right, keys[i], side)
            left, right = right, mixed - (side if mixed >= side else 0)
    return left * side + right


@kernel
def _permute(values: np.ndarray, n: int, side: int, keys: np.ndarray, inverse: bool) -> None:
    for i in range(len(values)):  # apart from the rare repeats, so that it vectorises
        values[i] = _step(values[i], side, keys, inverse)
    for i in range(len(values)):
        while values[i] >= n:
            values[i] = _step(values[i], side, keys, inverse)
