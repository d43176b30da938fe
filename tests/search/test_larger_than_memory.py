"""Tiles, gathering and streaming, reached on a small map that lies where four tiles meet."""

from collections import Counter

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from dask.callbacks import Callback

from tests.maps import SEAM, across_tiles, assert_same, memory, raster, tasks_run

CURVE = {"lib_sizes": [12, 60, 300], "samples": 3, "surrogates": 39}


def gappy(levels=None):
    ds = raster((30, 33), levels=levels)
    ds = ds.where((ds.y < 48.55) | (ds.x > 8.45))  # a whole tile is missing
    return ds.drop_vars(["y", "x"])


def tiled(ds):
    return across_tiles(ds, before=15)


def cropped(maps):
    return maps.isel(y=slice(SEAM - 15, SEAM + 15), x=slice(SEAM - 15, SEAM + 18))


@pytest.mark.parametrize("levels", [None, 4])
def test_random_libraries_and_the_link_test(levels):
    ds = tiled(gappy(levels))
    expected = ds.gccm.xmap("a", "b", **CURVE)
    with memory("300kB"), tasks_run() as counts:
        assert_same(ds.chunk(y=507, x=520).gccm.xmap("a", "b", **CURVE), expected)
    assert counts.keys() >= {"ranks", "search_tile", "merge"}
    assert expected.p_value.notnull().all()


@pytest.mark.parametrize(
    "analysis",
    [
        lambda ds: ds.gccm.xmap(["a", "c"], "b", lib_sizes=[ds.a.count().item()], surrogates=39),
        lambda ds: ds.gccm.tune("b", E=[2, 4], tau=[1, 2], k=[4, 7], lib=ds.c > 0),
        lambda ds: ds.gccm.predict("a", "b", stack=True, E=2),
    ],
    ids=["xmap", "tune", "predict"],
)
def test_tiles_give_the_answers_of_one_piece(analysis):
    """Only random draws depend on the tiles, through which ranks count."""
    expected = analysis(gappy())
    with memory("300kB"), tasks_run() as counts:
        found = analysis(tiled(gappy()))
    assert_same(cropped(found) if "y" in found.dims else found, expected)
    assert counts["search_tile"] > 1
    assert counts["merge"]


def test_windows_that_cross_tiles():
    """Two tiles of a long raster, against the one that its part with data would be."""
    small = gappy().assign(few=lambda ds: (ds.c > 0.3) * 1.0)
    ds = small.pad(x=(SEAM - 15, SEAM - 18))
    options = {"preset": "paper", "surrogates": 0, "pred": "few"}
    one_piece = small.pad(x=19).gccm.xmap("a", "b", lib_sizes=[20], **options)
    with memory("600kB"), tasks_run() as counts:
        found = ds.gccm.xmap("a", "b", lib_sizes=[20], **options)
    assert counts["search_tile"] > 1
    assert_same(found, one_piece)


@pytest.mark.parametrize("options", [{"E": 4, "tau": 2}, {"stack": True, "E": 2, "detrend": False}])
def test_states_cross_tiles(options):
    states = tiled(gappy()).chunk(y=400, x=900).gccm.embed("a", **options)
    assert states.data.numblocks == (2, 2, 1)
    expected = gappy().gccm.embed("a", **options)
    xr.testing.assert_allclose(cropped(states).compute(), expected.compute(), rtol=0, atol=1e-12)


@pytest.mark.parametrize(("size", "most"), [("1.5GB", 1), ("2MB", 4)])
def test_each_source_chunk_is_read_a_few_times(size, most):
    reads = Counter()

    def read(chunk, name, block_id):
        reads[name, block_id] += 1
        return chunk

    ds = raster((9, 1030))
    for name in "abc":
        chunks = da.from_array(ds[name].values, 120)
        ds[name] = ds[name].dims, chunks.map_blocks(read, name, meta=np.empty((0, 0)))
    with memory(size), tasks_run() as counts:
        ds.gccm.xmap(["a", "c"], "b", **CURVE, pred=50)
    assert bool(counts["search_tile"]) == (most > 1)
    assert len(reads) == 27
    assert max(reads.values()) <= most


def test_large_libraries_resume_from_a_store(tmp_path):
    class Stop(Exception):
        pass

    def stop_half_way(*_):
        if 2 * counts["search_tile"] > everything:
            raise Stop

    ds = tiled(gappy())
    with memory("300kB"), tasks_run() as counts:
        expected = ds.gccm.xmap("a", "b", **CURVE)
        everything = counts.pop("search_tile")
        with pytest.raises(Stop), Callback(posttask=stop_half_way):
            ds.gccm.xmap("a", "b", store=tmp_path, **CURVE)
        counts.clear()
        assert_same(ds.gccm.xmap("a", "b", store=tmp_path, **CURVE), expected)
    assert 0 < counts["search_tile"] < everything
