"""The paper's statistics. They assume independent units, which maps never have."""

import numpy as np
from scipy.special import ndtri, stdtr


def nominal_p(rho: np.ndarray, n: int) -> np.ndarray:
    """One-sided p of a t-test on a correlation over n units."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return stdtr(n - 2, -rho * np.sqrt((n - 2) / (1 - rho**2)))


def nominal_interval(rho: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Fisher's 95% interval."""
    with np.errstate(divide="ignore", invalid="ignore"):
        centre, half = np.arctanh(rho), ndtri(0.975) / np.sqrt(np.float64(n - 3))
        return np.tanh(centre - half), np.tanh(centre + half)
