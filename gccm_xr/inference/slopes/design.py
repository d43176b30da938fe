"""The terms of a regression of an effect on its cause and controls, settled on a sample."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.interpolate import BSpline
from scipy.special import ndtr

from gccm_xr.inference.slopes.surroundings import Surroundings
from gccm_xr.inference.terms import MOST_CLASSES, UNITS_A_TERM, Control, with_classes

FEWEST_UNITS = 40
WINDOW = 96  # cells along the side of the windows that a large raster is sampled by
MOST_UNITS = 1_200_000  # in those windows
_PLACES = 4_000
_MOST_CURVE_KNOTS, _MOST_CONTROL_KNOTS, _MOST_INTERACTING = 16, 9, 6


class Spline:
    """Cubic curves of one variable, with more knots where its values are common."""

    def __init__(self, sample: np.ndarray, most_knots: int) -> None:
        self._low, self._range = sample.min(), np.ptp(sample) or 1
        unit = ((sample - self._low) / self._range).round(14)
        levels = len(np.unique(unit))
        self._degree = int(np.clip(levels - 1, 1, 3))
        count = int(np.clip(min(len(unit) ** (1 / 3) / 1.6, levels - 4), 0, most_knots))
        inner = np.unique(np.quantile(unit, ndtr(np.linspace(-2.2, 2.2, count + 2)[1:-1])))
        ends = np.ones(self._degree + 1)
        self._knots = np.r_[0 * ends, inner[(inner > 0) & (inner < 1)], ends]
        self._mean = self._curves(sample).mean(axis=1, keepdims=True)

    def __len__(self) -> int:
        return len(self._knots) - self._degree - 2

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """(term, unit), each with a mean of 0 in the sample."""
        return self._curves(values) - self._mean

    def _curves(self, values: np.ndarray) -> np.ndarray:
        unit = ((values - self._low) / self._range).clip(0, 1)
        curves = BSpline.design_matrix(unit, self._knots, self._degree, extrapolate=True)
        return curves.toarray().T[1:]


class Design:
    """From `values`, as (layer, unit), of the cause, the effect and then any controls.

    They are a sample of `n` units, and lie at `xy`. It is small, and goes to every task.
    """

    def __init__(
        self, values: np.ndarray, xy: np.ndarray, categorical: Sequence[bool], n: int, seed: int
    ) -> None:
        self.n, self.places = n, xy[:, :: 1 + xy.shape[1] // _PLACES].copy()
        self.bounds = np.array([xy.min(axis=1), xy.max(axis=1)])
        self.means, self.spreads = values.mean(axis=1), values.std(axis=1)
        self.cause_ladder = np.quantile(values[0], np.linspace(0, 1, 201))
        self.curve = Spline(values[0], _MOST_CURVE_KNOTS)
        self.windows = None if n <= MOST_UNITS else _some_windows(xy, n, seed)

        given = zip(values[2:], categorical, strict=True)
        controls = with_classes([Control(own, np.empty(0), kind) for own, kind in given])
        self._classes = {i: c.classes[1:] for i, c in enumerate(controls, 2) if len(c.classes)}
        self._splines = {
            i: Spline(values[i], _MOST_CONTROL_KNOTS)
            for i in range(2, len(values))
            if i not in self._classes and self.spreads[i]
        }
        interacting = self._splines if len(self._splines) <= _MOST_INTERACTING else ()
        self._products = list(itertools.combinations(interacting, 2))
        self.control_terms = len(self._products) + sum(map(len, self._classes.values()))
        self.control_terms += sum(len(spline) + 2 for spline in self._splines.values())

    @property
    def problem(self) -> str:
        """Why there can be no slope, as far as the sample tells; empty if there may be."""
        if (classes := sum(map(len, self._classes.values()))) >= MOST_CLASSES:
            return f"the controls have over {classes:,} classes; the limit is {MOST_CLASSES}"
        if self.n < (needed := max(FEWEST_UNITS, UNITS_A_TERM * self.control_terms)):
            return f"map too small: {self.n} valid units, and the slope needs {needed}"
        if not np.ptp(self.bounds, axis=0).any():
            return "every unit has the same coordinates"
        return "" if self.spreads[:2].all() else "one map hardly varies"

    def _standard(self, values: np.ndarray, layer: int) -> np.ndarray:
        return (values[layer] - self.means[layer]) / self.spreads[layer]

    def pair(self, part: Surroundings) -> np.ndarray:
        """(2, unit): the cause and the effect, in standard deviations."""
        return np.array([self._standard(part.values, layer) for layer in (0, 1)])

    def controls(self, part: Surroundings) -> Iterator[np.ndarray]:
        """The terms of the controls, one at a time. A control may act from nearby too."""
        values = part.values
        for layer, classes in self._classes.items():
            yield from (values[layer] == code for code in classes)
        for layer, spline in self._splines.items():
            straight = self._standard(values, layer)
            _, nearby = itertools.islice(part.smoothings(straight[None]), 2)
            yield from (straight, *nearby, *spline(values[layer]))
        for a, b in self._products:
            yield self._standard(values, a) * self._standard(values, b)


def _some_windows(xy: np.ndarray, n: int, seed: int) -> frozenset[tuple[int, int]]:
    occupied = np.unique(xy[::-1].T.astype(int) // WINDOW, axis=0)
    count = min(len(occupied), max(MOST_UNITS // WINDOW**2, len(occupied) * MOST_UNITS // n))
    chosen = np.random.default_rng(seed).choice(occupied, count, replace=False)
    return frozenset(map(tuple, chosen.tolist()))
