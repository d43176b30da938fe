"""The parts of the link test, against short versions that are plainly right."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import cdist

from gccm_xr import simulate
from gccm_xr.inference.blocks import block_members, block_t, map_blocks
from gccm_xr.inference.cross_mapping import CrossMap
from gccm_xr.inference.details import Details
from gccm_xr.inference.geometry import Geometry
from gccm_xr.inference.kriging import predictors
from gccm_xr.kernels.cholesky import solve_in_place
from gccm_xr.kernels.exclusion import Exclusion
from gccm_xr.kernels.ordering import farthest_first
from tests import oracle

SEEDS = st.integers(0, 2**32)


def cells(side):
    return list(np.indices((side, side), float).reshape(2, -1)[::-1])


@given(SEEDS, st.integers(1, 300), st.sampled_from([3, 20, 10**6]))
def test_each_place_is_the_farthest_from_those_before(seed, n, levels):
    xy = np.random.default_rng(seed).integers(levels, size=(n, 2)).astype(float)
    xy = xy[xy[:, 0].argsort()]
    distances, expected = cdist(xy, xy, "sqeuclidean"), [seed % n]
    while len(expected) < n:
        gaps = distances[expected].min(axis=0)
        gaps[expected] = -1
        expected.append(gaps.argmax())
    assert farthest_first(*xy.T.copy(), seed % n).tolist() == expected


@given(SEEDS, st.integers(1, 16), st.integers(1, 20))
def test_systems_side_by_side_are_solved(seed, size, count):
    rng = np.random.default_rng(seed)
    roots, sides = rng.standard_normal((count, size, 2 * size)), rng.random((count, 2, size))
    matrices = roots @ roots.mT + np.eye(size)
    systems = np.concatenate([np.tril(matrices), sides], axis=1).transpose(1, 2, 0).copy()
    solve_in_place(systems)
    assert_allclose(systems[size:].T, np.linalg.solve(matrices, sides.mT), atol=1e-10)


def test_the_second_predictor_is_ordinary_kriging_from_the_known_units():
    offsets, known = 50 * np.random.default_rng(0).standard_normal((1, 9, 2)), np.arange(9) < 6
    places = np.r_[offsets[0, known], [[0, 0]]]
    covariance = np.exp(-cdist(places, places) / np.hypot(*places.T).max() / 4)
    system = np.pad(covariance[:6, :6] + 1e-4 * np.eye(6), (0, 1), constant_values=1)
    system[6, 6] = 0
    expected = np.linalg.solve(system, [*covariance[:6, 6], 1])[:6]
    weights = predictors(offsets, known[None])[0]
    assert_allclose(weights[:, 1], [*expected, 0, 0, 0], atol=1e-8)
    assert_allclose(weights.sum(axis=0), 1)


def test_a_unit_is_predicted_from_the_nearest_before_it():
    xy = np.random.default_rng(0).random((2, 300))
    geometry = Geometry(list(xy))
    distances = cdist(*[xy.T[geometry.order]] * 2)
    for unit in range(16, 300):
        assert set(geometry.earlier[unit]) == set(distances[unit, :unit].argsort()[:16])


def test_the_details_of_a_smooth_map_are_nearly_independent():
    geometry = Geometry(cells(48))
    for kind in "exp8", "aniso16", "pow4":
        values = simulate.field((48, 48), kind).values.ravel()[geometry.order]
        details = Details(geometry, values, geometry.trends, values).own
        beside = geometry.near[:, 1]
        assert np.corrcoef(values, values[beside])[0, 1] > 0.6
        assert abs(np.corrcoef(details, details[beside])[0, 1]) < 0.1


def test_blocks_give_students_t():
    products = np.random.default_rng(0).normal(0.1, size=(400, 3))
    sums = [products[block].sum(axis=0) for block in map_blocks(cells(20), 4)]
    found = block_t(block_members(cells(20), 4), products)
    assert_allclose(found, stats.ttest_1samp(sums, 0).statistic)


def test_rho_test_is_simplex_projection_of_details():
    rng, geometry, units = np.random.default_rng(0), Geometry(cells(20)), np.arange(400)
    states = stats.zscore(rng.standard_normal((400, 3)))
    details = stats.zscore(states[:, 0] + rng.standard_normal(400))
    distance, steps = oracle.distances([states], units), oracle.grid_steps((20, 20))
    expected = oracle.rho(oracle.predict(distance, steps, details, units, units, 5, 6), details)
    cross_map = CrossMap(geometry, units, states[geometry.order], Exclusion(6, 20))
    p, (rho, low, high) = cross_map.test(details[geometry.order], 99, seed=0)
    assert_allclose(rho, expected, atol=1e-6)
    assert low < 0 < high < rho
    assert p < 1e-4
