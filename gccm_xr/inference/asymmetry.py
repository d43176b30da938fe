"""How sure it is that one direction of a pair predicts better than the other."""

from collections.abc import Sequence

import numpy as np

from gccm_xr.engine.libraries import BLOCK_STREAM
from gccm_xr.inference.blocks import map_blocks, sums
from gccm_xr.kernels.moments import correlation
from gccm_xr.space.protocol import Space

_RESAMPLES = 1999


def asymmetry_interval(
    space: Space, sides: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]], seed: int
) -> tuple[float, float]:
    """95% limits of the first side's rho minus the second's, from resampled map blocks.

    A side is (units, predicted, observed); both have the same units, in any order.
    """
    if not space.located:
        return np.nan, np.nan
    blocks = map_blocks(space.covariates(np.sort(sides[0][0])))
    shares = np.full(len(blocks), 1 / len(blocks))
    draws = np.random.default_rng([seed, BLOCK_STREAM]).multinomial(len(blocks), shares, _RESAMPLES)
    rho = []
    for units, predicted, observed in sides:
        order = np.argsort(units)
        by_block = np.array([sums(predicted[order[b]], observed[order[b]]) for b in blocks])
        rho.append(correlation(np.einsum("rb,bm->rm", draws.astype(float), by_block)))
    differences = (rho[0] - rho[1])[np.isfinite(rho[0] - rho[1])]
    if len(differences) < _RESAMPLES / 2:
        return np.nan, np.nan
    low, high = np.quantile(differences, [0.025, 0.975])
    return low, high
