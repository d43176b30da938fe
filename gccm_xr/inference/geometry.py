"""What the link test needs to know of a sample's places, whichever variables lie on them."""

from collections.abc import Sequence

import numpy as np

from gccm_xr.inference.blocks import map_blocks
from gccm_xr.inference.variogram import Variogram


class Surfaces:
    """The weighted sums of a constant and some functions of place."""

    def __init__(self, functions: Sequence[np.ndarray]) -> None:
        design = np.column_stack([np.ones(len(functions[0])), *(f - f.mean() for f in functions)])
        design /= np.abs(design).max(axis=0).clip(1e-300)
        basis, strength, _ = np.linalg.svd(design, full_matrices=False)
        self._basis = basis[:, strength > 1e-9 * strength[0]]

    def fitted(self, maps: np.ndarray) -> np.ndarray:
        """The least-squares surface through each column of (unit, map)."""
        return self._basis @ (self._basis.T @ maps)


def regional(functions: Sequence[np.ndarray], blocks: list[np.ndarray]) -> Surfaces:
    """Coordinates, any other functions, and the patterns as broad as the map.

    Those are thin-plate splines with a knot in each block.
    """
    xy = np.column_stack([axis - axis.mean() for axis in functions[:2]])
    unit = xy / (np.ptp(xy) or 1)
    squared = [((unit - unit[block].mean(axis=0)) ** 2).sum(axis=1) for block in blocks]
    return Surfaces([*functions, *(d * np.log(d.clip(1e-300)) for d in squared)])


class SampleGeometry:
    """`terms` are those of any controls. Surrogates lose them, as the real residuals have."""

    def __init__(
        self,
        covariates: Sequence[np.ndarray],
        rng: np.random.Generator,
        terms: Sequence[np.ndarray] = (),
    ) -> None:
        self.xy = np.column_stack([axis - axis.mean() for axis in covariates[:2]])
        self.blocks = map_blocks(covariates)
        self.variogram = Variogram(self.xy, rng)
        functions = [*covariates, *terms]
        self.trends, self.regional = Surfaces(functions), regional(functions, self.blocks)
