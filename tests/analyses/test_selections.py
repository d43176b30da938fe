"""`lib` and `pred` in every form."""

import numpy as np
import pytest

from tests.maps import assert_same, quick, raster, table

FORMS = {
    "name": lambda mask: "mask",
    "array": lambda mask: mask.values,
    "zeros and ones": lambda mask: mask.values.astype(int),
    "lazy": lambda mask: mask.chunk(7),
    "reordered": lambda mask: mask.T[::-1],
    "positions": lambda mask: np.flatnonzero(mask.values)[::-1].tolist() * 2,
}
MAPS = {"raster": raster, "south-up": lambda: raster().sortby("y"), "table": table}


@pytest.fixture(scope="module", params=[(m, a) for m in MAPS for a in ("lib", "pred")], ids=str)
def case(request):
    name, argument = request.param
    ds = MAPS[name]()
    ds["mask"] = ds.c > ds.c.quantile(0.3, skipna=True).item()
    return ds, argument, quick(ds, **{argument: ds["mask"]})


def test_counts(case):
    ds, argument, result = case
    assert (result.n_pred == ds["mask"].sum()).all()
    assert (result.n_lib == (ds["mask"].sum() if argument == "lib" else ds.a.count())).all()


@pytest.mark.parametrize("form", FORMS)
def test_forms(case, form):
    ds, argument, expected = case
    assert_same(quick(ds, **{argument: FORMS[form](ds["mask"])}), expected)


@pytest.mark.parametrize("step", [1, -1])
def test_pairs_count_rows_as_stored(step):
    ds = raster().isel(y=slice(None, None, step))
    mask = ds.c > -0.1
    assert_same(quick(ds, lib=np.argwhere(mask.values)), quick(ds, lib=mask))


def test_a_count_is_a_seeded_sample_of_the_library():
    ds = raster()
    lib = ds.c > -0.1
    sampled = ds.gccm.predict("a", "b", lib=lib, pred=50).observed.notnull()
    assert sampled.sum() == (sampled & lib).sum() == 50
    expected = quick(ds, lib=lib, pred=sampled)
    assert_same(quick(ds, lib=lib, pred=50), expected)
    large = raster((160, 160))
    assert_same(quick(large), quick(large, pred=20_000))
    assert (quick(ds, lib=lib, pred="all").n_pred == lib.sum()).all()


def test_masked_entries_of_a_mask_select_nothing():
    ds = raster()
    mask = np.ma.array(np.ones(ds.a.shape, bool), mask=ds.c.values > 0)
    assert (quick(ds, lib=mask).n_lib == (ds.c <= 0).sum()).all()
