"""The first pass over the data: everything that validation, detrending and sampling need."""

import hashlib
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from gccm_xr.data.cross_products import CrossProducts
from gccm_xr.data.extremes import Extremes, extremes_of_sorted, merge_extremes
from gccm_xr.data.space import Tile

_COMMON_VALUES = 64


def _chain(digests: Sequence[bytes]) -> bytes:
    return hashlib.sha256(b"".join(digests)).digest()


@dataclass(frozen=True)
class Profile:
    """One variable's finite values."""

    sums: CrossProducts  # of the value and the coordinates
    extremes: Extremes
    medians: np.ndarray  # by tile
    common: Counter[float]  # counts of each tile's most frequent values
    digest: bytes

    @property
    def tied_share(self) -> float:
        return max(self.common.values(), default=0) / max(self.sums.n, 1)

    @property
    def centre(self) -> float:
        """A central value of the data; subtracting it keeps whole numbers whole."""
        return float(np.sort(self.medians)[len(self.medians) // 2])

    @property
    def scale(self) -> float:
        """A power of two that brings the range to about 1, and so rounds nothing."""
        return math.ldexp(1.0, -math.frexp(np.ptp(self.extremes.values))[1])


def profile(tile: Tile, block: np.ndarray) -> Profile:
    values = tile.values(block).ravel()
    cells = valid_cells(tile, [block], None)
    finite = values[cells]
    ordered = np.sort(finite)
    # Any value that fills a 64th of the tile turns up among these evenly spaced ones.
    probes = np.unique(ordered[:: len(ordered) // _COMMON_VALUES or 1])
    counts = np.searchsorted(ordered, probes, "right") - np.searchsorted(ordered, probes)
    return Profile(
        CrossProducts.of([finite, *tile.covariates(cells)[:2]]),
        extremes_of_sorted(ordered),
        ordered[len(ordered) // 2 :][:1].astype(float),
        Counter(dict(zip(probes[counts > 1].tolist(), counts[counts > 1].tolist(), strict=True))),
        hashlib.sha256(values.data).digest(),
    )


def merge_profiles(parts: list[Profile]) -> Profile:
    common = reduce(add, (part.common for part in parts))
    return Profile(
        reduce(add, (part.sums for part in parts)),
        merge_extremes([part.extremes for part in parts]),
        np.concatenate([part.medians for part in parts]),
        Counter(dict(common.most_common(4 * _COMMON_VALUES))),
        _chain([part.digest for part in parts]),
    )


def valid_cells(tile: Tile, blocks: Sequence[np.ndarray], mask: np.ndarray | None) -> np.ndarray:
    """The cells where every block has a value, and the mask, if any, is true."""
    if mask is not None and not mask.any():  # as for most tiles of a zone
        return np.empty(0, np.int32)
    valid = reduce(np.logical_and, (np.isfinite(tile.values(block)) for block in blocks)).ravel()
    return np.flatnonzero(valid if mask is None else valid & mask).astype(np.int32)


@dataclass(frozen=True)
class UnitCounts:
    """A set of units. Their ranks count through the tiles in turn."""

    by_tile: np.ndarray
    digest: bytes

    @property
    def n(self) -> int:
        return int(self.by_tile.sum())


@dataclass(frozen=True)
class Overlap:
    """The units that some variables share."""

    sums: CrossProducts  # of their values there
    subsets: tuple[UnitCounts, ...]  # one for each mask asked about


def overlap(tile: Tile, blocks: list[np.ndarray], masks: list[np.ndarray | None]) -> Overlap:
    """The first mask holds the others."""

    def counted(cells: np.ndarray) -> UnitCounts:
        member = np.zeros(cells.max(initial=0) + 1, bool)
        member[cells] = True
        return UnitCounts(np.array([len(cells)]), hashlib.sha256(np.packbits(member).data).digest())

    shared = valid_cells(tile, blocks, masks[0])
    whole = counted(shared)
    return Overlap(
        CrossProducts.of([tile.values(block).ravel()[shared] for block in blocks]),
        tuple(whole if mask is None else counted(shared[mask[shared]]) for mask in masks),
    )


def merge_overlaps(parts: list[Overlap]) -> Overlap:
    subsets = [
        UnitCounts(np.concatenate([c.by_tile for c in same]), _chain([c.digest for c in same]))
        for same in zip(*(part.subsets for part in parts), strict=True)
    ]
    return Overlap(reduce(add, (part.sums for part in parts)), tuple(subsets))
