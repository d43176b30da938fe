"""Pattern causality: whether one map's rises and falls from ring to ring foretell another's."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import erf

from gccm_xr.data.maps import Case, Maps
from gccm_xr.data.reader import Units
from gccm_xr.data.trend import Trend
from gccm_xr.search.estimator import Estimator
from gccm_xr.search.neighbours import Neighbours

KINDS = "positive", "negative", "dark"
MOST_RINGS = 16  # so that a pair of patterns has a number below 2 ** 53
_ROUNDING = 1e-12  # of a map's range


class Origin(NamedTuple):
    """What takes states back to a map's own units, less any plane."""

    scale: float
    level: float

    @classmethod
    def of(cls, trend: Trend) -> Origin:
        return cls(trend.scale, 0 if trend.sloped else trend.level)


@dataclass(frozen=True)
class Patterns(Estimator):
    """A signature is a state's steps from ring to ring, and a pattern is their signs."""

    E: int
    origins: tuple[Origin, Origin]  # of the cause, and of the effect
    relative: bool = False
    weighted: bool = False
    by_library: bool = False  # whether sampled libraries need sums, of which there are 9 ** (E - 1)

    stacks = False
    target_states = True

    @classmethod
    def between(cls, maps: Maps, case: Case, link: Sequence[Hashable], k: int, E: int) -> Patterns:
        if not 2 <= E <= MOST_RINGS:
            raise ValueError(f"patterns need an E from 2 to {MOST_RINGS}, not {E}")
        cause, effect = (Origin.of(maps.trend(case.layers[name])) for name in link)
        return cls(k, E, (cause, effect))

    @property
    def patterns(self) -> int:
        return 3 ** (self.E - 1)

    def cost(self, lags: int, targets: int) -> float:
        return 20 * lags

    def _signatures(self, states: np.ndarray, origin: Origin) -> np.ndarray:
        steps = np.diff(states)
        steps[np.abs(steps) < _ROUNDING] = 0
        if not self.relative:
            return steps / origin.scale
        sizes = np.abs(states[:, :-1] + origin.level * origin.scale)
        return steps / np.where(sizes < _ROUNDING, np.inf, sizes)

    def values(self, units: Units) -> np.ndarray:
        """The signatures of the cause, and then those of the effect."""
        both = zip((units.states, units.values), self.origins, strict=True)
        return np.hstack([self._signatures(*each) for each in both])

    def estimate(self, neighbours: Neighbours) -> np.ndarray:
        """The cause's pattern, the effect's as predicted and as it is, and a match's strength."""
        indices, distances = neighbours.indices_and_distances()
        total = np.nansum(distances, axis=1, keepdims=True)
        weights = np.nan_to_num(np.exp(-distances / np.where(total, total, 1)))
        steps = neighbours.values[:, self.E - 1 :].T
        predicted = np.array([_mean_step(each[indices], weights) for each in steps])
        cause, effect = np.split(neighbours.observed[:, None], 2)

        digits = 3 ** np.arange(self.E - 1)
        own, foretold, true = (
            np.tensordot(digits, np.sign(v) + 1, 1) for v in (cause, predicted, effect)
        )
        strength = np.ones(foretold.shape)
        if self.weighted:
            strength *= erf(
                np.linalg.norm(predicted, axis=0) / (np.linalg.norm(cause, axis=0) + 1e-6)
            )
        # Where the cause is flat it has no pattern, and foretells nothing.
        known = np.isfinite(own + foretold + true) & cause.any(axis=0)
        return np.stack(
            [np.where(known, v, np.nan) for v in (own, foretold, true, strength)], axis=1
        )

    def _cells(self, estimates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of one library's units that have them: each one's pair of patterns, and its strength."""
        own, foretold, true, strength = estimates[:, np.isfinite(estimates[0])]
        return (own * self.patterns + foretold).astype(int), strength * (foretold == true)

    def sums(self, estimates: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """The strength in each cell, and then the count."""
        sums = np.zeros((len(estimates), 2, self.patterns**2 * self.by_library))
        for row, (cells, strength) in zip(sums, map(self._cells, estimates), strict=True):
            if self.by_library:
                row[:] = [np.bincount(cells, each, row.shape[1]) for each in (strength, None)]
        return sums.reshape(len(estimates), 1, -1)

    def score(self, sums: np.ndarray) -> np.ndarray:
        return self._by_kind(np.arange(self.patterns**2), *np.split(sums, 2, axis=-1))

    def score_of(self, estimates: np.ndarray) -> np.ndarray:
        cells, strength = self._cells(estimates)
        occupied, cell = np.unique(cells, return_inverse=True)
        return self._by_kind(occupied, np.bincount(cell, strength), np.bincount(cell))

    def chance_level(self, estimates: np.ndarray, blocks: Sequence[np.ndarray]) -> np.ndarray:
        """A pattern is matched about as often as the effect has it in the same block."""
        expected = estimates.copy()
        for block in blocks:
            known = block[np.isfinite(estimates[0, block])]
            foretold, true = estimates[1, known], np.sort(estimates[2, known])
            matches = true.searchsorted(foretold, "right") - true.searchsorted(foretold)
            expected[2, known] = foretold
            expected[3, known] *= matches / len(known)
        return self.score_of(expected)

    def kinds(self, own: np.ndarray, foretold: np.ndarray) -> np.ndarray:
        """Positions in `KINDS`: the same pattern, its opposite, or any other."""
        return np.select([own == foretold, own == self.patterns - 1 - foretold], [0, 1], 2)

    def _by_kind(self, cells: np.ndarray, totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """On a last axis, the plain mean over each kind's occupied cells of their mean strength."""
        of_kind = self.kinds(*np.divmod(cells, self.patterns))[:, None] == np.arange(len(KINDS))
        occupied = 1.0 * (counts > 0) @ of_kind
        means = (totals / counts.clip(1)) @ of_kind / occupied.clip(1)
        return np.where(occupied.any(axis=-1, keepdims=True), means, np.nan)

    def skill(self, estimates: np.ndarray) -> float:
        """Cohen's kappa of the predicted and true patterns, which is 0 by chance at any E."""
        both = estimates[1:3, np.isfinite(estimates[0])]
        if not both.size:
            return np.nan
        patterns, (foretold, true) = np.unique(both, return_inverse=True)
        chance = np.dot(
            *(np.bincount(v, minlength=len(patterns)) / len(v) for v in (foretold, true))
        )
        return (np.mean(foretold == true) - chance) / (1 - chance) if chance < 1 else np.nan


def _mean_step(steps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of (library, k, unit), over the neighbours that have the step; 0 if it is 0 for most."""
    present = np.isfinite(steps) & (weights > 0)
    total = (weights * present).sum(axis=1)
    mean = (weights * np.where(present, steps, 0)).sum(axis=1) / np.where(total, total, np.nan)
    return np.where(2 * (present & (steps == 0)).sum(axis=1) > present.sum(axis=1), 0, mean)
