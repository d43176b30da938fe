"""Every search against the oracle, through the accessor."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from gccm_xr.analyses.embed import KEYWORDS as EMBED_KEYWORDS
from gccm_xr.data import grid
from gccm_xr.kernels import sliding
from gccm_xr.kernels.permutation import Permutation
from gccm_xr.search import batches, libraries, plan, search, stream
from tests import maps, oracle
from tests.search.scenes import scenes

few = settings(max_examples=20)
# Distances keep 32 bits, and so do the weights made from them.
ATOL = 1e-8


def curve(scene, **options):
    options |= {"surrogates": 0, "bidirectional": False}
    return scene.ds.gccm.xmap("a", "b", **scene.options, **options).isel(link=0)


def assert_curve(link, scene, libraries_by_size):
    assert (link.n_lib, link.n_pred) == (len(scene.lib), len(scene.pred))
    assert_allclose(link.rho_full, scene.rho(scene.lib), atol=ATOL)
    for size, some in enumerate(libraries_by_size):
        rho = np.ma.masked_invalid([scene.rho(library) for library in some])
        found = link.isel(lib_size=size)
        assert found.n_libraries == rho.count()
        expected = [rho.mean(), rho.std()] if rho.count() else [np.nan] * 2
        assert_allclose([found.rho, found.rho_std], expected, atol=ATOL)


def assert_random_libraries(scene, ranked):
    n, sizes = len(ranked), [scene.options["k"] + 1, 12, len(ranked) - 1]
    link = curve(scene, lib_sizes=sizes, samples=3, seed=7)
    permutations = [Permutation(n, 7, libraries.LIBRARY_STREAM, sample) for sample in range(3)]
    drawn = [[ranked[p.drawn(size, 0, n)[0]] for p in permutations] for size in sizes]
    assert_allclose(link.rho_sample, [list(map(scene.rho, some)) for some in drawn], atol=ATOL)
    assert_curve(link, scene, drawn)


@given(scenes())
def test_states(scene):
    options = {name: value for name, value in scene.options.items() if name in EMBED_KEYWORDS}
    expected = np.hstack(scene.states)
    found = scene.ds.gccm.embed("b", **options).values
    assert_allclose(found.reshape(expected.shape), expected, atol=1e-12)


@given(scenes() | scenes(zoom=3))
def test_predictions_of_the_full_library(scene):
    result = scene.ds.gccm.predict("a", "b", **scene.options)
    expected = np.full(len(scene.cause), np.nan)
    expected[scene.pred] = scene.predictions(scene.lib)
    assert_allclose(result.predicted.values.ravel(), expected, atol=ATOL)


@few
@given(scenes() | scenes(zoom=3))
def test_nested_random_libraries(scene):
    assert_random_libraries(scene, scene.lib)


@pytest.fixture(params=["sliding", "trees"])
def forced_search(request, calls, monkeypatch):
    """Windows and runs go through the named search only."""
    cost = {"sliding": 1e-9, "trees": 1e9}[request.param]
    monkeypatch.setattr(batches, "_SLIDING_STEP", cost)
    monkeypatch.setattr(batches, "_SLIDING_LIBRARIES", 10)
    calls(sliding, "slide")
    counts = calls(libraries.Windows, "within")
    yield
    assert set(counts) == {{"sliding": "slide", "trees": "within"}[request.param]}


@few
@given(scenes(raster=True), st.sampled_from([0, 0.3, 1.2]))
def test_windows(forced_search, scene, stride_ratio):
    shape = scene.ds.a.shape
    sizes = [(2, 5), (6, 6), (shape[0], 3)]
    link = curve(scene, sampling="window", lib_sizes=sizes, stride_ratio=stride_ratio)
    assert_curve(link, scene, [oracle.windows(scene.lib, shape, s, stride_ratio) for s in sizes])


@settings(max_examples=8)
@given(scenes(raster=True, zoom=4))
def test_large_windows(forced_search, scene):
    link = curve(scene, sampling="window", lib_sizes=[15, 29], stride_ratio=0.2)
    shape = scene.ds.a.shape
    assert_curve(link, scene, [oracle.windows(scene.lib, shape, side, 0.2) for side in (15, 29)])


@settings(max_examples=12)
@given(scenes())
def test_runs(forced_search, scene):
    sizes = [3, 14, len(scene.lib)]
    link = curve(scene, sampling="run", lib_sizes=sizes)
    assert_curve(link, scene, [oracle.runs(scene.lib, size) for size in sizes])


def test_gathered_and_streamed_libraries(calls, monkeypatch):
    monkeypatch.setattr(grid, "TILE_SIDE", 12)
    monkeypatch.setattr(search.Search, "capacity", 13)
    monkeypatch.setattr(plan, "MERGE_BYTES", 4000)
    calls(libraries.Draws, "ranks")
    counts = calls(stream, "merge")

    @few
    @given(scenes())
    def check(scene):
        shape = scene.ds.a.shape
        # A side of 13 is cut after its seventh cell, and ranks count tile by tile.
        tiles = [
            (at >= 7) & (n > 12)
            for at, n in zip(np.unravel_index(scene.lib, shape), shape, strict=True)
        ]
        ranked = scene.lib[np.lexsort(tiles[::-1])]
        assert_random_libraries(scene, ranked)

    check()
    assert counts["ranks"]
    assert counts["merge"]


@few
@given(scenes())
def test_tune_with_a_target(scene):
    ks = [3, 4, 8]
    result = scene.ds.gccm.tune("b", target="a", **scene.options | {"k": ks}).squeeze()
    assert_array_equal(result.k, ks)
    for k in ks:
        scene.options["k"] = k
        expected = oracle.scores(scene.predictions(scene.lib), scene.cause[scene.pred])
        assert_allclose(result[["rho", "mae", "rmse"]].sel(k=k).to_array(), expected, atol=ATOL)


@pytest.mark.parametrize(
    "options",
    [
        {"E": 6, "lib_sizes": [30, 100, 300], "samples": 7},
        {"algorithm": "smap", "lib_sizes": [30, 100, 300], "samples": 7},
        {"algorithm": "smap", "k": 9, "sampling": "window", "lib_sizes": [8, 12, 20]},
        {"algorithm": "smap", "sampling": "run", "lib_sizes": [40]},
    ],
)
def test_how_tables_are_shared_changes_nothing(options, calls, monkeypatch):
    ds, counts = maps.raster((20, 20)), calls(batches.Bundle, "within")
    expected = maps.quick(ds, **options, bidirectional=False)
    assert counts["within"] == 1
    monkeypatch.setattr(batches, "SHORTEST_TASK", 2e4)
    maps.assert_same(maps.quick(ds, **options, bidirectional=False), expected, 1e-9)
    assert counts["within"] > 2
