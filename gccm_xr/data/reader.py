"""The input of an analysis as lazy blocks, and the tasks that read units from them."""

import itertools
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.delayed import Delayed

from gccm_xr.data import survey
from gccm_xr.data.embedding import Embedding
from gccm_xr.data.space import Space, Tile, Transform
from gccm_xr.data.survey import UnitCounts
from gccm_xr.data.trend import Trend
from gccm_xr.kernels.permutation import Permutation
from gccm_xr.tasks import constant, reduce, task

_OWN_VALUE = Embedding(E=1)
Recipe = tuple[Embedding, Sequence[Transform]]  # of some `Columns`, with a transform a block


@dataclass(frozen=True)
class Layer:
    """One map: a variable or a mask, at one position along its other dimensions."""

    name: Hashable
    at: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class UnitSet:
    """The units where all of `layers` have a value, within `mask` if there is one."""

    layers: tuple[Layer, ...]
    mask: Layer | None
    counts: UnitCounts

    @property
    def n(self) -> int:
        return self.counts.n

    @property
    def digest(self) -> bytes:
        return self.counts.digest


@dataclass(frozen=True, eq=False)
class Columns:
    """What to read at a unit: the state of one layer, and the values of some."""

    embedded: Layer
    embedding: Embedding
    targets: tuple[Layer, ...]
    transforms: Mapping[Layer, Transform]

    @property
    def unit_bytes(self) -> int:
        """The size of `Units`, for each."""
        return 8 * (len(self.embedding.lag_orders) + len(self.targets) + 2)

    @classmethod
    def raw(cls, layer: Layer) -> "Columns":
        """A layer's own values, as states of one component."""
        return cls(layer, _OWN_VALUE, (), {layer: Trend()})


class Units(NamedTuple):
    ranks: np.ndarray  # in their UnitSet
    ids: np.ndarray  # in the map
    states: np.ndarray  # (unit, lag)
    values: np.ndarray  # (unit, target)

    def take(self, which: Any) -> "Units":
        return Units(*(array[which] for array in self))


def read_units(
    tile: Tile,
    blocks: list[np.ndarray],
    recipe: Recipe,
    cells: np.ndarray,
    first: int,
    ranks: np.ndarray | None,
) -> Units:
    """Read those of the ascending `ranks`, or all, that fall among `cells`, ranked from `first`."""
    embedding, transforms = recipe
    if ranks is None:
        ranks = np.arange(first, first + len(cells))
    else:
        ranks = ranks[slice(*np.searchsorted(ranks, [first, first + len(cells)]))].copy()
        cells = cells[ranks - first]
    values = np.empty((len(cells), len(blocks) - 1))
    for column, (block, transform) in enumerate(zip(blocks[1:], transforms[1:], strict=True)):
        values[:, column] = tile.states(block, cells, _OWN_VALUE, transform)[:, 0]
    states = tile.states(blocks[0], cells, embedding, transforms[0])
    return Units(ranks, tile.units(cells), states, values)


def _all_states(
    tile: Tile, block: np.ndarray, transform: Transform, *, embedding: Embedding
) -> np.ndarray:
    return tile.states(block, np.arange(tile.size), embedding, transform)


def _sample_ranks(n: int, size: int, seed: int, stream: int) -> np.ndarray:
    return np.sort(Permutation(n, seed, stream).drawn(size, 0, n)[0])


def _join(parts: list[Units]) -> Units:
    order = np.argsort(np.concatenate([part.ids for part in parts]), kind="stable")
    return Units(*(np.concatenate(field).take(order, axis=0) for field in zip(*parts, strict=True)))


def _mask_from_block(tile: Tile, block: np.ndarray, *, name: Any) -> np.ndarray:
    values = tile.values(block).ravel()
    stray = values[(values != 0) & (values != 1) & (values == values)]
    if stray.size:
        raise ValueError(
            f"{name[-1]} must be a boolean mask, but holds {stray[0]:g}; "
            "make one with a comparison or .notnull()"
        )
    return values == 1


def _mask_from_units(tile: Tile, units: np.ndarray) -> np.ndarray:
    mask = np.zeros(tile.size, bool)
    mask[tile.cells(units)] = True
    return mask


