"""Statistics that differ between a cause and its effect. Each alone is a weak clue to direction.

None changes with either map's units or sign.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import ndtr

from gccm_xr.inference.bands import Bands
from gccm_xr.inference.scores import normal_scores

CLUES = (
    "one curve at all scales",
    "independent residuals",
    "roughness follows the cause",
    "mixed textures",
    "shape in own units",
)
_SCORE, _VALUE = 0, 1  # the first two curves of a map; polynomials of its rank follow
_DEGREE, _LEVEL_DEGREE = 5, 3
_LOCAL = slice(1, 4)  # bands with many independent values, and more than noise
# Bands count about as their numbers of independent values.
_BAND_WEIGHTS = np.array([0.6, 0.6, 0.36, 0.13, 0.05, 0.03])


class _Map(NamedTuple):
    curves: np.ndarray  # (curve, unit)
    bands: np.ndarray  # (band, curve, unit)
    levels: np.ndarray  # (polynomial, unit), orthonormal
    rugged: np.ndarray  # (band, unit): from 0 where the map is calmest to 1 where it is roughest
    tied: float  # the share of its commonest value


def clues(bands: Bands, a: np.ndarray, b: np.ndarray) -> list[np.ndarray]:
    """For each of `CLUES`, (way, statistic): with a as the cause, and then with b."""
    first, second = _map(bands, a), _map(bands, b)
    ways = _one_way(first, second), _one_way(second, first)
    return [np.array([np.hstack(each) for each in both]) for both in zip(*ways, strict=True)]


def _standard(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=-1, keepdims=True)
    return centred / np.sqrt(_mean_product(centred, centred)[..., None] + 1e-20)


def _mean_product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.vecdot(first, second) / first.shape[-1]


def _log(share: np.ndarray | float, least: float = 1e-3) -> np.ndarray:
    return np.log(np.maximum(share, 0) + least)


def _map(bands: Bands, values: np.ndarray) -> _Map:
    scores = normal_scores(values)
    polynomials = legvander(2 * ndtr(scores) - 1, _DEGREE).T[1:]
    curves = _standard(np.vstack([scores, _standard(values).clip(-8, 8), polynomials]))
    low = curves[2 : 2 + _LEVEL_DEGREE]
    strength, directions = np.linalg.eigh(low @ low.T / len(values))
    levels = (directions / np.sqrt(strength + 1e-6)).T @ low
    tied = np.unique(values, return_counts=True)[1].max() / len(values)
    by_band = bands.of(curves.T)
    energy = bands.smoothed(by_band[1:3, _SCORE].T ** 2, 4).T
    rugged = (energy + 1e-9) / (energy + np.sqrt(energy).mean(axis=1, keepdims=True) ** 2 + 2e-9)
    return _Map(curves, by_band, levels, rugged, tied)


def _by_level(values: np.ndarray, of: _Map) -> np.ndarray:
    """The share of the variance of standard values that a map's level explains."""
    return _log(((values @ of.levels.T / values.shape[-1]) ** 2).sum(axis=-1))


def _fit(products: np.ndarray, towards: np.ndarray) -> np.ndarray:
    """Least-squares weights. A little ridge allows for curves that repeat each other."""
    ridge = (1e-5 * np.trace(products, axis1=-2, axis2=-1) + 1e-12)[..., None, None]
    return np.linalg.solve(products + ridge * np.eye(towards.shape[-1]), towards[..., None])[..., 0]


