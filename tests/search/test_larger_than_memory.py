"""Tiles, gathering and streaming, reached on a small map by shrinking their limits."""

from collections import Counter

import dask.array as da
import numpy as np
import pytest
import xarray as xr

from gccm_xr.analyses import study
from gccm_xr.data import grid
from gccm_xr.io.store import ResultStore
from gccm_xr.search import libraries, plan, search, stream
from tests.maps import assert_same, raster

CURVE = {"lib_sizes": [12, 60, 300], "samples": 3, "surrogates": 39}


def gappy(levels=None):
    ds = raster((30, 33), levels=levels)
    return ds.where((ds.y < 48.55) | (ds.x > 8.05))  # a whole tile is missing


@pytest.fixture
def tiled(monkeypatch):
    monkeypatch.setattr(grid, "TILE_SIDE", 16)
    monkeypatch.setattr(study, "_KEPT_VALUES", 0)


@pytest.fixture
def shrink(calls, monkeypatch):
    def shrink():
        monkeypatch.setattr(search, "POOL_VALUES", 1000)
        monkeypatch.setattr(plan, "MERGE_BYTES", 60_000)
        monkeypatch.setattr(plan, "GATHER_BYTES", 10_000)
        calls(libraries.Draws, "ranks")
        calls(stream, "search_tile")
        return calls(stream, "merge")

    return shrink


@pytest.mark.parametrize("levels", [None, 4])
def test_random_libraries_and_the_link_test(tiled, shrink, levels):
    expected = gappy(levels).gccm.xmap("a", "b", **CURVE)
    counts = shrink()
    assert_same(gappy(levels).chunk(y=7, x=20).gccm.xmap("a", "b", **CURVE), expected)
    assert set(counts) == {"ranks", "search_tile", "merge"}
    assert expected.p_value.notnull().all()


@pytest.mark.parametrize(
    "analysis",
    [
        lambda ds: ds.gccm.xmap(["a", "c"], "b", lib_sizes=[ds.a.count().item()], surrogates=39),
        lambda ds: ds.gccm.xmap("a", "b", preset="paper", lib_sizes=[20], surrogates=0),
        lambda ds: ds.gccm.tune("b", E=[2, 4], tau=[1, 2], k=[4, 7], lib=ds.c > 0),
        lambda ds: ds.gccm.predict("a", "b", stack=True, E=2),
    ],
    ids=["xmap", "windows", "tune", "predict"],
)
def test_tiles_give_the_answers_of_one_piece(request, shrink, analysis):
    """Only random draws depend on the tiles, through which ranks count."""
    expected = analysis(gappy())
    request.getfixturevalue("tiled")
    counts = shrink()
    assert_same(analysis(gappy()), expected)
    assert counts["search_tile"] > 1
    assert counts["merge"]


@pytest.mark.parametrize("options", [{"E": 4, "tau": 2}, {"stack": True, "detrend": False}])
def test_states_cross_tiles(request, options):
    ds = gappy().isel(y=slice(None, None, -1))
    expected = ds.gccm.embed("a", **options).compute()
    request.getfixturevalue("tiled")
    states = ds.chunk(y=4, x=9).gccm.embed("a", **options)
    assert states.data.numblocks == (2, 3, 1)
    xr.testing.assert_allclose(states.compute(), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize(("large", "most"), [(False, 1), (True, 4)])
def test_each_source_chunk_is_read_a_few_times(request, monkeypatch, calls, large, most):
    reads = Counter()

    def read(chunk, name, block_id):
        reads[name, block_id] += 1
        return chunk

    ds = gappy()
    for name in "abc":
        chunks = da.from_array(ds[name].values, 12)
        ds[name] = ds[name].dims, chunks.map_blocks(read, name, meta=np.empty((0, 0)))
    counts = calls(stream, "search_tile")
    if large:
        request.getfixturevalue("tiled")
        monkeypatch.setattr(search, "POOL_VALUES", 1000)
    ds.gccm.xmap(["a", "c"], "b", **CURVE)
    assert bool(counts) == large
    assert len(reads) == 27
    assert max(reads.values()) <= most


def test_large_libraries_resume_from_a_store(tiled, shrink, monkeypatch, tmp_path):
    expected, counts = gappy().gccm.xmap("a", "b", **CURVE), shrink()
    with monkeypatch.context() as patch:
        patch.setattr(ResultStore, "finish", lambda *_: None)
        gappy().gccm.xmap("a", "b", store=tmp_path, **CURVE)
    everything = counts.pop("search_tile")
    for piece in sorted((tmp_path / "pieces").iterdir())[::2]:
        piece.unlink()
    assert_same(gappy().gccm.xmap("a", "b", store=tmp_path, **CURVE), expected)
    assert 0 < counts["search_tile"] < everything
