"""Part of a map, with what lies around its units. Slopes are read off the difference.

A unit's detail is its value less what its surroundings suggest. No plane has any, even at an edge,
so a broad driver cannot leak into the details through its gradient.
"""

import itertools
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from gccm_xr.data.grid import GridTile
from gccm_xr.data.space import Tile
from gccm_xr.inference.bands import Bands
from gccm_xr.inference.geometry import weighted_sums

SCALES = 0.7, 1.4, 2.8, 5.6  # widths of smoothing, in unit spacings
HALO = 17  # cells: three times the widest
_ROUNDS = 1, 3, 12, 48  # that take a table from each scale to the next
_REACH, _SPREAD = 2, 1.6  # of a raster's details, in cells
_NEAREST, _ROWS = 24, 4096  # of a table; rows at a time


class Surroundings(Protocol):
    """Values are (term, unit), of the part's `own` units and those around them."""

    values: np.ndarray
    own: np.ndarray | slice
    xy: np.ndarray  # (2, own unit)

    def details(self, values: np.ndarray) -> np.ndarray:
        """(term, own unit)."""

    def smoothings(self, values: np.ndarray) -> Iterator[np.ndarray]:
        """(term, unit), at each of `SCALES`."""


class Window:
    """A rectangle of a raster, with a margin."""

    def __init__(self, layers: np.ndarray, valid: np.ndarray, margin: int, corner: tuple) -> None:
        self._valid, self._margin = valid, margin
        self.values = layers[:, valid]
        inside = np.zeros(valid.shape, bool)
        self._shifted(inside, 0, 0)[:] = True
        self.own: np.ndarray | slice = np.flatnonzero(inside[valid])
        self._own_cells = self._shifted(valid, 0, 0)
        self.xy = np.array(np.nonzero(self._own_cells)[::-1]) + np.array(corner)[::-1, None]

    def _shifted(self, cells: np.ndarray, down: int, across: int) -> np.ndarray:
        (height, width), margin = self._valid.shape, self._margin
        return cells[
            margin + down : height - margin + down, margin + across : width - margin + across
        ]

    def _cells(self, values: np.ndarray) -> np.ndarray:
        cells = np.zeros(self._valid.shape)
        cells[self._valid] = values
        return cells

    def details(self, values: np.ndarray) -> np.ndarray:
        """From the pairs of cells that lie opposite each other, where both are valid."""
        steps = range(-_REACH, _REACH + 1)
        offsets = [offset for offset in itertools.product(steps, steps) if offset > (0, 0)]
        shares = np.exp(-np.square(offsets).sum(axis=1) / (2 * _SPREAD**2))
        weights = [
            share * (self._shifted(self._valid, i, j) & self._shifted(self._valid, -i, -j))
            for share, (i, j) in zip(shares / (2 * shares.sum()), offsets, strict=True)
        ]
        own_weight, details = 2 * sum(weights), []
        for cells in map(self._cells, values):
            detail = own_weight * self._shifted(cells, 0, 0)
            for weight, (i, j) in zip(weights, offsets, strict=True):
                detail -= weight * (self._shifted(cells, i, j) + self._shifted(cells, -i, -j))
            details.append(detail[self._own_cells])
        return np.array(details)

    def smoothings(self, values: np.ndarray) -> Iterator[np.ndarray]:
        for scale in SCALES:
            weights, *sums = (
                ndimage.gaussian_filter(cells, scale, mode="constant", truncate=3)[self._valid]
                for cells in itertools.chain([1.0 * self._valid], map(self._cells, values))
            )
            yield np.array(sums) / weights


class Scatter:
    """All rows of a table."""

    def __init__(self, values: np.ndarray, xy: np.ndarray) -> None:
        self.values, self.xy = values, xy
        self.own: np.ndarray | slice = slice(None)
        tree, count = KDTree(xy.T), min(_NEAREST, xy.shape[1])
        found = [
            _fitted_weights(tree, xy.T[at : at + _ROWS], count) for at in range(0, tree.n, _ROWS)
        ]
        self._fits = weighted_sums(*map(np.concatenate, zip(*found, strict=True)))

    def details(self, values: np.ndarray) -> np.ndarray:
        return values - (self._fits @ values.T).T

    @cached_property
    def _bands(self) -> Bands:
        return Bands(self.xy.T)

    def smoothings(self, values: np.ndarray) -> Iterator[np.ndarray]:
        for rounds in _ROUNDS:
            values = self._bands.smoothed(values.T, rounds).T
            yield values


def _fitted_weights(tree: KDTree, xy: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and the nearest units, that give each place its value on a local quadratic.

    Units lie farther apart than cells do, so that the bends of a broad driver would show too.
    """
    gaps, near = tree.query(xy, count)
    reach = gaps[:, -1:].clip(1e-300)
    # The weights fall to 0 at the farthest, so it does not matter which of equals that is.
    weights = (1 - (gaps / reach) ** 2) ** 2
    x, y = (tree.data[near] - xy[:, None]).transpose(2, 0, 1) / reach
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y * 2**0.5, y * y], axis=1)
    weighted = terms * weights[:, None]
    products = weighted @ terms.mT + np.diag([0] + [1e-7] * 5)  # for places along a line
    return np.vecmat(np.linalg.inv(products)[:, 0], weighted), near


def validity(blocks: Sequence[np.ndarray], code: float | None) -> np.ndarray:
    """Where every layer has a value. With a `code`, the last block holds the zones."""
    valid = np.logical_and.reduce([np.isfinite(block) for block in blocks])
    return valid if code is None else valid & (blocks[-1] == code)


def parts(
    tile: Tile,
    blocks: Sequence[np.ndarray],
    code: float | None,
    side: int,
    margin: int,
    chosen: Collection[tuple[int, int]] | None = None,
) -> Iterator[Surroundings]:
    """A table whole, or a raster's windows of that side: all, or those at the `chosen` places."""
    layers = blocks if code is None else blocks[:-1]
    if not isinstance(tile, GridTile):
        rows = np.flatnonzero(validity(blocks, code))
        yield Scatter(np.array(layers, float)[:, rows], np.array(tile.covariates(rows)[:2]))
        return
    halo = (len(blocks[0]) - tile.rows) // 2
    for place, (top, bottom), (left, right) in windows(tile, side):
        if chosen is None or place in chosen:
            down, across = halo - tile.top, halo - tile.left
            cut = np.s_[
                top + down - margin : bottom + down + margin,
                left + across - margin : right + across + margin,
            ]
            valid = validity([block[cut] for block in blocks], code)
            if valid[margin:-margin, margin:-margin].any():
                yield Window(np.array([v[cut] for v in layers], float), valid, margin, (top, left))


def windows(tile: GridTile, side: int) -> Iterator[tuple[tuple[int, int], tuple, tuple]]:
    """Of each square of the whole raster that meets a tile: its place, rows and columns there."""

    def spans(start: int, stop: int) -> list[tuple[int, tuple[int, int]]]:
        places = range(start // side, (stop - 1) // side + 1)
        return [(at, (max(at * side, start), min((at + 1) * side, stop))) for at in places]

    for row, rows in spans(tile.top, tile.top + tile.rows):
        for column, columns in spans(tile.left, tile.left + tile.columns):
            yield (row, column), rows, columns
