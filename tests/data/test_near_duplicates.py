"""Layers whose coordinates differ by rounding, assembled with an outer join."""

import dask
import numpy as np
import pytest
import xarray as xr

from tests.maps import assert_same, quick, raster

ROUNDINGS = {
    "1e-9": lambda layer: layer.assign_coords(x=layer.x + 1e-9, y=layer.y - 1e-9),
    "float32": lambda layer: layer.assign_coords(x=layer.x.astype("f4"), y=layer.y.astype("f4")),
    "x only": lambda layer: layer.assign_coords(x=layer.x - 1e-7),
}


def joined(ds, rounding="float32"):
    layers = [ds.a, ROUNDINGS[rounding](ds.b), ds.c.assign_coords(x=ds.x + 3e-9)]
    merged = xr.merge(layers, join="outer")
    assert merged.sizes["x"] > 2 * ds.sizes["x"]
    return merged


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("layout", [lambda ds: ds, lambda ds: ds.chunk(7).transpose()])
def test_the_result_is_the_clean_one(rounding, layout):
    assert_same(quick(layout(joined(raster(), rounding))), quick(raster()))


def test_maps_come_lazily_on_the_clean_grid():
    ds = raster().sortby("y")
    merged = joined(ds.chunk(9))
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("data was computed")):
        states = merged.gccm.embed("b")
    xr.testing.assert_allclose(states.compute(), ds.gccm.embed("b").compute())
    xr.testing.assert_allclose(merged.gccm.predict("a", "b"), ds.gccm.predict("a", "b"))


def test_masks_from_before_or_after_the_join():
    ds = raster()
    merged, expected = joined(ds), quick(ds, lib=ds.b > 0)
    merged["mask"] = merged.b > 0
    for lib in "mask", merged.b > 0, ds.b > 0, ROUNDINGS["float32"](ds.b) > 0:
        assert_same(quick(merged, lib=lib), expected)
    assert_same(quick(ds, lib=ROUNDINGS["1e-9"](ds.b) > 0), expected)
    with pytest.raises(ValueError, match="lib lacks x="):
        quick(ds, lib=ds.b.assign_coords(x=ds.x + 0.01) > 0)


def test_near_duplicates_that_both_hold_values_are_refused():
    with pytest.raises(ValueError, match=r"different values.*join='override'"):
        quick(joined(raster()).fillna(0))


def test_fine_cells_far_from_the_origin_are_not_near_duplicates():
    far = raster().assign_coords(x=5e6 + 0.01 * np.arange(21))
    assert_same(quick(far), quick(raster()))
