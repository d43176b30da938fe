"""The input of an analysis as lazy blocks, and the tasks that read units from them."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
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
Recipe = Sequence[tuple[Embedding, Transform]]  # of some `Columns`, for each block


@dataclass(frozen=True)
class Layer:
    """One map: a variable or a mask, at one position along its other dimensions."""

    name: Hashable
    at: tuple[int, ...] = ()


@dataclass(frozen=True)
class Zone:
    """The units where `codes` has this value, within a mask if there is one."""

    codes: Layer
    code: float
    within: Layer | None = None


Mask = Layer | Zone | None


@dataclass(frozen=True, eq=False)
class UnitSet:
    """The units where all of `layers` have a value, within `mask` if there is one."""

    layers: tuple[Layer, ...]
    mask: Mask
    counts: UnitCounts

    @property
    def n(self) -> int:
        return self.counts.n

    @property
    def digest(self) -> bytes:
        return self.counts.digest

    @property
    def zone(self) -> Zone | None:
        return self.mask if isinstance(self.mask, Zone) else None


@dataclass(frozen=True, eq=False)
class Columns:
    """What to read at a unit: the state of one layer, and the values or states of some."""

    embedded: Layer
    embedding: Embedding
    targets: tuple[Layer, ...]
    transforms: Mapping[Layer, Transform]
    of_targets: Embedding = _OWN_VALUE

    @property
    def unit_bytes(self) -> int:
        """The size of `Units`, for each."""
        return 8 * (len(self.embedding.lag_orders) + len(self.targets) * self.of_targets.E + 2)

    @classmethod
    def raw(cls, layer: Layer, *others: Layer) -> Columns:
        """A layer's own values, as states of one component, and those of any others."""
        return cls(layer, _OWN_VALUE, others, dict.fromkeys((layer, *others), Trend()))


class Units(NamedTuple):
    ranks: np.ndarray  # in their UnitSet
    ids: np.ndarray  # in the map
    states: np.ndarray  # (unit, lag)
    values: np.ndarray  # (unit, target)

    def take(self, which: Any) -> Units:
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
    if ranks is None:
        ranks = np.arange(first, first + len(cells))
    else:
        ranks = ranks[slice(*np.searchsorted(ranks, [first, first + len(cells)]))].copy()
        cells = cells[ranks - first]
    states, *values = (
        tile.states(block, cells, *how) for block, how in zip(blocks, recipe, strict=True)
    )
    return Units(ranks, tile.units(cells), states, np.hstack([states[:, :0], *values]))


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


def _mask_of_zone(tile: Tile, block: np.ndarray, within: Any, *, code: float) -> np.ndarray:
    inside = (tile.values(block) == code).ravel()
    return inside if within is None else inside & within


def _mask_from_units(tile: Tile, units: np.ndarray) -> np.ndarray:
    mask = np.zeros(tile.size, bool)
    mask[tile.cells(units)] = True
    return mask


class Reader:
    """Makes the tasks that read layers, tile by tile, and makes none twice.

    A source is an arranged variable, the array of its Delayed chunks, or a mask's array of units.
    """

    def __init__(self, space: Space, sources: Mapping[Hashable, Any], halo: int = 0) -> None:
        self.space, self.sources, self.halo = space, sources, halo
        self._chunks, self._blocks = cache(self._chunks_of), cache(self._blocks_of)
        self._mask, self._cells = cache(self._mask_of), cache(self._cells_of)
        self._ranks = cache(partial(task, _sample_ranks))
        self._gathered: dict[Hashable, Delayed] = {}

    def with_halo(self, halo: int) -> Reader:
        """A reader whose blocks reach at least so far into the next tiles."""
        return self if halo <= self.halo else Reader(self.space, self.sources, halo)

    def _chunks_of(self, name: Hashable) -> np.ndarray:
        """Slices share one graph, so that a chunk that spans them is read once."""
        source = self.sources[name]
        return source if isinstance(source, np.ndarray) else source.to_delayed()

    def _blocks_of(self, layer: Layer) -> list[Delayed]:
        return self.space.blocks(self._chunks(layer.name)[layer.at], self.halo)

    def by_tile(self, layers: Iterable[Layer]) -> list[list[Delayed]]:
        return [list(blocks) for blocks in zip(*map(self._blocks, layers), strict=True)]

    def _mask_of(self, layer: Mask) -> Sequence[Delayed | None]:
        tiles = self.space.tiles
        if layer is None:
            return [None] * len(tiles)
        if isinstance(layer, Zone):
            rows = zip(tiles, self._blocks(layer.codes), self._mask(layer.within), strict=True)
            return [task(_mask_of_zone, *row, code=layer.code) for row in rows]
        if isinstance(source := self.sources[layer.name], np.ndarray):
            units = constant(source)
            return [task(_mask_from_units, tile, units) for tile in tiles]
        blocks = zip(tiles, self._blocks(layer), strict=True)
        return [task(_mask_from_block, *pair, name=layer.name) for pair in blocks]

    def _cells_of(self, layers: frozenset[Layer], mask: Mask) -> list[Delayed]:
        rows = zip(self.space.tiles, self.by_tile(layers), self._mask(mask), strict=True)
        return [task(survey.valid_cells, *row) for row in rows]

    def embed(self, layer: Layer, embedding: Embedding, transform: Transform | Delayed) -> da.Array:
        """The states of every cell, in canonical order."""
        blocks = zip(self.space.tiles, self._blocks(layer), strict=True)
        parts = [task(_all_states, *pair, transform, embedding=embedding) for pair in blocks]
        return self.space.join(parts, len(embedding.lag_orders))

    def whole(self, layer: Layer) -> Delayed:
        """A layer's value at every cell, in one array."""
        values = self.embed(layer, _OWN_VALUE, Trend()).rechunk(-1)
        return values.to_delayed(optimize_graph=False).item()

    def profile(self, layer: Layer) -> Delayed:
        blocks = zip(self.space.tiles, self._blocks(layer), strict=True)
        return reduce(survey.merge_profiles, [task(survey.profile, *pair) for pair in blocks])

    def overlap(self, layers: Sequence[Layer], masks: Sequence[Mask]) -> Delayed:
        rows = zip(self.space.tiles, self.by_tile(layers), *map(self._mask, masks), strict=True)
        parts = [task(survey.overlap, tile, blocks, masks) for tile, blocks, *masks in rows]
        return reduce(survey.merge_overlaps, parts)

    def inputs(self, units: UnitSet, columns: Columns) -> list[tuple]:
        """For each tile with units in the set, the arguments of `read_units` but `ranks`."""
        layers, counts = (columns.embedded, *columns.targets), units.counts.by_tile
        embeddings = [columns.embedding] + [columns.of_targets] * len(columns.targets)
        recipe = constant(
            [
                (how, columns.transforms[layer])
                for how, layer in zip(embeddings, layers, strict=True)
            ]
        )
        blocks, cells = self.by_tile(layers), self._cells(frozenset(units.layers), units.mask)
        firsts = (np.cumsum(counts) - counts).tolist()
        tiles = enumerate(self.space.tiles)
        return [(tile, blocks[i], recipe, cells[i], firsts[i]) for i, tile in tiles if counts[i]]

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
        ranks = self._ranks(units.n, most, seed, stream) if most < units.n else None
        return self.gather(units, columns, ranks)
