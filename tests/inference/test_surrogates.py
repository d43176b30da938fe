import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gccm_xr import simulate
from gccm_xr.inference.blocks import map_blocks
from gccm_xr.inference.geometry import SampleGeometry
from gccm_xr.inference.scores import Scores
from gccm_xr.inference.surrogates import Surrogates
from gccm_xr.kernels.semivariance import semivariances

SHAPE = (48, 48)
PLACES = [axis.ravel().astype(float) for axis in np.indices(SHAPE)[::-1]]


def roughness(maps):
    """Mean squared differences along both axes and a diagonal, at two lags."""
    images = maps.reshape(*SHAPE, -1)
    lags = [
        (step * down, step * across) for step in (1, 4) for down, across in [(0, 1), (1, 0), (1, 1)]
    ]
    return [np.mean((images[i:, j:] - images[: 48 - i, : 48 - j]) ** 2) for i, j in lags]


@pytest.mark.parametrize("kind", ["white", "exp4", "aniso16", "zero"])
def test_surrogates_are_as_rough_as_the_map_and_unrelated_to_it(kind):
    rng = np.random.default_rng(0)
    scores = Scores(simulate.field(SHAPE, kind).values.ravel(), PLACES)
    surrogates = Surrogates(scores, SampleGeometry(PLACES, rng), rng)
    drawn = surrogates.draw(100, rng)
    assert_allclose(roughness(drawn), roughness(surrogates.observed), rtol=0.2)
    assert abs(np.corrcoef(surrogates.observed, drawn.T)[0, 1:].mean()) < 0.03
    assert_allclose(np.array([np.ones(48 * 48), *PLACES]) @ drawn, 0, atol=1e-7)


@given(st.integers(0, 2**32), st.integers(1, 20))
def test_semivariances(seed, count):
    rng = np.random.default_rng(seed)
    maps, pairs = rng.normal(size=(30, count)), rng.integers(30, size=(50, 2))
    halves = (maps[pairs[:, 0]] - maps[pairs[:, 1]]) ** 2 / 2
    found = semivariances(maps, pairs, np.array([0, 7, 50]))
    assert_allclose(found, [halves[:7].mean(), halves[7:].mean()])


def test_blocks_are_compact_and_equal():
    blocks = map_blocks(PLACES)
    assert sorted(np.concatenate(blocks)) == list(range(48 * 48))
    assert {(len(b), np.ptp(PLACES[0][b]), np.ptp(PLACES[1][b])) for b in blocks} == {(64, 7, 7)}


@pytest.mark.parametrize("layout", ["stripes", "twin points"])
def test_a_class_of_pairs_without_variation_does_not_collapse_the_surrogates(layout):
    rng = np.random.default_rng(0)
    if layout == "stripes":
        places, values = PLACES, np.sin(PLACES[1] / 3) + PLACES[1] / 20
    else:
        xy = np.repeat(rng.random((2, 150)) * 47, 2, axis=1)
        values = simulate.field(SHAPE).values[tuple(xy.astype(int))] + xy[0] / 20
        xy[0, :100:2] += 0.4
        places = list(xy + rng.random(300) * 0.01)
    drawn = Surrogates(Scores(values, places), SampleGeometry(places, rng), rng).draw(50, rng)
    assert drawn.std(axis=1).mean() > 0.4
    assert abs(np.corrcoef(drawn.T)[0, 1:].mean()) < 0.2
