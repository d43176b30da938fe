"""What makes a unit one of the nearest, and what finding it costs."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from gccm_xr.data.reader import Units
from gccm_xr.kernels.distance import Metric
from gccm_xr.kernels.exclusion import Exclusion

_SCANNED_UNITS = 300_000


class Costs(NamedTuple):
    """Rough nanoseconds. They only decide how work is cut, and between exact searches."""

    batch: float  # whatever libraries it holds
    library: float
    member: float
    listing: float  # of a member, which each block of predicted units pays again

    def of(self, libraries: int, members: int) -> float:
        return libraries * self.library + members * (self.member + self.listing)


@dataclass(frozen=True, eq=False)
class Rule:
    k: int  # 0 stands for every candidate
    metric: Metric  # may span only the first lags of the states
    exclusion: Exclusion
    scan: bool | None = None  # whether to use a table of all distances; None picks the faster
    values: Callable[[Units], np.ndarray] = attrgetter("values")  # that neighbours pass on

    @property
    def nearest(self) -> tuple[int, Metric, Exclusion]:
        return self.k, self.metric, self.exclusion

    def states(self, units: Units) -> np.ndarray:
        return np.ascontiguousarray(units.states[:, : self.metric.lags])

    def scans(self, n: int) -> bool:
        """Whether to use a table of distances to n units. Trees prune little in many lags."""
        lags = self.metric.lags
        faster = lags > 4 and n <= min(_SCANNED_UNITS, 15 * lags**3)
        return faster if self.scan is None else self.scan

    def costs(self, n: int, n_pred: int, targets: int, per_neighbour: float) -> Costs:
        lags, exclusion = self.metric.lags, self.exclusion
        library = 10.0 * lags + (6 + per_neighbour) * self.k + 5 * targets
        walk = min(100 * exclusion.steps**2, 2 * len(exclusion.neighbours))
        if not self.scans(n):
            return Costs(n_pred * walk, n_pred * library, 0, 100)
        table, member = n * (0.6 + lags * 0.1), 0.1 + (0 if self.k else per_neighbour)
        return Costs(n_pred * (walk + table), n_pred * library, n_pred * member, 20)
