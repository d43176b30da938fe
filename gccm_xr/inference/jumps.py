"""Maps that jump at the same places: at borders, or at the same stray cells.

A few such places outweigh the rest of the map, and they spoil every detail that spans them.
"""

import numpy as np

from gccm_xr.inference.details import Details, unexplained
from gccm_xr.inference.geometry import Geometry
from gccm_xr.inference.scores import normal_scores

_SIDES = 4
_SURROUNDINGS = 6  # rounds of smoothing
_ROUGH = 0.2  # the spread of jumps in simulated rough fields; smooth ones have next to none
# In standard errors. From 3.5 to 5, false links at faint simulated borders rose by a point or two.
_COINCIDENT = 4.5
_CALM_SHARE = 0.4  # with a half, sharp simulated belts were linked in 13% of pairs, not 9%


class Jumps:
    """How far each unit's largest step to its four nearest exceeds those around it."""

    def __init__(self, geometry: Geometry, scores: np.ndarray, details: Details) -> None:
        nearest, residuals = geometry.near[:, 1 : 1 + _SIDES], details.residuals
        self.flat = (scores[nearest] == scores[:, None]).all(axis=1)
        steps = np.abs(residuals[nearest] - residuals[:, None]).max(axis=1) * ~self.flat
        both = np.column_stack([steps, geometry.gaps[:, _SIDES]])
        sizes, gaps = (both / (geometry.smoothed(both, _SURROUNDINGS) + 1e-9)).T
        self.ranks, self.signs = (
            normal_scores(sizes.round(8)),
            np.sign(details.own.round(8)) * ~self.flat,
        )
        # Among scattered points, every map takes larger steps across larger gaps.
        by_gap = np.column_stack([np.ones(len(gaps)), gaps, np.sqrt(gaps)])
        excess = unexplained(np.maximum(sizes - 1, 0), by_gap)
        self.excess = excess / max(excess.std(), _ROUGH)


def calm_units(geometry: Geometry, a: Jumps, b: Jumps) -> np.ndarray | None:
    """If the maps' jumps coincide, a mask of the calmest of the fine units.

    A link makes jumps coincide too, by about the square of the details' correlation. That is
    allowed for, and is judged by signs alone, which a few jumps cannot sway.
    """
    correlation = np.sin(np.pi / 2 * (a.signs @ b.signs) / max(np.sum(~a.flat & ~b.flat), 1))
    if np.mean(a.excess * b.excess) - correlation**2 < _COINCIDENT / len(geometry) ** 0.5:
        return None
    own = np.maximum(a.ranks, b.ranks)
    spanned = np.maximum(own, own[geometry.earlier[:, :_SIDES]].max(axis=1))
    fine = np.arange(len(own)) > len(own) // 4
    varied = fine & ~(a.flat & b.flat)
    return varied & (spanned <= np.quantile(spanned[varied] if varied.any() else 0, _CALM_SHARE))
