"""Least squares on details, with errors from leaving out one block of the map at a time."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from gccm_xr.inference.verdict import step_up

# A block should hold more units than one detail spans, or else the blocks are not independent.
_A_SIDE, _UNITS_A_BLOCK = (3, 4), 25
_NO_DETAIL = 1e-11  # a mean square, in variances of the map, that rounding to 32 bits stays below
_NOTHING_LEFT = 1e-7  # a share of the details; the ridge alone leaves a hundredth of it


class Blocks:
    """Blocks of about equal count, drawn through some places so that any unit can be put in one."""

    def __init__(self, xy: np.ndarray) -> None:
        self.side = int(np.clip((xy.shape[1] / _UNITS_A_BLOCK) ** 0.5, *_A_SIDE))
        shares = np.linspace(0, 1, self.side + 1)[1:-1]
        self._x_cuts = np.quantile(xy[0], shares)
        strip = self._x_cuts.searchsorted(xy[0])
        strips = (xy[1, strip == i] if i in strip else xy[1] for i in range(self.side))
        self._y_cuts = np.array([np.quantile(y, shares) for y in strips])

    def products(self, xy: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """(block, term, term), from (term, unit)."""
        strip = self._x_cuts.searchsorted(xy[0])
        block = strip * self.side + (xy[1, :, None] > self._y_cuts[strip]).sum(axis=1)
        products = np.zeros((self.side**2, len(columns), len(columns)))
        for number in np.unique(block):
            inside = columns[:, block == number]
            products[number] = inside @ inside.T
        return products


class Estimate(NamedTuple):
    value: np.ndarray
    shifts: np.ndarray  # (block, ...): how leaving each out changes it, scaled to a standard error
    freedom: float

    def interval(self) -> np.ndarray:
        """The value and its 95% limits, along a first axis."""
        reach = stdtrit(self.freedom, 0.975) * np.sqrt(np.sum(self.shifts**2, axis=0))
        return np.array([self.value, self.value - reach, self.value + reach])

    def times(self, matrix: np.ndarray) -> Estimate:
        return Estimate(self.value @ matrix, self.shifts @ matrix, self.freedom)


class Regressions:
    """From `Blocks.products` over n units, whose terms have a size of about 1."""

    def __init__(self, products: np.ndarray, n: int) -> None:
        self._by_block, self._total, self._n = products, products.sum(axis=0), n
        # A little ridge allows for terms that repeat each other, or that have no details.
        self._ridge = np.diag(1e-9 * self._total.diagonal() + 1e-14 * n)

    def _fit(self, products: np.ndarray, target: int, terms: Sequence[int]) -> np.ndarray:
        among = np.ix_(terms, terms)
        return np.linalg.solve(products[among] + self._ridge[among], products[terms, target])

    def beyond(self, target: int, controls: Sequence[int]) -> np.ndarray:
        """By term, the weights that give what the controls leave of the target."""
        weights = np.zeros(len(self._total))
        weights[target], weights[controls] = 1, -self._fit(self._total, target, controls)
        return weights

    def freedom(self, cause: int, controls: Sequence[int]) -> float:
        """Satterthwaite's degrees, which are few if few blocks hold the details; NaN if none do."""
        left = self.beyond(cause, controls)
        energy = self._by_block @ left @ left
        if energy.sum() <= max(_NO_DETAIL * self._n, _NOTHING_LEFT * self._total[cause, cause]):
            return np.nan
        return max(energy.sum() ** 2 / (energy @ energy) - 1, 1)

    def estimate(
        self, target: int, terms: Sequence[int], controls: Sequence[int], freedom: float
    ) -> Estimate:
        """The weights of `terms`."""
        both, filled = [*terms, *controls], self._by_block.any(axis=(1, 2))
        value = self._fit(self._total, target, both)
        others = np.array([self._fit(self._total - own, target, both) for own in self._by_block])
        shifts = (others - value) * np.sqrt(1 - 1 / max(int(filled.sum()), 2))
        return Estimate(value[: len(terms)], shifts[:, : len(terms)], freedom)


def p_of_difference(
    slopes: Sequence[Estimate], counts: Sequence[int], zones: Sequence[Hashable]
) -> float:
    """Simes's p that no slope departs from the mean of all, weighted by their `counts` of units.

    Slices of one zone share their blocks, which allows for whatever else they share.
    """
    if len(slopes) < 2:
        return np.nan
    weights, values = np.divide(counts, sum(counts)), np.array([s.value for s in slopes])
    in_mean, freedom = dict.fromkeys(zones, np.zeros(1)), dict.fromkeys(zones, np.inf)
    for slope, weight, zone in zip(slopes, weights, zones, strict=True):
        in_mean[zone] = in_mean[zone] + weight * slope.shifts
        freedom[zone] = min(freedom[zone], slope.freedom)
    variances = np.array([shifts @ shifts for shifts in in_mean.values()])
    degrees, position = np.array([*freedom.values()]), {z: i for i, z in enumerate(in_mean)}
    p = []
    for slope, zone in zip(slopes, zones, strict=True):
        parts = variances.copy()
        parts[position[zone]] = np.sum((slope.shifts - in_mean[zone]) ** 2)
        # Slopes that agree to rounding, as those of copies do, do not differ.
        parts += (1e-9 * np.abs(values).max()) ** 2 + 1e-140
        welch = 1 / np.sum((parts / parts.sum()) ** 2 / degrees)
        p.append(2 * stdtr(welch, -abs(slope.value - weights @ values) / parts.sum() ** 0.5))
    return float(step_up(np.array(p), np.ones(len(p))).min())
