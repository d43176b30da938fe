"""Centred sums of squares and products, which merge across tiles without losing digits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gccm_xr.kernels.moments import correlation

# A fill value such as -1.8e308 overflows here, before the screening that refuses it by name.
_quietly = np.errstate(over="ignore", invalid="ignore")


@dataclass(frozen=True)
class CrossProducts:
    n: int
    mean: np.ndarray
    products: np.ndarray

    @classmethod
    @_quietly
    def of(cls, columns: Sequence[np.ndarray]) -> CrossProducts:
        n = len(columns[0])
        mean = np.array([column.sum(dtype=float) / max(n, 1) for column in columns])
        centred = [np.subtract(*pair, dtype=float) for pair in zip(columns, mean, strict=True)]
        products = np.empty((len(columns), len(columns)))
        for i, j in zip(*np.triu_indices(len(columns)), strict=True):
            products[i, j] = products[j, i] = np.einsum("i,i", centred[i], centred[j])
        return cls(n, mean, products)

    @_quietly
    def __add__(self, other: CrossProducts) -> CrossProducts:
        n, gap = self.n + other.n, other.mean - self.mean
        share = other.n / max(n, 1)
        products = self.products + other.products + np.outer(gap, gap) * self.n * share
        return CrossProducts(n, self.mean + gap * share, products)

    def slopes(self) -> np.ndarray:
        """Least-squares slopes of the first column on the others."""
        scale = np.sqrt(np.diag(self.products)[1:])
        scale[scale == 0] = 1
        design = self.products[1:, 1:] / np.outer(scale, scale)
        return np.linalg.lstsq(design, self.products[1:, 0] / scale, rcond=1e-12)[0] / scale

    def unexplained(self) -> float:
        """The first column's sum of squares about that fit."""
        return float(self.products[0, 0] - self.slopes() @ self.products[1:, 0])

    def _correlations(self) -> np.ndarray:
        sums, squares = self.n * self.mean, np.diag(self.products)
        # Moments about zero let `correlation` tell a constant column; it then drops out.
        own = np.broadcast_arrays(self.n, sums, sums, *[squares + sums * self.mean] * 3)
        varies = np.isfinite(correlation(np.stack(own, axis=-1)))
        columns = np.broadcast_arrays(self.n, 0, 0, squares[:, None], squares, self.products)
        return np.where(np.outer(varies, varies), correlation(np.stack(columns, axis=-1)), 0)

    def pearson(self) -> float:
        """The correlation of the first two columns."""
        (aa, ab), (_, bb) = self.products[:2, :2]
        return float(correlation(np.array([self.n, 0, 0, aa, bb, ab])))

    def partial_pearson(self) -> float:
        """The correlation of the first two columns, given the others."""
        matrix = self._correlations()
        if self.n <= len(matrix) or not matrix[0, 0] * matrix[1, 1]:
            return np.nan
        inverse = np.linalg.pinv(matrix, 1e-10, hermitian=True)
        return float(np.clip(-inverse[0, 1] / np.sqrt(inverse[0, 0] * inverse[1, 1]), -1, 1))
