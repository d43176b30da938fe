"""The ways in which controls may act on a pair of maps, as columns of a regression.

Whatever these miss stays in both maps, and looks like a direct link.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline
from scipy.special import ndtr

from gccm_xr.inference.details import Details, unexplained
from gccm_xr.inference.geometry import Geometry
from gccm_xr.inference.scores import natural_spline, normal_scores

MOST_CLASSES, UNITS_A_TERM = 500, 3
_KNOTS, _KNOTS_OF_FIT = 9, 7
_KINKS = np.array([-0.5, 0, 0.5])
_MOST_CODES = 120  # numbers with no more distinct values may be class codes
_UNITS_A_CLASS, _UNITS_A_PRODUCT, _MOST_PRODUCTS = 10, 20, 150


class Control(NamedTuple):
    values: np.ndarray
    rings: np.ndarray  # (unit, term): the means of some curves of it, in the rings round each unit
    categorical: bool
    classes: np.ndarray = np.empty(0)  # the values that get a term each

    def take(self, units: np.ndarray) -> Control:
        return self._replace(values=self.values[units], rings=self.rings[units])


def with_classes(controls: Sequence[Control]) -> list[Control]:
    """Numbers may be class codes too, if they have few enough distinct values."""
    levels = [np.unique(control.values) for control in controls]
    sharing = max(sum(len(some) <= _MOST_CODES for some in levels), 1)
    return [
        control._replace(classes=some)
        if control.categorical or len(some) <= _most_codes(len(control.values), sharing)
        else control
        for control, some in zip(controls, levels, strict=True)
    ]


def _most_codes(units: int, sharing: int) -> float:
    return min(_MOST_CODES, min(units / _UNITS_A_CLASS, 3 * _MOST_CODES) / sharing)


def fixed_terms(geometry: Geometry, controls: Sequence[Control]) -> np.ndarray:
    """(unit, term), of the terms that are the same for any pair."""
    quantities = [control for control in controls if not control.categorical]
    scores = [normal_scores(control.values) for control in quantities]
    classes = [control.values[:, None] == control.classes[1:] for control in controls]
    columns = [geometry.trends, *classes, *scores]
    for control in quantities:
        columns += [_spline(control.values, _KNOTS), control.rings]
    if len(quantities) > 1:
        columns += _interactions(scores)
    return np.column_stack(columns)


def details_beyond(
    geometry: Geometry,
    fixed: np.ndarray,
    controls: Sequence[Control],
    pair: Sequence[np.ndarray],
    scores: Sequence[np.ndarray],
) -> list[Details]:
    """The details of a pair's scores, beyond the fixed terms and some that suit the pair."""
    columns, guesses = [fixed], []
    for values, own in zip(pair, scores, strict=True):
        rough = Details(geometry, own, fixed, unexplained(own, geometry.trends))
        first = Details(geometry, own, fixed, rough.residuals)
        guesses.append(first.residuals)
        # Effects that add up in a map's own units do not in its normal scores.
        columns.append(_spline(first.fitted(values - values.mean()), _KNOTS_OF_FIT))
        columns += [_step(c.values, first.residuals) for c in controls if not c.categorical]
    terms = np.column_stack(columns)
    return [
        Details(geometry, own, terms, guess) for own, guess in zip(scores, guesses, strict=True)
    ]


def _spline(values: np.ndarray, knots: int) -> np.ndarray:
    """(unit, term): cubic curves of the values as they are.

    Curves of ranks alone would have a jitter of their own, which both maps would inherit.
    """
    if not np.ptp(values):
        return np.empty((len(values), 0))
    unit = ((values - values.min()) / np.ptp(values)).round(14)
    inner = np.unique(np.quantile(unit, ndtr(np.linspace(-2.2, 2.2, knots))))
    edges = np.r_[[0] * 4, inner[(inner > 0) & (inner < 1)], [1] * 4]
    return BSpline.design_matrix(unit, edges, 3).toarray()[:, 1:]


def _interactions(scores: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Products of two controls' curves, and kinks where the lesser of them limits the effect."""
    room = min(len(scores[0]) / _UNITS_A_PRODUCT, _MOST_PRODUCTS) / math.comb(len(scores), 2)
    if not (count := min(int(room**0.5), 6)):
        return []
    knots, terms = np.linspace(-1.8, 1.8, count + 1), []
    for a, b in itertools.combinations(scores, 2):
        terms += [u * v for u in natural_spline(a, knots) for v in natural_spline(b, knots)]
        if count > 2:
            terms += [np.abs(mixed[:, None] - _KINKS) for mixed in (a - b, a + b)]
    return terms


def _step(control: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """A spline rings about a threshold, and what it leaves sums to a peak there."""
    curves = np.column_stack([np.ones(len(control)), _spline(control, _KNOTS)])
    order = np.argsort(control, kind="stable")
    peak = np.abs(unexplained(residuals, curves)[order].cumsum()).round(8).argmax()
    return control > control[order[peak]]
