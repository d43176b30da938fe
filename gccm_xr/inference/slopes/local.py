"""Slopes by place: sums of details in small bins, pooled over as wide an area as predicts best."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage
from scipy.spatial import KDTree

from gccm_xr.inference.slopes.design import Design

_USUAL_BINS, _MOST_BINS, _USUAL_STEP = 256, 1024, 4  # along a side; cells to a bin
_ALIKE = 1.5  # unit spacings over which the products of details resemble each other
_WIDER = 1.5  # from each width that is tried to the next
_WIDTHS_TO_REACH = 6
_FLAT = 1e-5  # of the usual weight, below which the cause does not vary enough for a slope

Sums = tuple[np.ndarray, np.ndarray]  # some bins' numbers, and for each (2, bin): x x and x y


class Bins(NamedTuple):
    origin: np.ndarray  # the x and y of the first one's centre
    step: float
    shape: tuple[int, ...]  # along x, and along y
    spacing: float  # of the units, in bins

    @classmethod
    def of(cls, design: Design, regular: bool) -> Bins:
        extent = np.ptp(design.bounds, axis=0)
        if regular:
            usual = min(np.ceil((extent.max() + 1) / _USUAL_BINS), _USUAL_STEP)
            step, spacing = max(usual, np.ceil((extent.max() + 1) / _MOST_BINS)), 1.0
        else:
            step = extent.max() / np.clip(4 * design.n**0.5, 48, _USUAL_BINS)
            places = design.places.T
            fourth = np.median(KDTree(places).query(places, [5])[0])
            spacing = fourth * (np.pi / 4 * len(places) / design.n) ** 0.5
        shape = tuple(np.rint(extent / step).astype(int) + 1)
        return cls(design.bounds[0], step, shape, spacing / step)

    def positions(self, xy: np.ndarray) -> np.ndarray:
        return (xy - self.origin[:, None]) / self.step

    def sums(self, xy: np.ndarray, cause: np.ndarray, effect: np.ndarray) -> Sums:
        """Of details. Units beyond the bounds of the design's sample join the outer bins."""
        nearest = np.floor(self.positions(xy) + 0.5).astype(int)
        numbers = np.ravel_multi_index(tuple(nearest), self.shape, mode="clip")
        first = numbers.min()
        sums = np.array([np.bincount(numbers - first, cause * each) for each in (cause, effect)])
        filled = np.flatnonzero(sums[0])
        return first + filled, sums[:, filled]

    def at(self, surfaces: np.ndarray, xy: np.ndarray) -> np.ndarray:
        """(unit, surface), interpolated between the bins."""
        where = self.positions(xy)
        return np.transpose(
            [ndimage.map_coordinates(s, where, order=1, mode="nearest") for s in surfaces]
        )


class _Pooling:
    """Weighted sums around every bin. The weights have long tails, to serve sparse regions too."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape, self._torus = shape, [fft.next_fast_len(2 * n, real=True) for n in shape]
        self.squared_gaps = np.add.outer(*(fft.fftfreq(n, 1 / n) ** 2 for n in self._torus))

    def weights(self, width: float) -> np.ndarray:
        falling = 1 / (1 + self.squared_gaps / (8 * width**2))
        return np.square(np.square(falling))

    def spectra(self, maps: np.ndarray) -> np.ndarray:
        return fft.rfft2(maps, self._torus)

    def __call__(self, spectra: np.ndarray, weights: np.ndarray) -> np.ndarray:
        pooled = fft.irfft2(spectra * fft.rfft2(weights), self._torus)
        return pooled[..., : self._shape[0], : self._shape[1]]


def _widths(bins: Bins) -> Iterator[float]:
    width = max(2 * bins.spacing, 0.7)
    yield width
    while width < max(bins.shape) / 2:
        yield (width := width * _WIDER)


def surfaces(bins: Bins, parts: list[Sums]) -> tuple[np.ndarray, float]:
    """(2, x, y): the slope and its standard error in each bin. And the width of the pooling."""
    numbers, sums = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
    both = np.array([np.bincount(numbers, row, np.prod(bins.shape)) for row in sums])
    xx, xy = both = both.reshape(2, *bins.shape)
    pooled, overall = _Pooling(bins.shape), xy.sum() / xx.sum()
    spectra, alike = pooled.spectra(both), _ALIKE * bins.spacing

    def from_elsewhere(width: float) -> np.ndarray:
        """Each bin's slope without the details that resemble its own."""
        weights = pooled.weights(width) * (pooled.squared_gaps > (2 * alike) ** 2)
        others_xx, others_xy = pooled(spectra, weights)
        least = _FLAT * others_xx.max() + 1e-12 * xx.sum()
        return (others_xy + least * overall) / (others_xx + least)

    def misfit(width: float) -> float:
        slopes = from_elsewhere(width) - overall
        return np.sum(slopes * (slopes * xx - 2 * (xy - overall * xx)))

    width = min(_widths(bins), key=misfit)
    weights = pooled.weights(width)
    near_xx, near_xy = pooled(spectra, weights)
    near_xx[near_xx < max(_FLAT * np.median(near_xx[xx > 0]), 1e-12 * xx.sum())] = np.nan

    # Squares of local sums allow for errors that bins share; wider pooling meets broader ones.
    reach = max(alike, width / _WIDTHS_TO_REACH)
    errors = ndimage.gaussian_filter(xy - from_elsewhere(width) * xx, reach)
    gain = max(4 * np.pi * reach**2, 1)  # what the smoothing takes from a sum of squares
    variance = pooled(pooled.spectra(gain * errors**2), weights**2).clip(0)
    return np.array([near_xy, np.sqrt(variance)]) / near_xx, width
