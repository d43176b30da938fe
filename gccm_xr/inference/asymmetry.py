"""How sure it is that one direction of a pair predicts better than the other."""

import numpy as np

from gccm_xr.data.space import Space
from gccm_xr.inference.blocks import map_blocks
from gccm_xr.search.libraries import BLOCK_STREAM
from gccm_xr.search.requests import Answer

_RESAMPLES = 1999


def asymmetry_interval(
    space: Space, link: Answer, reverse: Answer, seed: int
) -> tuple[float, float]:
    """95% limits of a link's score minus its reverse's, from resampled map blocks."""
    if not space.located:
        return np.nan, np.nan
    blocks = map_blocks(space.covariates(np.sort(link.ids)))
    shares = np.full(len(blocks), 1 / len(blocks))
    draws = np.random.default_rng([seed, BLOCK_STREAM]).multinomial(len(blocks), shares, _RESAMPLES)
    rho = []
    for answer in link, reverse:
        order = np.argsort(answer.ids)  # both have the same units, each in its own order
        by_block = np.array([answer.sums(order[block]) for block in blocks])
        rho.append(answer.estimator.score(np.einsum("rb,bm->rm", draws.astype(float), by_block)))
    differences = (rho[0] - rho[1])[np.isfinite(rho[0] - rho[1])]
    if len(differences) < _RESAMPLES / 2:
        return np.nan, np.nan
    low, high = np.quantile(differences, [0.025, 0.975])
    return low, high
