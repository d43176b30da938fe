import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import stats

from gccm_xr.kernels.permutation import Permutation


@given(st.integers(1, 3000), st.integers(0, 2**64), st.data())
def test_any_part_of_a_draw_agrees_with_one_whole_permutation(n, seed, data):
    permutation = Permutation(n, seed)
    whole = permutation.drawn(n, 0, n)[0]
    assert_array_equal(np.sort(whole), np.arange(n))
    size, start = data.draw(st.integers(1, n)), data.draw(st.integers(0, n - 1))
    stop = data.draw(st.integers(start + 1, n))
    ranks, turns = permutation.drawn(size, start, stop)
    assert_array_equal(turns, np.flatnonzero((start <= whole[:size]) & (whole[:size] < stop)))
    assert_array_equal(ranks, whole[turns])


def test_every_pair_of_first_draws_is_equally_likely():
    counts = np.zeros((7, 7))
    for sample in range(4000):
        counts[tuple(Permutation(7, 0, sample).drawn(2, 0, 7)[0])] += 1
    assert stats.chisquare(counts[~np.eye(7, dtype=bool)]).pvalue > 1e-3


def test_draws_from_ten_billion_units_are_distinct_and_even():
    n = 10**10
    ranks = Permutation(n, 0).drawn(20_000, 0, n)[0]
    assert len(np.unique(ranks)) == 20_000
    assert stats.kstest(ranks / n, "uniform").pvalue > 1e-3
