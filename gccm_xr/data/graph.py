"""Polygons and points: the rows of a table, joined by a neighbour graph."""

import hashlib
from collections.abc import Hashable, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import Delayed
from scipy import sparse

from gccm_xr.data.embedding import DIRECTIONS, Embedding
from gccm_xr.data.geometry import Layout
from gccm_xr.data.space import Space, Transform, as_block, checked_positions
from gccm_xr.kernels.exclusion import Exclusion
from gccm_xr.kernels.rings import graph_means
from gccm_xr.tasks import constant, task

_WALK_STEPS = 30_000_000  # bounds starts x units, and so the time of `deepest_ring`


class GraphTile:
    """A table is one tile."""

    def __init__(self, adjacency: sparse.csr_array, covariates: Sequence[np.ndarray]) -> None:
        self.size = adjacency.shape[0]
        self.starts = adjacency.indptr.astype(np.int64)
        self.edges = adjacency.indices.astype(np.int64)
        self._covariates = covariates

    def block(self, values: np.ndarray, halo: int) -> np.ndarray:
        return as_block(values.ravel())

    def values(self, block: np.ndarray) -> np.ndarray:
        return block

    def units(self, cells: np.ndarray) -> np.ndarray:
        return cells

    cells = units

    def covariates(self, cells: np.ndarray) -> Sequence[np.ndarray]:
        return [covariate[cells] for covariate in self._covariates]

    def rings(
        self, values: np.ndarray, cells: np.ndarray, orders: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return graph_means(values, cells.astype(np.int64), self.starts, self.edges, orders)

    def states(
        self, block: np.ndarray, cells: np.ndarray, embedding: Embedding, transform: Transform
    ) -> np.ndarray:
        return self.rings(transform(block, self._covariates), cells, embedding.orders)[0]


def _log_size(layout: Layout, adjacency: sparse.csr_array) -> np.ndarray:
    """Log of each unit's mean distance to its neighbours; islands get the median."""
    total = np.bincount(adjacency.nonzero()[0], layout.edge_lengths(adjacency), len(layout.xy))
    known = total > 0
    logs = np.log(total[known] / np.diff(adjacency.indptr)[known])
    sizes = np.full(len(total), np.median(logs) if known.any() else 0.0)
    sizes[known] = logs
    return sizes


class Graph(Space):
    regular = False

    def __init__(self, dim: Hashable, adjacency: sparse.csr_array, layout: Layout | None) -> None:
        self.dims, self.shape = (dim,), adjacency.shape[:1]
        self._order, self._chunks = (slice(None),), (self.shape,)
        self.located = layout is not None
        covariates = []
        if layout is not None:
            covariates = [*np.array(layout.xy.T, order="C"), _log_size(layout, adjacency)]
        self._tile = GraphTile(adjacency, covariates)
        self.tiles = [constant(self._tile)]

    def whole(self) -> GraphTile:
        return self._tile

    def blocks(self, chunks: np.ndarray, halo: int) -> list[Delayed]:
        return [task(GraphTile.block, *self.tiles, *chunks, halo)]

    def join(self, parts: list[Delayed], lags: int) -> da.Array:
        return da.from_delayed(parts[0], (*self.shape, lags), float)

    def units_at(self, positions: np.ndarray, argument: str) -> np.ndarray:
        if positions.ndim != 1:
            raise ValueError(
                f"{argument} has shape {positions.shape}; for a table give a boolean mask of "
                f"length {self.shape[0]}, or row positions"
            )
        return checked_positions(positions, self.shape[0], argument)

    def exclusion(self, steps: int) -> Exclusion:
        return Exclusion(steps, 1, self._tile.starts, self._tile.edges)

    def most_within(self, steps: int) -> int:
        return self.shape[0] if steps else 1

    def count_within(self, units: np.ndarray, centres: np.ndarray, steps: int) -> np.ndarray:
        member = np.full(self.shape, np.nan)
        member[units] = 1
        orders = np.arange(min(steps, self.shape[0]) + 1)
        # In parts of a million (centre, ring) counts, to bound the memory.
        parts = np.array_split(centres, 1 + len(centres) * len(orders) // 1_000_000)
        return np.concatenate([self._tile.rings(member, p, orders)[1].sum(axis=1) for p in parts])

    def deepest_ring(self, embedding: Embedding) -> int:
        if embedding.stack or len(embedding.directions) < len(DIRECTIONS):
            raise ValueError("stack and directions need a raster; leave them out for a table")
        (n,) = self.shape
        ones, orders = np.ones(n), np.arange(min(embedding.reach, n) + 1)
        # One long path settles it. A large graph is walked from a spread of units only.
        starts, deepest = np.arange(0, n, 1 + n**2 // _WALK_STEPS), 0
        for units in np.array_split(starts, min(len(starts), 256)):
            sizes = self._tile.rings(ones, units, orders)[1]
            deepest = max(deepest, int(np.flatnonzero(sizes.any(axis=0))[-1]))
            if deepest >= embedding.reach:
                break
        return deepest

    def describe(self) -> dict[str, Any]:
        return {"n_islands": int((np.diff(self._tile.starts) == 0).sum())}

    def digest(self) -> bytes:
        arrays = [self._tile.starts, self._tile.edges, *self.covariates(np.arange(self.shape[0]))]
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).digest()
