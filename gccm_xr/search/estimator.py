"""What a search asks of an estimator: a number for each unit, sums of those, and their score."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from gccm_xr.data.reader import Units
from gccm_xr.kernels.moments import correlation, moments
from gccm_xr.options import MAX_K, Options
from gccm_xr.search.neighbours import Index, Neighbours
from gccm_xr.search.units import Queries

_VALUES_AT_ONCE = 1 << 18  # few enough to stay in the cache


@dataclass(frozen=True)
class Estimator:
    """Give `estimate`, or a fused `estimate_all`. The rest suits predictions that r scores."""

    k: int

    most_k: ClassVar[int] = MAX_K
    # By default, a size's random libraries hold about this many units at most. Their mean score
    # is then surer than that of 100 small libraries.
    sampled_units: ClassVar[int] = 250_000
    stacks: ClassVar[bool] = True  # whether it takes stacked rings
    complete_states: ClassVar[bool] = False  # whether it skips units that lack a ring
    extra_rings: ClassVar[int] = 0  # that `values` needs, beyond those of the distance
    # Whether `values` gets the target's states. The columns of its estimates are then its own, and
    # its scores have a last axis of kinds.
    target_states: ClassVar[bool] = False
    in_one_task: ClassVar[bool] = False  # whether the library may not be searched tile by tile
    scan: ClassVar[bool | None] = None  # see `Rule`
    slides: ClassVar[bool] = False  # whether the sliding kernel's moments are its sums

    @classmethod
    def of(cls, options: Options, k: int, n: int) -> Self:
        """With k neighbours, in a library of n units."""
        return cls(k)

    @classmethod
    def usual_k(cls, options: Options, E: int, n: int) -> int:
        return E + (1 if options.preset == "paper" else 2)

    @classmethod
    def fewest_units(cls, E: int, k: int) -> int:
        """The number that a library must exceed."""
        return k

    def values(self, units: Units) -> np.ndarray:
        """(unit, target): what is known of each neighbour, and observed at each predicted unit."""
        return units.values

    def estimate(self, neighbours: Neighbours) -> np.ndarray:
        """(library, target, unit), NaN where there is no answer."""
        raise NotImplementedError

    def sums(self, estimates: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """(library, target, sum). Those of separate units must add up."""
        return moments(estimates, observed)

    def score(self, sums: np.ndarray) -> np.ndarray:
        return correlation(sums)

    def score_of(self, estimates: np.ndarray) -> np.ndarray:
        """With `target_states`, from one library's (column, unit)."""
        return self.score(self.sums(estimates[None], np.empty(0))[0, 0])

    def chance_level(self, estimates: np.ndarray, blocks: Sequence[np.ndarray]) -> np.ndarray:
        """What the target's own make-up, in these blocks of units, adds to `score_of`."""
        return np.zeros(1)

    def skill(self, estimates: np.ndarray) -> float:
        """The one number of those by which `tune` compares them."""
        return self.score_of(estimates).item()

    def cost(self, lags: int, targets: int) -> float:
        """Rough nanoseconds for each neighbour, beyond those of a weighted mean."""
        return 0

    @classmethod
    def estimate_all(
        cls, variants: Sequence[Self], index: Index, block: Queries
    ) -> list[np.ndarray]:
        """The estimates of variants that share a search. A fused kernel may replace this."""
        neighbours = index.neighbours(block)
        return [variant.estimate(neighbours.first(variant.k)) for variant in variants]


def estimated(
    variants: Sequence[Estimator], index: Index, queries: Queries
) -> Iterator[tuple[Queries, list[np.ndarray]]]:
    """One block of units at a time, with each variant's estimates."""
    neighbours = 1 if index.rule.scan else index.rule.k
    width = max(neighbours, len(variants) * len(queries.observed))
    for span in queries.spans(_VALUES_AT_ONCE / (index.libraries * width)):
        block = queries.block(span)
        yield block, variants[0].estimate_all(variants, index, block)
