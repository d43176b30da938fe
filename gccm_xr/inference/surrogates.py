"""Maps like a given one, but unrelated to any other: its details with random signs."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve_triangular
from scipy.special import ndtr

from gccm_xr.inference.details import whitening
from gccm_xr.inference.geometry import Geometry
from gccm_xr.search.libraries import SURROGATE_STREAM

_MAPS_AT_ONCE = 50
_SHARES = np.r_[0, ndtr(np.linspace(-3, 3, 13)), 1]  # at which values match; ranks would jitter


def surrogates(
    covariates: Sequence[np.ndarray], values: np.ndarray, count: int, seed: int
) -> Iterator[np.ndarray]:
    """Each has values as the map does, and is rough or smooth in the same places.

    The map's plane is drawn anew with the rest. Set aside, it would take part of the broad
    patterns with it, and detrending the surrogate would take as much again.
    """
    geometry, rng = Geometry(covariates), np.random.default_rng([seed, SURROGATE_STREAM])
    # Not normal scores, which would make a smooth map rougher, and an uneven one more even.
    scores = ((values - values.mean()) / values.std())[geometry.order]
    quantiles = np.quantile(values, _SHARES)
    to_details = whitening(geometry, scores)
    # The coarsest few units have no details, and stand for themselves.
    to_details = sparse.csc_array(
        to_details + sparse.diags_array(1.0 * (to_details.diagonal() == 0))
    )
    to_details.indices, to_details.indptr = sparse.safely_cast_index_arrays(to_details)
    own, occurring = to_details @ scores, np.unique(values)
    midpoints = (occurring[1:] + occurring[:-1]) / 2
    for done in range(0, count, _MAPS_AT_ONCE):
        signs = rng.choice([-1, 1], (min(_MAPS_AT_ONCE, count - done), len(own)))
        for drawn in spsolve_triangular(to_details, (signs * own).T).T:
            alike = np.interp(drawn, np.quantile(drawn, _SHARES), quantiles)
            yield occurring[midpoints.searchsorted(alike)][np.argsort(geometry.order)]
