"""All of a network's maps at one sample of units, on which any pair can be given any controls."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from gccm_xr.data.reader import Columns, Layer, Reader, Units, UnitSet, read_units
from gccm_xr.data.space import Tile
from gccm_xr.inference import controls
from gccm_xr.inference.terms import Control
from gccm_xr.search.libraries import TEST_STREAM
from gccm_xr.tasks import constant, task

SAMPLE = 10_000  # half the link test's, since a network runs so many


class Sampled(NamedTuple):
    ids: np.ndarray  # ascending
    maps: Sequence[Control]  # with NaN where one is missing

    def shared(self, variables: Sequence[int]) -> np.ndarray:
        """Positions of the units where all of these have a value, or of as many as are tested."""
        known = [np.isfinite(self.maps[variable].values) for variable in variables]
        units = np.flatnonzero(np.logical_and.reduce(known))
        count = min(len(units), SAMPLE)
        return units[np.arange(count) * len(units) // max(count, 1)]


class Own(NamedTuple):
    """One map's own sample."""

    ids: np.ndarray
    quantiles: np.ndarray


def own_sample(reader: Reader, units: UnitSet, seed: int) -> Delayed:
    return task(_own, reader.sample(units, Columns.raw(*units.layers), SAMPLE, seed, TEST_STREAM))


def _own(units: Units) -> Own:
    return Own(units.ids, controls.quantiles(units))


def sampled(reader: Reader, layers: Sequence[Layer], owns: Sequence[Own]) -> Delayed:
    """At the units of every map's own sample, so that a map with many gaps keeps enough."""
    ids, maps = constant(np.unique(np.concatenate([own.ids for own in owns]))), []
    for layer, own in zip(layers, owns, strict=True):
        rows = zip(reader.space.tiles, reader.by_tile([layer]), strict=True)
        parts = [task(_read, *row, ids, quantiles=own.quantiles) for row in rows]
        maps.append(task(_joined, parts))
    return task(Sampled, ids, maps)


def _read(
    tile: Tile, blocks: list[np.ndarray], ids: np.ndarray, *, quantiles: np.ndarray
) -> tuple[np.ndarray, Control]:
    cells = tile.cells(ids)
    rings = [
        read_units(tile, blocks, [(controls.RINGS, curve)], cells, 0, None)
        for curve in controls.curves(quantiles)
    ]
    return rings[0].ids, controls.control(rings[0], rings)


def _joined(parts: list[tuple[np.ndarray, Control]]) -> Control:
    order = np.argsort(np.concatenate([ids for ids, _ in parts]))
    values = np.concatenate([part.values for _, part in parts])
    rings = np.concatenate([part.rings for _, part in parts])
    return Control(values, rings, categorical=False).take(order)
