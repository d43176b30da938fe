"""Maps like a given one in histogram, trend and variogram, but unrelated to anything."""

import numpy as np

from gccm_xr.inference.geometry import SampleGeometry
from gccm_xr.inference.scores import Scores
from gccm_xr.inference.variogram import Model

_FREQUENCIES, _PILOT_FREQUENCIES = 512, 256
_PILOTS, _CALIBRATIONS = 48, 2
_UNITS_AT_ONCE = 512
_GOLDEN = (5**0.5 - 1) / 2


def gaussian_fields(
    model: Model, xy: np.ndarray, count: int, frequencies: int, rng: np.random.Generator
) -> np.ndarray:
    """(field, unit): sums of waves that all fields share, with coefficients of their own."""
    fields = rng.standard_normal((count, len(xy))) * np.sqrt(model.nugget)
    if not len(model.variances):
        return fields
    each = max(1, frequencies // len(model.variances))
    turns, jitter = rng.random((2, len(model.variances), 1))
    radius = np.sqrt(-2 * np.log1p(-(np.arange(each) + jitter) / each))
    angle = np.pi * (turns + _GOLDEN * np.arange(each))
    round_waves = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=-1)
    waves = (round_waves @ model.shapes).reshape(-1, 2) / (2 * np.pi)
    amplitudes = np.tile(np.repeat(np.sqrt(model.variances / each), each), 2)
    coefficients = rng.standard_normal((count, len(amplitudes))) * amplitudes
    for start in range(0, len(xy), _UNITS_AT_ONCE):
        cycles = waves @ xy[start : start + _UNITS_AT_ONCE].T
        # Single precision is ample within one cycle, and its sine is many times faster.
        phase = (cycles - np.rint(cycles)).astype(np.float32) * np.float32(2 * np.pi)
        basis = np.concatenate([np.cos(phase), np.sin(phase)], dtype=float)
        fields[:, start : start + _UNITS_AT_ONCE] += coefficients @ basis
    return fields


class Surrogates:
    """Draws stand-ins for a variable's detrended normal scores on a sample of units."""

    def __init__(self, scores: Scores, geometry: SampleGeometry, rng: np.random.Generator) -> None:
        self._xy, self._trends, variogram = geometry.xy, geometry.trends, geometry.variogram
        self._trend, self._sorted = self._trends.fitted(scores.of_sample), np.sort(scores.of_sample)
        self.observed = scores.of_sample - self._trend

        # Ranking and detrending change a variogram, so aim off by as much as pilots miss it.
        gamma = variogram.of(self.observed[:, None])
        self._model, fitted = variogram.fit(gamma)
        for _ in range(_CALIBRATIONS):
            pilot = variogram.of(self.draw(_PILOTS, rng, _PILOT_FREQUENCIES))
            self._model, fitted = variogram.fit(fitted * gamma / pilot)

    def draw(
        self, count: int, rng: np.random.Generator, frequencies: int = _FREQUENCIES
    ) -> np.ndarray:
        """(unit, surrogate)."""
        fields = gaussian_fields(self._model, self._xy, count, frequencies, rng) + self._trend
        for field in fields:
            field[np.argsort(field)] = self._sorted
        return fields.T - self._trends.fitted(fields.T)
