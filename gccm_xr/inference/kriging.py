"""Ways to predict a unit from some others around it. Each map mixes them to suit itself."""

from collections.abc import Iterator

import numpy as np

from gccm_xr.kernels.cholesky import solve_in_place

_UNITS_AT_ONCE = 256  # few enough to stay in the cache
_STRETCH, _ANGLES = 6, np.radians(range(0, 180, 30))


def predictors(offsets: np.ndarray, known: np.ndarray) -> np.ndarray:
    """(unit, other, way): the weights of a plain mean, and of ordinary kriging for each covariance.

    `offsets` are (unit, other, 2). Others that are not `known` get no weight.
    """
    # Lags count in each unit's own reach, so the same covariances serve every scale.
    reach = (np.hypot(*offsets.T) * known.T).max(axis=0).clip(1)
    places = offsets.T / reach
    parts = [slice(at, at + _UNITS_AT_ONCE) for at in range(0, len(known), _UNITS_AT_ONCE)]
    return np.concatenate([_weights(places[..., part], known[part].T).T for part in parts])


def _covariances(east: np.ndarray, north: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """With its nugget, that of a rough, a noisy, three smooth and six streaked maps."""
    squared = east * east + north * north
    rough = np.exp(np.sqrt(squared) / -4)
    yield rough, 1e-4
    yield rough, 0.1
    yield np.exp(squared / -16), 1e-5
    yield np.exp(squared / -4), 1e-5
    yield np.exp(squared / -1.5), 3e-3
    for angle in _ANGLES:
        along = east * np.cos(angle) + north * np.sin(angle)
        yield np.exp(-np.sqrt(squared - along * along * (1 - _STRETCH**-2))), 3e-3


def _weights(places: np.ndarray, known: np.ndarray) -> np.ndarray:
    """(way, other, unit), from (2, other, unit)."""
    others, units = known.shape
    places = np.pad(places, ((0, 0), (0, 1), (0, 0)))  # the unit itself comes last
    rows, columns = np.tril_indices(others + 1, -1)
    ways, diagonal = [known / known.sum(axis=0).clip(1)], np.arange(others)
    system = np.empty((others + 2, others, units))
    for covariance, nugget in _covariances(*(places[:, rows] - places[:, columns])):
        system[rows, columns], system[-1] = covariance, 1
        system[diagonal, diagonal] = 1 + np.where(known, nugget, 1e12)
        solve_in_place(system)
        simple, of_mean = system[-2:] * known
        lacking = (1 - simple.sum(axis=0)) / of_mean.sum(axis=0).clip(1e-300)
        ways.append(simple + lacking * of_mean)
    return np.array(ways)
