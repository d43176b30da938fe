"""The parts of a slope, each against a plain version."""

import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gccm_xr.data.grid import GridTile
from gccm_xr.data.space import as_block
from gccm_xr.inference.slopes.jackknife import Blocks, Regressions
from gccm_xr.inference.slopes.surroundings import HALO, Scatter, parts

seeds = st.integers(0, 1000).map(np.random.default_rng)


@given(seeds, st.integers(3, 14), st.sampled_from([0, 0.4]))
def test_a_rasters_details_compare_each_cell_with_opposite_pairs(rng, side, missing):
    values = np.where(rng.random((9, 11)) < missing, np.nan, rng.normal(size=(9, 11)))
    block, found = as_block(values, HALO), np.full(values.shape, np.nan)
    for part in parts(GridTile(0, 0, 9, 11, 11), [block], None, side, 2):
        found[tuple(part.xy[::-1])] = part.details(part.values)[0]

    expected, total = 0 * values, 0
    for offset in itertools.product(range(-2, 3), repeat=2):
        one, other = (np.roll(block, way * np.array(offset), (0, 1)) for way in (1, -1))
        weight = any(offset) * np.exp(-np.dot(offset, offset) / (2 * 1.6**2))
        expected += weight * np.nan_to_num(block - (one + other) / 2)[HALO:-HALO, HALO:-HALO]
        total += weight
    assert_allclose(found, expected / total, atol=1e-12)


@given(seeds)
def test_a_tables_details_are_those_of_a_weighted_quadratic(rng):
    xy, values = rng.random((2, 60)), rng.normal(size=60)
    x, y = xy - xy[:, :1]
    weights = (1 - (np.hypot(x, y) / np.sort(np.hypot(x, y))[23]) ** 2).clip(0)
    terms = np.column_stack([x**0, x, y, x * x, x * y, y * y])
    fit = np.linalg.lstsq(terms * weights[:, None], values * weights)[0][0]
    assert_allclose(
        Scatter(values[None], xy).details(values[None])[0, 0], values[0] - fit, atol=1e-3
    )


@given(seeds)
def test_the_jackknife_refits_without_each_block(rng):
    xy, columns = rng.random((2, 400)), rng.normal(size=(3, 400))
    blocks = Blocks(xy)
    members = blocks.products(xy, np.eye(400)).diagonal(axis1=1, axis2=2) == 1
    assert (members.sum(axis=1) == 25).all()

    def slope(units):
        return np.linalg.lstsq(columns[[0, 2]].T[units], columns[1, units])[0][0]

    found = Regressions(blocks.products(xy, columns), 400).estimate(1, [0], [2], 15)
    assert_allclose(found.value, slope(slice(None)), atol=1e-8)
    shifts = [(slope(~block) - found.value) * (15 / 16) ** 0.5 for block in members]
    assert_allclose(found.shifts, shifts, atol=1e-8)
