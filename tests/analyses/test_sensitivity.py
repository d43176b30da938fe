"""Each variant of `sensitivity` is the `xmap` call with that one setting changed."""

import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.stats import rankdata

import gccm_xr
from tests import maps

BASE = {"E": 3, "k": 5, "exclusion": 6, "lib_sizes": [25], "samples": 1}


@pytest.fixture(scope="module")
def ds():
    return maps.raster((36, 40), missing=0)


@pytest.fixture(scope="module")
def result(ds):
    return ds.gccm.sensitivity("a", "b")


@pytest.mark.parametrize(
    ("variant", "change", "setting"),
    [
        ("base", None, {}),
        ("E=5", None, {"E": 5}),
        ("tau=2", None, {"tau": 2}),
        ("k=20", None, {"k": 20}),
        ("exclusion=0", None, {"exclusion": 0}),
        ("detrend=False", None, {"detrend": False}),
        ("coarsen=2", lambda ds: ds.coarsen(x=2, y=2).mean(), {}),
        (
            "transform=rank",
            lambda ds: ds.map(lambda v: v.copy(data=rankdata(v).reshape(v.shape))),
            {},
        ),
    ],
)
def test_a_variant_is_one_call(ds, result, variant, change, setting):
    expected = (change(ds) if change else ds).gccm.xmap("a", "b", **BASE | setting)
    found = result.sel(variant=variant)
    assert_allclose(found.rho_full, expected.rho_full, atol=1e-9)
    assert (found.verdict, found.direction) == (expected.verdict[0], expected.direction[0])
    assert all(found[name] == value for name, value in setting.items())


def test_a_variant_that_the_map_cannot_hold_says_why(ds):
    result = ds.gccm.sensitivity("a", "b", E=[2, 60], exclusion=50, coarsen=[6], surrogates=19)
    assert list(result.variant.values) == ["base", "E=2", "E=60", "exclusion=50", "coarsen=6"]
    assert list(result.rho_full[0].notnull().values) == [True, True, False, False, False]
    assert "ring 59" in result.reason.sel(variant="E=60").item()
    assert result.verdict.sel(variant="coarsen=6") == "not tested"


def test_a_preset_is_the_base(ds):
    result = ds.gccm.sensitivity("a", "b", exclusion=[2], preset="spedm", surrogates=0)
    expected = maps.quick(ds, preset="spedm", lib_sizes=[10])
    assert list(result.exclusion.values) == [0, 2]
    assert_allclose(result.rho_full.sel(variant="base"), expected.rho_full)


def test_tables_slices_stores_and_reports(tmp_path):
    table = maps.table()
    table["b"] = xr.concat([table.b, table.b**2], "time")
    result = table.gccm.sensitivity("a", "b", store=tmp_path / "r", surrogates=19)
    assert (result["coarsen"] == 1).all()
    xr.testing.assert_identical(gccm_xr.open_result(tmp_path / "r"), result)
    assert len(result.gccm.summary()) == result.rho_full.size
    result.gccm.report(tmp_path / "page.html")
    assert "in every variant" in (tmp_path / "page.html").read_text()
    with pytest.raises(ValueError, match="needs a raster"):
        table.gccm.sensitivity("a", "b", coarsen=2)
