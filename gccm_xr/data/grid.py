"""Rasters: cells in row-major order from the north-west corner."""

import math
from collections.abc import Sequence

import dask.array as da
import numpy as np
import xarray as xr
from dask.delayed import Delayed

from gccm_xr.data.axes import axis_order, spatial_dims
from gccm_xr.data.embedding import Embedding
from gccm_xr.data.space import Space, Transform, as_block, checked_positions
from gccm_xr.kernels.exclusion import Exclusion
from gccm_xr.kernels.rings import offset_means
from gccm_xr.tasks import task

# Tiles fix the order of sums and of random draws, so their size is part of the method.
TILE_SIDE = 1024
MAX_RING = 500  # a halo must fit in the next tile, which has at least half a side

Rim = tuple[np.ndarray, np.ndarray]  # a chunk's outer rows, and its outer columns


class GridTile:
    def __init__(self, top: int, left: int, rows: int, columns: int, width: int) -> None:
        self.top, self.left, self.rows, self.columns, self.width = top, left, rows, columns, width
        self.size = rows * columns

    def pad(self, chunk: np.ndarray, halo: int, rims: Sequence[Sequence[Rim | None]]) -> np.ndarray:
        """A block from a chunk and the rims of the 3 x 3 tiles round it, where the map has them."""
        block = as_block(chunk.reshape(self.rows, self.columns), halo)
        into = slice(halo), slice(halo, -halo), slice(-halo, None)
        nearest = slice(-halo, None), slice(None), slice(halo)
        for i, row in enumerate(rims):
            for j, rim in enumerate(row):
                if rim is not None:
                    outer_rows, outer_columns = rim
                    edge = outer_columns if i == 1 else outer_rows
                    block[into[i], into[j]] = as_block(edge[nearest[i], nearest[j]])
        return block

    def block(self, values: np.ndarray, halo: int) -> np.ndarray:
        return self.pad(values, halo, ())

    def _halo(self, block: np.ndarray) -> int:
        return (len(block) - self.rows) // 2

    def values(self, block: np.ndarray) -> np.ndarray:
        halo = self._halo(block)
        return block[halo : halo + self.rows, halo : halo + self.columns]

    def units(self, cells: np.ndarray) -> np.ndarray:
        units = np.multiply(cells // self.columns, self.width - self.columns, dtype=np.int64)
        units += cells
        units += self.top * self.width + self.left
        return units

    def cells(self, units: np.ndarray) -> np.ndarray:
        band = units.searchsorted([self.top * self.width, (self.top + self.rows) * self.width])
        row, column = np.divmod(units[slice(*band)] - self.top * self.width, self.width)
        column -= self.left
        return (row * self.columns + column)[(column >= 0) & (column < self.columns)]

    def covariates(self, cells: np.ndarray) -> Sequence[np.ndarray]:
        row = cells // self.columns
        return cells - row * self.columns + float(self.left), row + float(self.top)

    def states(
        self, block: np.ndarray, cells: np.ndarray, embedding: Embedding, transform: Transform
    ) -> np.ndarray:
        halo, stride = self._halo(block), block.shape[1]
        down, across = np.concatenate(embedding.rings).T
        offsets = down * stride + across
        # Each cell's place in the flattened block, computed in place to spare memory.
        centres = (cells // self.columns).astype(np.int32, copy=False)
        centres *= 2 * halo
        centres += cells
        centres += halo * (stride + 1)
        if 4 * len(cells) * len(offsets) < block.size:  # transform only the cells that are read
            x, y = self.covariates(cells[:, None])
            values = transform(block.ravel()[centres[:, None] + offsets], (x + across, y + down))
            centres = np.arange(len(cells), dtype=np.int32) * np.int32(len(offsets))
            offsets = np.arange(len(offsets))
        else:
            x = np.arange(stride) + float(self.left - halo)
            y = np.arange(len(block))[:, None] + float(self.top - halo)
            values = transform(block, (x, y))
        sizes = [1] * len(offsets) if embedding.stack else map(len, embedding.rings)
        return offset_means(values.ravel(), centres, offsets, np.cumsum([0, *sizes]))


def _cut(length: int) -> tuple[int, ...]:
    parts = math.ceil(length / TILE_SIDE)
    return tuple(length // parts + (part < length % parts) for part in range(parts))


def _rim(chunk: np.ndarray, halo: int) -> Rim:
    chunk = chunk.reshape(chunk.shape[-2:])
    return np.r_[chunk[:halo], chunk[-halo:]], np.c_[chunk[:, :halo], chunk[:, -halo:]]


class Grid(Space):
    located = True
    regular = True

    def __init__(self, ds: xr.Dataset) -> None:
        y, x = spatial_dims(ds)
        self.dims = y, x
        self._order = axis_order(ds, y, descending=True), axis_order(ds, x, descending=False)
        self.shape = ds.sizes[y], ds.sizes[x]
        if not math.prod(self.shape):
            raise ValueError(f"the raster is empty: {y!r} and {x!r} have sizes {self.shape}")
        self._chunks = tuple(map(_cut, self.shape))
        heights, widths = self._chunks
        self.tiles = [
            GridTile(sum(heights[:i]), sum(widths[:j]), rows, columns, self.shape[1])
            for i, rows in enumerate(heights)
            for j, columns in enumerate(widths)
        ]

    def whole(self) -> GridTile:
        return GridTile(0, 0, self.shape[0], self.shape[1], self.shape[1])

    def blocks(self, chunks: np.ndarray, halo: int) -> list[Delayed]:
        # One small task a tile hands on its edges, where `map_overlap` would add nine.
        rims = np.full(np.add(chunks.shape, 2), None)
        if halo and chunks.size > 1:
            for row, column in np.ndindex(chunks.shape):
                rims[row + 1, column + 1] = task(_rim, chunks[row, column], halo)
        blocks = []
        for tile, (row, column) in zip(self.tiles, np.ndindex(chunks.shape), strict=True):
            around = rims[row : row + 3, column : column + 3].tolist()
            around[1][1] = None
            blocks.append(task(tile.pad, chunks[row, column], halo, around))
        return blocks

    def join(self, parts: list[Delayed], lags: int) -> da.Array:
        arrays = []
        for tile, part in zip(self.tiles, parts, strict=True):
            shape = tile.rows, tile.columns, lags
            arrays.append(da.from_delayed(task(np.reshape, part, shape), shape, float))
        across = len(self._chunks[1])
        rows = (arrays[start : start + across] for start in range(0, len(arrays), across))
        return da.concatenate([da.concatenate(row, axis=1) for row in rows])

    def units_at(self, positions: np.ndarray, argument: str) -> np.ndarray:
        if positions.ndim == 1:
            flat = checked_positions(positions, math.prod(self.shape), argument)
            positions = np.column_stack(np.divmod(flat, self.shape[1]))
        if positions.shape[1:] != (2,):
            raise ValueError(
                f"{argument} has shape {positions.shape}; give a boolean mask of shape "
                f"{self.shape}, positions, or (row, column) pairs"
            )
        canonical = []
        for given, size, order in zip(positions.T, self.shape, self._order, strict=True):
            places = np.argsort(np.arange(size)[order])
            canonical.append(places[checked_positions(given, size, argument)])
        return np.ravel_multi_index(canonical, self.shape)

    def exclusion(self, steps: int) -> Exclusion:
        return Exclusion(steps, self.shape[1])

    def most_within(self, steps: int) -> int:
        return math.prod(min(2 * steps + 1, side) for side in self.shape)

    def count_within(self, units: np.ndarray, centres: np.ndarray, steps: int) -> np.ndarray:
        height, width = self.shape
        row, column = np.divmod(centres, width)
        west, east = np.maximum(column - steps, 0), np.minimum(column + steps + 1, width)
        counts = np.zeros(len(centres), np.int64)
        for down in range(-min(steps, height), min(steps, height) + 1):
            start = (row + down) * width
            counts += np.searchsorted(units, start + east) - np.searchsorted(units, start + west)
        return counts

    def deepest_ring(self, embedding: Embedding) -> int:
        (height, width), directions = self.shape, set(embedding.directions)
        if directions <= {"N", "S"}:
            return min(height - 1, MAX_RING)
        if directions <= {"E", "W"}:
            return min(width - 1, MAX_RING)
        return min(max(height, width) - 1, MAX_RING)

    def digest(self) -> bytes:
        return repr(self.shape).encode()
