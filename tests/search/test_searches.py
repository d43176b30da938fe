"""Every search against the oracle, through the accessor."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from gccm_xr.estimators import ESTIMATORS, Simplex
from gccm_xr.kernels.permutation import Permutation
from gccm_xr.options import KEYWORDS
from gccm_xr.search import libraries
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
    options = {name: value for name, value in scene.options.items() if name in KEYWORDS["embed"]}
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


class WithoutSliding(Simplex):
    slides = False


@pytest.fixture(params=["simplex", "without sliding"])
def algorithm(request, monkeypatch):
    """Windows and runs go through the sliding kernel where it is faster, or else never."""
    monkeypatch.setitem(ESTIMATORS, "without sliding", WithoutSliding)
    with maps.tasks_run() as counts:
        yield request.param
    assert bool(counts["sliding_skill"]) == (request.param == "simplex")


@few
@given(scenes(raster=True), st.sampled_from([0, 0.3, 1.2]))
def test_windows(algorithm, scene, stride_ratio):
    shape = scene.ds.a.shape
    sizes = [(2, 5), (6, 6), (shape[0], 3)]
    link = curve(
        scene, algorithm=algorithm, sampling="window", lib_sizes=sizes, stride_ratio=stride_ratio
    )
    assert_curve(link, scene, [oracle.windows(scene.lib, shape, s, stride_ratio) for s in sizes])


@settings(max_examples=8)
@given(scenes(raster=True, zoom=4))
def test_large_windows(algorithm, scene):
    link = curve(
        scene, algorithm=algorithm, sampling="window", lib_sizes=[15, 29], stride_ratio=0.2
    )
    shape = scene.ds.a.shape
    assert_curve(link, scene, [oracle.windows(scene.lib, shape, side, 0.2) for side in (15, 29)])


@settings(max_examples=12)
@given(scenes())
def test_runs(algorithm, scene):
    sizes = [3, 14, len(scene.lib)]
    link = curve(scene, algorithm=algorithm, sampling="run", lib_sizes=sizes)
    assert_curve(link, scene, [oracle.runs(scene.lib, size) for size in sizes])


def test_more_windows_than_one_call_of_the_sliding_kernel_takes(monkeypatch):
    monkeypatch.setitem(ESTIMATORS, "without sliding", WithoutSliding)
    ds, options = maps.raster((520, 520), missing=0), {"sampling": "window", "lib_sizes": [3]}
    options |= {"pred": 8, "bidirectional": False}
    with maps.tasks_run() as counts:
        slid = maps.quick(ds, **options)
    assert counts["sliding_skill"] > 1
    maps.assert_same(slid, maps.quick(ds, **options, algorithm="without sliding"))


def test_gathered_and_streamed_libraries():
    @settings(max_examples=12)
    @given(scenes())
    def check(scene):
        shape, ranked = scene.ds.a.shape, scene.lib
        if len(shape) == 2:  # ranks count tile by tile
            row, column = np.unravel_index(scene.lib, shape)
            ranked = scene.lib[np.lexsort((column >= 7, row >= 7))]
            masks = {name: (("y", "x"), scene.options[name] * 1.0) for name in ("lib", "pred")}
            scene.ds = maps.across_tiles(scene.ds.assign(masks))
            scene.options |= {"lib": "lib", "pred": "pred"}
        lags = sum(ring.shape[1] for ring in scene.states)
        with maps.memory(13 * 125 * (lags + 7)):  # room for 13 units in a task
            assert_random_libraries(scene, ranked)

    with maps.tasks_run() as counts:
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
        assert_allclose(result[["rho", "mae", "rmse"]].sel(k=k).to_dataarray(), expected, atol=ATOL)


@pytest.mark.parametrize(
    "options",
    [
        {"E": 6, "lib_sizes": [30, 2500], "samples": 900},
        {"algorithm": "smap", "lib_sizes": [30, 2500], "samples": 900},
        {"algorithm": "smap", "k": 9, "sampling": "window", "lib_sizes": [20, 25, 30, 35]},
        {"algorithm": "smap", "sampling": "run", "lib_sizes": [300, 400]},
    ],
)
def test_how_tables_are_shared_changes_nothing(options):
    """Two million members share a table of distances."""
    ds = maps.raster((56, 56), missing=0)

    def curve_of(**more):
        with maps.tasks_run() as counts:
            result = maps.quick(ds, **options | more, pred=16, bidirectional=False)
        return result.isel(link=0), counts["index"]

    together, tables = curve_of()
    assert tables > 1
    for size in options["lib_sizes"]:
        alone, tables = curve_of(lib_sizes=[size], **{"samples": 7} if "samples" in options else {})
        assert tables == 1
        if "samples" in options:
            assert_allclose(together.rho_sample.sel(lib_size=size)[:7], alone.rho_sample[0], 1e-9)
        else:
            assert_allclose(together.rho.sel(lib_size=size), alone.rho[0], atol=1e-9)
