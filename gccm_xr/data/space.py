"""What the rest of the package may ask of a raster or a table."""

import math
import uuid
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol

import dask.array as da
import numpy as np
import xarray as xr
from dask.delayed import Delayed

from gccm_xr.data.embedding import Embedding
from gccm_xr.kernels.exclusion import Exclusion

_CENTRES = 4_096  # a sample for a median, which bounds the work on a large map

# Maps values, and the covariates of their units, to the values that are analysed.
Transform = Callable[[np.ndarray, Sequence[np.ndarray]], np.ndarray]


class Tile(Protocol):
    """The part of a map that one task works on. Its cells are numbered in unit order.

    A block is a tile's values in floats, with NaN for missing, and a halo on a raster.
    """

    size: int

    def block(self, values: np.ndarray, halo: int) -> np.ndarray:
        """A block from values by cell. Only the tile of a whole map can make one."""

    def values(self, block: np.ndarray) -> np.ndarray:
        """A view of the block without any halo; flattened, it is in the order of cells."""

    def units(self, cells: np.ndarray) -> np.ndarray:
        """The cells' numbers in the whole map."""

    def cells(self, units: np.ndarray) -> np.ndarray:
        """The cells of those ascending units that lie in this tile."""

    def covariates(self, cells: np.ndarray) -> Sequence[np.ndarray]:
        """The two coordinates, if any; in a table, also the log of the unit's size."""

    def states(
        self, block: np.ndarray, cells: np.ndarray, embedding: Embedding, transform: Transform
    ) -> np.ndarray:
        """The states of the cells, as (cell, lag)."""


class Space(Protocol):
    """Units, numbered from 0 in a canonical order, and cut into tiles that chunks do not affect.

    `Grid` and `Graph` inherit the methods that have a body here.
    """

    dims: tuple[Hashable, ...]
    shape: tuple[int, ...]
    located: bool  # whether units have coordinates
    regular: bool  # whether units are evenly spaced
    tiles: list[Any]  # each a Tile, or a Delayed one
    _order: tuple[slice | np.ndarray, ...]  # by dimension, the indexer into canonical order
    _chunks: tuple[tuple[int, ...], ...]  # by dimension, the tiles' sizes in that order

    def whole(self) -> Tile:
        """The map as one tile, whose cells are its units."""

    def chunk(self, array: xr.DataArray) -> xr.DataArray:
        """A variable backed by Dask: as it is, or else in chunks that match the tiles."""
        chunks: dict[Hashable, Any] = dict.fromkeys(array.dims, 1)
        for dim, sizes, order in zip(self.dims, self._chunks, self._order, strict=True):
            chunks[dim] = sizes[order] if isinstance(order, slice) else sizes
        return lazy(array, chunks)

    def arrange(self, array: xr.DataArray) -> da.Array:
        """A lazy variable with `dims` last, in canonical order, one chunk a tile and slice."""
        ordered = array.variable.isel(dict(zip(self.dims, self._order, strict=True)))
        data = ordered.transpose(..., *self.dims).data
        slices = [1] * (data.ndim - len(self.dims))
        return data.rechunk((*slices, *self._chunks), method="tasks")

    def blocks(self, chunks: np.ndarray, halo: int) -> list[Delayed]:
        """A block for each tile, from the Delayed chunks of one slice of an arranged variable."""

    def join(self, parts: list[Delayed], lags: int) -> da.Array:
        """Each tile's (cell, lag) as one lazy map with a last axis for the lag."""

    def restore(self, array: Any) -> Any:
        """Undo the canonical order on the leading axes of a NumPy or Dask array."""
        for axis, order in enumerate(self._order):
            back = order if isinstance(order, slice) else np.argsort(order)
            array = array[(slice(None),) * axis + (back,)]
        return array

    def units_at(self, positions: np.ndarray, argument: str) -> np.ndarray:
        """The units at positions that a user gave."""

    def covariates(self, units: np.ndarray) -> Sequence[np.ndarray]:
        return self.whole().covariates(units)

    def exclusion(self, steps: int) -> Exclusion:
        """The units within so many steps of each, as the kernels take them."""

    def most_within(self, steps: int) -> int:
        """A bound on the number of units within `steps` of any one."""

    def count_within(self, units: np.ndarray, centres: np.ndarray, steps: int) -> np.ndarray:
        """How many of `units` lie within `steps` of each centre."""

    def deepest_ring(self, embedding: Embedding) -> int:
        """The outermost ring that the map holds. The search may stop at the embedding's reach."""

    def check(self, embedding: Embedding, name: Hashable) -> None:
        if embedding.reach > (deepest := self.deepest_ring(embedding)):
            raise ValueError(
                f"E={embedding.E} and tau={embedding.tau} need ring {embedding.reach} of {name!r}, "
                f"but the limit on this map is ring {deepest}; lower E or tau "
                f"(E up to {deepest + embedding.focal} with tau=1)"
            )

    def describe(self) -> dict[str, Any]:
        """What a result records about the map."""
        return {}

    def digest(self) -> bytes:
        """A fingerprint of everything here that can change a result."""


def kept_share(space: Space, units: np.ndarray, steps: int) -> float:
    """The share of the ascending `units` that lies more than `steps` from the median one."""
    centres = units[:: math.ceil(len(units) / _CENTRES)].copy()
    return 1 - float(np.median(space.count_within(units, centres, steps))) / len(units)


def lazy(array: xr.DataArray, chunks: dict[Hashable, Any]) -> xr.DataArray:
    if array.chunks is not None:
        return array
    # A random name spares Dask from hashing the data.
    variable = array.variable.to_base_variable().chunk(chunks, name=f"map-{uuid.uuid4().hex}")
    return array.copy(deep=False, data=variable.data)


def as_block(values: np.ndarray, margin: int = 0) -> np.ndarray:
    """A copy in floats that lose nothing, with NaN for infinities and in any margin round it."""
    exact = np.result_type(values.dtype, np.float32)
    block = np.full(np.add(values.shape, 2 * margin), np.nan, exact)
    inside = tuple(slice(margin, margin + size) for size in values.shape)
    np.copyto(block[inside], values, where=np.isfinite(values))
    return block


def checked_positions(positions: np.ndarray, size: int, argument: str) -> np.ndarray:
    outside = positions[(positions < 0) | (positions >= size)]
    if outside.size:
        raise ValueError(f"{argument} holds the position {outside[0]}; use 0 to {size - 1}")
    return positions.astype(np.int64)
