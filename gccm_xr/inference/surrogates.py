"""Maps like a given one, but unrelated to any other: its details with random signs."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve_triangular

from gccm_xr.inference.details import Details, unexplained
from gccm_xr.inference.geometry import Geometry
from gccm_xr.inference.scores import normal_scores
from gccm_xr.search.libraries import SURROGATE_STREAM

_MAPS_AT_ONCE = 50


def surrogates(
    covariates: Sequence[np.ndarray], values: np.ndarray, count: int, seed: int
) -> Iterator[np.ndarray]:
    """Each has the map's values and its plane, and is rough or smooth in the same places."""
    geometry, rng = Geometry(covariates), np.random.default_rng([seed, SURROGATE_STREAM])
    scores = normal_scores(values[geometry.order])
    centred = [each[geometry.order] - each.mean() for each in covariates[:2]]
    plane = np.column_stack([np.ones(len(values)), *centred])
    details = Details(geometry, scores, plane, unexplained(scores, plane))
    # The coarsest few units have no details, and stand for themselves.
    whitening = sparse.csc_array(
        details.filter + sparse.diags_array(1.0 * (details.filter.diagonal() == 0))
    )
    own, ascending = whitening @ details.residuals, np.sort(values)
    for done in range(0, count, _MAPS_AT_ONCE):
        signs = rng.choice([-1, 1], (min(_MAPS_AT_ONCE, count - done), len(own)))
        for drawn in spsolve_triangular(whitening, (signs * own).T).T:
            surrogate = np.empty(len(own))
            surrogate[geometry.order[np.argsort(details.explained + drawn, kind="stable")]] = (
                ascending
            )
            yield surrogate
