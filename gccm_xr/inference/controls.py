"""What the link test reads of a control: its values, and curves of it in the rings round a unit."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtr

from gccm_xr.data.embedding import Embedding
from gccm_xr.data.reader import Units
from gccm_xr.data.space import Transform
from gccm_xr.data.trend import Trend
from gccm_xr.inference.scores import natural_spline
from gccm_xr.inference.terms import Control

RINGS = Embedding(E=5)  # a control may act from as far as ring 4
_LADDER = np.linspace(-3, 3, 25)  # the normal scores at which a control's quantiles are taken
_KNOTS = np.array([-1.5, -0.5, 0.5, 1.5])


def quantiles(control: Units) -> np.ndarray:
    return np.quantile(control.states, ndtr(_LADDER))


def curves(quantiles: np.ndarray) -> list[Transform]:
    """The values as they are, and then curves of their normal scores."""
    return [Trend(), *(partial(_curve, quantiles, i) for i in range(len(_KNOTS) - 1))]


def _curve(quantiles: np.ndarray, which: int, values: np.ndarray, _: Any) -> np.ndarray:
    levels, level = np.unique(quantiles, return_inverse=True)
    scores = np.bincount(level, _LADDER) / np.bincount(level)
    return natural_spline(np.interp(values, levels, scores), _KNOTS)[which]


def control(own: Units, curves: list[Units]) -> Control:
    """Classes have no curves. An empty ring takes the unit's own value."""
    rings = [np.where(np.isnan(c.states), c.states[:, :1], c.states)[:, 1:] for c in curves]
    return Control(own.states[:, 0], np.hstack([own.values, *rings]), categorical=not curves)
