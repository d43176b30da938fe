"""The affine map from a variable's values to those that are embedded and predicted."""

from collections.abc import Iterator, Sequence

import numpy as np

from gccm_xr.data.cross_products import CrossProducts


class Trend:
    """(value - level - slopes . (covariates - origin)) x scale."""

    def __init__(
        self,
        level: float = 0.0,
        scale: float = 1.0,
        slopes: Sequence[float] = (),
        origin: Sequence[float] = (),
    ) -> None:
        self.level, self.scale, self.slopes, self.origin = level, scale, slopes, origin

    @classmethod
    def fit(cls, sums: CrossProducts, scale: float = 1.0) -> Trend:
        """Residuals of the first column from its regression on the others."""
        return cls(sums.mean[0], scale, sums.slopes().tolist(), sums.mean[1:].tolist())

    @property
    def sloped(self) -> bool:
        return len(self.slopes) > 0

    def __call__(self, values: np.ndarray, covariates: Sequence[np.ndarray]) -> np.ndarray:
        residuals = np.subtract(values, self.level, dtype=float)
        for term in self._terms(covariates):
            residuals -= term
        residuals *= self.scale
        return residuals

    def removed(self, covariates: Sequence[np.ndarray]) -> np.ndarray | float:
        """What is subtracted from the values at these covariates."""
        return sum(self._terms(covariates), self.level)

    def _terms(self, covariates: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        for covariate, slope, origin in zip(covariates, self.slopes, self.origin, strict=False):
            yield slope * (covariate - origin)