class Reader:
    """Makes the tasks that read layers, tile by tile, and makes none twice.

    A source is an arranged variable or, for a mask, an array of units.
    """

    def __init__(self, space: Space, sources: Mapping[Hashable, Any], halo: int = 0) -> None:
        self.space, self.sources, self.halo = space, sources, halo
        self._chunks: dict[Hashable, np.ndarray] = {}
        self._blocks: dict[Layer, list[Delayed]] = {}
        self._masks: dict[Layer | None, Sequence[Delayed | None]] = {
            None: [None] * len(space.tiles)
        }
        self._cells: dict[Hashable, list[Delayed]] = {}
        self._gathered: dict[Hashable, Delayed] = {}
        self._ranks = cache(partial(task, _sample_ranks))

    def with_halo(self, halo: int) -> "Reader":
        """A reader whose blocks reach at least so far into the next tiles."""
        return self if halo <= self.halo else Reader(self.space, self.sources, halo)

    def with_derived(self, maps: Mapping[Hashable, da.Array]) -> "Reader":
        """Add arranged maps. Optimising each one's graph would repeat the work that they share."""
        reader = Reader(self.space, {**self.sources, **maps}, self.halo)
        reader._chunks = {
            name: lazy.to_delayed(optimize_graph=False) for name, lazy in maps.items()
        }
        return reader

    def _blocks_of(self, layer: Layer) -> list[Delayed]:
        # Slices share one graph, so that a chunk that spans them is read once.
        if layer.name not in self._chunks:
            self._chunks[layer.name] = self.sources[layer.name].to_delayed()
        if layer not in self._blocks:
            self._blocks[layer] = self.space.blocks(self._chunks[layer.name][layer.at], self.halo)
        return self._blocks[layer]

    def blocks(self, layers: Sequence[Layer]) -> list[list[Delayed]]:
        """By tile, a block of each layer."""
        return [list(row) for row in zip(*map(self._blocks_of, layers), strict=True)]

    def _mask(self, layer: Layer | None) -> Sequence[Delayed | None]:
        if layer is not None and layer not in self._masks:
            source, tiles = self.sources[layer.name], self.space.tiles
            if isinstance(source, np.ndarray):
                units = constant(source)
                self._masks[layer] = [task(_mask_from_units, tile, units) for tile in tiles]
            else:
                blocks = zip(tiles, self._blocks_of(layer), strict=True)
                self._masks[layer] = [task(_mask_from_block, *b, name=layer.name) for b in blocks]
        return self._masks[layer]

    def embed(self, layer: Layer, embedding: Embedding, transform: Transform | Delayed) -> da.Array:
        """The states of every cell, in canonical order."""
        blocks = zip(self.space.tiles, self._blocks_of(layer), strict=True)
        parts = [task(_all_states, *pair, transform, embedding=embedding) for pair in blocks]
        return self.space.join(parts, len(embedding.lag_orders))

    def whole(self, layer: Layer) -> Delayed:
        """A layer's value at every cell, in one array."""
        values = self.embed(layer, _OWN_VALUE, Trend()).rechunk(-1)
        return values.to_delayed(optimize_graph=False).item()

    def profile(self, layer: Layer) -> Delayed:
        blocks = zip(self.space.tiles, self.blocks([layer]), strict=True)
        return reduce(survey.merge_profiles, [task(survey.profile, t, *b) for t, b in blocks])

    def overlap(self, layers: Sequence[Layer], masks: Sequence[Layer | None]) -> Delayed:
        rows = zip(self.space.tiles, self.blocks(layers), *map(self._mask, masks), strict=True)
        parts = [task(survey.overlap, tile, blocks, masks) for tile, blocks, *masks in rows]
        return reduce(survey.merge_overlaps, parts)

    def inputs(self, units: UnitSet, columns: Columns) -> list[tuple]:
        """For each tile with units in the set, the arguments of `read_units` but `ranks`."""
        tiles, counts = self.space.tiles, units.counts.by_tile
        key = frozenset(units.layers), units.mask
        if key not in self._cells:
            rows = zip(tiles, self.blocks(units.layers), self._mask(units.mask), strict=True)
            self._cells[key] = [task(survey.valid_cells, *row) for row in rows]
        layers = (columns.embedded, *columns.targets)
        recipe = constant((columns.embedding, [columns.transforms[layer] for layer in layers]))
        inputs = zip(
            tiles, self.blocks(layers), [recipe] * len(tiles), self._cells[key], strict=True
        )
        firsts = (np.cumsum(counts) - counts).tolist()
        arguments = ((*lazy, first) for lazy, first in zip(inputs, firsts, strict=True))
        return list(itertools.compress(arguments, counts))

    def gather(self, units: UnitSet, columns: Columns, ranks: Delayed | None = None) -> Delayed:
        """The `Units` of a set with the given ascending ranks, or all, in unit order."""
        key = units.digest, columns, None if ranks is None else ranks.key
        if key not in self._gathered:
            inputs = self.inputs(units, columns)
            parts = [task(read_units, *arguments, ranks) for arguments in inputs]
            self._gathered[key] = parts[0] if len(parts) == 1 else task(_join, parts)
        return self._gathered[key]

    def sample(
        self, units: UnitSet, columns: Columns, most: int, seed: int, stream: int
    ) -> Delayed:
        """The `Units` of a set, or a seeded sample of `most` where it has more."""
        n = units.n
        ranks = self._ranks(n, most, seed, stream) if most < n else None
        return self.gather(units, columns, ranks)
