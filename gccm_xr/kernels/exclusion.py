"""Which units are too near a predicted unit, on the map, to be its candidates."""

from typing import NamedTuple

import numpy as np

from gccm_xr.kernels import lanes
from gccm_xr.kernels.compiler import inline, kernel
from gccm_xr.kernels.distance import NO_CANDIDATE
from gccm_xr.kernels.lanes import LANES, Vector, load, where


class Exclusion(NamedTuple):
    """Everything within `steps` of a unit: a square of cells, or a ball in a graph.

    A raster has a `width` and no edges. A graph has compressed neighbour lists.
    """

    steps: int
    width: int
    starts: np.ndarray = np.zeros(1, np.int64)
    neighbours: np.ndarray = np.zeros(0, np.int64)


def sites(units: np.ndarray, width: int) -> np.ndarray:
    """Each unit's row and column; in a graph, whose width is 1, its number and 0."""
    places = np.empty((len(units), 2), np.int32)
    np.divmod(units, width, places[:, 0], places[:, 1], casting="unsafe")
    return places


class Marks(NamedTuple):
    """An exclusion, with scratch space for walking a graph from a packet's eight units at once."""

    exclusion: Exclusion
    reached: np.ndarray  # by unit, one bit for each lane that has reached it
    fresh: np.ndarray  # by parity of the step and unit, the bits that this step added
    frontier: np.ndarray
    touched: np.ndarray  # its last element counts the units in it

    @classmethod
    def of(cls, exclusion: Exclusion) -> Marks:
        n = len(exclusion.starts) - 1
        bits = np.zeros((3, n), np.uint8)
        frontier, touched = np.empty((2, n), np.int64), np.zeros(n + 1, np.int64)
        return cls(exclusion, bits[0], bits[1:], frontier, touched)


@kernel
def mark(marks: Marks, sites: np.ndarray, packet: int) -> None:
    """Replace the marks by those of a packet. A raster needs none."""
    exclusion, reached, fresh, frontier, touched = marks
    if len(reached) == 0:
        return
    for i in range(touched[-1]):
        unit = touched[i]
        reached[unit] = fresh[0, unit] = fresh[1, unit] = 0
    seen = size = 0
    for lane in range(LANES):
        unit = sites[packet, 0, lane]
        if unit >= 0:
            reached[unit] = fresh[0, unit] = 1 << lane
            touched[seen] = frontier[0, seen] = unit
            seen = size = seen + 1
    for step in range(exclusion.steps):
        now, then = step & 1, 1 - (step & 1)
        grown = 0
        for i in range(size):
            unit = frontier[now, i]
            for edge in range(exclusion.starts[unit], exclusion.starts[unit + 1]):
                other = exclusion.neighbours[edge]
                added = fresh[now, unit] & ~reached[other]
                if added:
                    if not reached[other]:
                        touched[seen] = other
                        seen += 1
                    if not fresh[then, other]:
                        frontier[then, grown] = other
                        grown += 1
                    reached[other] |= added
                    fresh[then, other] |= added
            fresh[now, unit] = 0
        size = grown
        if size == 0:
            break
    touched[-1] = seen


@inline
def allowed(
    key: Vector, marks: Marks, sites: np.ndarray, packet: int, row: int, column: int
) -> Vector:
    """The key of the unit at a site, withdrawn from the lanes that exclude it."""
    if len(marks.reached):
        return where(lanes.from_bits(marks.reached[row]), NO_CANDIDATE, key)
    rows, columns = load(sites, 2 * packet), load(sites, 2 * packet + 1)
    steps = marks.exclusion.steps
    # The margins to the square's four sides: if any is negative, so is their union of bits.
    margins = (rows - (row - steps)) | ((row + steps) - rows)
    margins = margins | (columns - (column - steps)) | ((column + steps) - columns)
    return where(margins < 0, key, NO_CANDIDATE)