def _response(cause: _Map, effect: _Map, curves: list[int], own: int) -> list[list]:
    """How well one curve of the cause explains the effect's bands, and what it leaves."""
    x, y = cause.bands[:, curves], effect.bands[:, own]
    products, towards, total = x @ x.mT, np.matvec(x, y), np.vecdot(y, y) + 1e-9
    left = total
    for _ in range(2):  # each band counts by its own noise
        weights = _BAND_WEIGHTS / left
        curve = _fit(np.tensordot(weights, products, 1), weights @ towards)
        left = total - 2 * towards @ curve + products @ curve @ curve + 1e-6 * total
    left_alone = total - np.vecdot(towards, _fit(products, towards)) + 1e-6 * total
    fitted, straight = curve @ x, _standard(cause.bands[:, own])
    residuals, correlation = _standard(y - fitted), _mean_product(straight, _standard(y))
    whole = cause.curves[curves]
    whole_fit = _fit(whole @ whole.T, whole @ effect.curves[own]) @ whole
    whole_residuals = effect.curves[own] - whole_fit
    one_curve = [
        _log(left / total, 1e-5),
        _log(np.log(left / left_alone)),
        _mean_product(residuals, _standard(fitted)),
        _log(np.log((1 + 1e-6 - correlation**2) * total / left_alone)),
        correlation * np.sign(correlation[_LOCAL].sum()),
        _log(whole_residuals.var(), 1e-5),
    ]

    sizes = _sizes(residuals[_LOCAL])
    off_line = _standard(_standard(y) - correlation[:, None] * straight)[_LOCAL]
    straight = straight[_LOCAL]
    independent = [
        _mean_product(sizes, _sizes(fitted[_LOCAL])),
        _mean_product(_sizes(off_line), _sizes(straight)),
        np.abs(_mean_product(off_line, _standard(straight * straight))),
        np.log(np.abs(off_line).mean(axis=1) + 1e-3),
        _by_level(sizes, cause),
        _by_level(sizes, effect),
        _by_level(_sizes(whole_residuals), cause),
    ]
    return [one_curve, independent]


def _sizes(values: np.ndarray) -> np.ndarray:
    return _standard(np.sqrt(np.abs(values) + 1e-9))


def _texture(cause: _Map, effect: _Map, own: int) -> list[list]:
    """The cause's own bands, and how their size and their sign depend on each map's level."""
    standard = _standard(cause.bands[_LOCAL, own])
    sizes = _sizes(standard)
    agreement = _standard(np.tanh(4 * standard * _standard(effect.bands[_LOCAL, own])))
    roughness = [_by_level(sizes, cause), _by_level(sizes, effect), _by_level(agreement, cause)]
    mixing = [
        _log(cause.bands[:, own].var(axis=1), 1e-5),
        np.log(np.abs(standard).mean(axis=1) + 1e-3),
        np.log1p(np.abs(_mean_product(standard, standard * standard))),
        _mean_product(sizes[:-1], sizes[1:]),
    ]
    return [roughness, mixing]


def _where_rugged(cause: _Map, effect: _Map) -> list[np.ndarray]:
    """An effect is rugged wherever its cause is, and follows it there with the same slope."""
    x, y = (_standard(each.bands[1:3, _SCORE]) for each in (cause, effect))
    sign, statistics = np.sign(np.sum(x * y)), []
    for weights in cause.rugged**3, (1 - cause.rugged) ** 3:
        xx, xy, yy = (np.vecdot(v, weights) / weights.sum(axis=1) for v in (x * x, x * y, y * y))
        statistics += [_log(xx), _log(yy), sign * xy / np.sqrt(xx * yy + 1e-12)]
    return statistics


def _distribution(values: np.ndarray) -> list:
    """How skewed standard values are, and how long their tails."""
    ladder = np.quantile(values, [0, 0.02, 0.15, 0.5, 0.85, 0.98, 1])
    above, below = ladder[4:] - ladder[3], ladder[3] - ladder[2::-1]
    return [
        np.log1p(abs(values @ values**2) / len(values)),
        np.log(np.abs(values).mean()),
        _log(above + below, 0.1),
        np.abs(above - below) / (above + below + 0.01),
    ]


def _one_way(cause: _Map, effect: _Map) -> list[list]:
    every = list(range(len(cause.curves)))
    one_curve, independent = _response(cause, effect, [_SCORE, *every[2:]], _SCORE)
    roughness, mixing = _texture(cause, effect, _SCORE)
    roughness += _where_rugged(cause, effect)
    mixing += [cause.tied, np.log(cause.curves.shape[1])]

    in_own_units = _distribution(cause.curves[_VALUE])
    for statistics in *_response(cause, effect, every, _VALUE), *_texture(cause, effect, _VALUE):
        in_own_units += statistics
    return [one_curve, independent, roughness, mixing, in_own_units]
