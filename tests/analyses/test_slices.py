"""Dimensions beyond the map's."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.maps import assert_same, memory, quick, raster, table


def cube(make):
    time = pd.date_range("2020", periods=3, name="time")
    scenario = pd.Index(["low", "high"], name="scenario")
    ds = make()
    a = xr.concat([ds.a, ds.a * np.nan, ds.a + ds.c], time)
    return ds.assign(a=a.transpose(..., "time"), b=xr.concat([ds.b, ds.b**3], scenario))


@pytest.mark.parametrize("make", [raster, table])
@pytest.mark.parametrize(
    "analysis",
    [
        quick,
        lambda ds: ds.gccm.tune("b", target="a", E=[2, 3]),
        lambda ds: ds.gccm.predict("a", "b"),
    ],
    ids=["xmap", "tune", "predict"],
)
def test_each_slice_is_analysed_alone_and_an_empty_one_is_missing(make, analysis):
    ds = cube(make)
    result = analysis(ds)
    assert result.indexes["time"].equals(ds.indexes["time"])
    for at in {"time": 0, "scenario": 1}, {"time": 2, "scenario": 0}:
        assert_same(result.isel(at, drop=True), analysis(ds.isel(at, drop=True)))
    assert result.rho.isel(time=1).isnull().all()


def test_an_empty_slice_gives_its_reason():
    reasons = quick(cube(raster)).reason
    assert all("'a' has no valid value" in reason for reason in reasons.isel(time=1).values.flat)


@pytest.mark.parametrize("make", [raster, table])
def test_states_keep_their_slices(make):
    ds = cube(make)
    states = ds.gccm.embed("a").compute()
    xr.testing.assert_allclose(states.isel(time=2), ds.isel(time=2).gccm.embed("a").compute())
    assert states.isel(time=1).isnull().all()


def test_a_mask_may_vary_by_slice():
    ds = raster()
    lib = ds.c > xr.DataArray([-0.2, -0.1], dims="cut")
    result = quick(ds.assign(lib=lib), lib="lib")
    assert_same(result.isel(cut=1), quick(ds, lib=lib.isel(cut=1)))


def test_a_chunk_that_spans_slices_is_not_read_again_for_each():
    reads = []

    def read(chunk):
        reads.append(chunk.shape)
        return chunk

    ds = raster()
    cause = xr.concat([ds.a + step * ds.c for step in range(60)], "time")
    chunked = cause.copy(data=da.from_array(cause.values).map_blocks(read, meta=cause.values[:0]))
    with memory("2MB"):  # too little to keep the maps
        result = quick(ds.assign(a=chunked))
    assert 1 < len(reads) <= 3
    # So many causes of one effect also fill more than one search.
    assert_same(result.isel(time=19), quick(ds.assign(a=cause[19])))


def test_slices_that_go_in_turns_give_the_same_result():
    ds = xr.concat([raster(seed=seed) for seed in range(6)], "time")
    with memory("2MB"):
        in_turns = quick(ds, surrogates=19)
    assert_same(in_turns, quick(ds, surrogates=19))
