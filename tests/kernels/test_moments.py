import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gccm_xr.kernels.moments import correlation, moments
from tests import oracle


def sums(predicted, observed):
    return moments(predicted[None, None], observed[None])[0, 0]


@given(st.integers(0, 2**32), st.integers(2, 60), st.sampled_from([0, 0.7]), st.booleans())
def test_sums_of_parts_give_pearsons_r(seed, n, missing, constant):
    rng = np.random.default_rng(seed)
    observed, noise = rng.normal(size=(2, n))
    predicted = np.full(n, 0.1) if constant else observed + noise
    predicted[rng.random(n) < missing] = np.nan
    halves = (slice(n // 2), slice(n // 2, None))
    found = correlation(sum(sums(predicted[half], observed[half]) for half in halves))
    assert_allclose(found, oracle.rho(predicted, observed), atol=1e-12)
