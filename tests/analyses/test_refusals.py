"""Errors name the argument or variable, what was found, and the way out."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from dask.callbacks import Callback

from tests.maps import quick, raster, table


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"metric": "manhatan"}, ValueError, "'manhatan'.*'euclidean', 'manhattan'"),
        ({"sampling": "windows"}, ValueError, "'random', 'window', 'run'"),
        ({"preset": "spEDM"}, ValueError, "'spedm', 'paper'"),
        ({"directions": ["north"]}, ValueError, "'north'.*'N', 'NE'"),
        ({"detrend": "yes"}, ValueError, "'auto', True, False"),
        ({"libsizes": [10]}, TypeError, "did you mean 'lib_sizes'"),
        ({"E": 30}, ValueError, "ring 29.*limit on this map is ring 20"),
        ({"E": 4, "tau": 7}, ValueError, "ring 21.*limit on this map is ring 20"),
        ({"E": 2.5}, ValueError, "E must be a whole number"),
        ({"E": {"bb": 2}}, KeyError, "did you mean 'b'"),
        ({"lib_sizes": [5, 20]}, ValueError, "holds 5.*more than k=5"),
        ({"lib_sizes": [5], "sampling": "run"}, ValueError, "holds 5.*more than k=5"),
        ({"lib_sizes": [19], "sampling": "window"}, ValueError, r"raster is \(18, 21\)"),
        ({"lib_sizes": [(4, 5), (4, 6)], "sampling": "window"}, ValueError, "same rows"),
        ({"samples": 10**9}, ValueError, "limit of 10,000"),
        *(({name: -1}, ValueError, f"{name} must.*-1") for name in ("samples", "surrogates", "k")),
        *(({name: -1}, ValueError, f"{name} must.*-1") for name in ("pred", "exclusion", "tau")),
        ({"lib": [[18, 0]]}, ValueError, "position 18; use 0 to 17"),
        ({"lib": np.ones((3, 3), bool)}, ValueError, r"\(3, 3\).*\(18, 21\)"),
        ({"graph": "some.gal"}, ValueError, "leave it out for a raster"),
        ({"cause": "b"}, ValueError, "two different variables"),
        ({"cause": "aa"}, KeyError, "did you mean 'a'"),
    ],
    ids=str,
)
def test_arguments_are_refused_before_any_data_is_read(no_compute, options, error, message):
    with pytest.raises(error, match=message):
        quick(raster().chunk(), **options)


@pytest.mark.parametrize(
    ("shape", "call", "message"),
    [
        ((10**4,) * 2, lambda g: g.xmap("a", "b", preset="spedm"), "limited to.*'random'"),
        ((10**4,) * 2, lambda g: g.xmap("a", "b", sampling="run"), "limited to.*'random'"),
        ((10**4,) * 2, lambda g: g.xmap("a", "b", lib_sizes=range(9, 10**8)), "1 to 1,000"),
        ((10**4,) * 2, lambda g: g.xmap("a", "b", surrogates=10**9), "limit of 100,000"),
        ((10**4,) * 2, lambda g: g.xmap("a", "b", stack=True, E=99), "limit of 1,000"),
        ((10**4,) * 2, lambda g: g.predict("a", "b"), "limit of 50,000,000.*region"),
        ((10**4,) * 2, lambda g: g.tune("a", E=range(2, 99), k=range(1, 999)), "limit of 10,000"),
        ((10**4,) * 2, lambda g: g.xmap("a", "b", lib_sizes=[10**9]), "limit is.*100,000,000"),
        ((10**4,) * 2, lambda g: g.xmap("a", "b", pred="all"), "limit is a map.*pred=20000"),
        ((10**4,) * 2, lambda g: g.xmap("a", "b", samples=10**4), "limit of 1e.11"),
        ((10**5, 20, 20), lambda g: g.xmap("a", "b"), "limit is 1 to 20,000"),
    ],
)
def test_oversized_requests_are_refused_before_any_data_is_read(no_compute, shape, call, message):
    layer = ("time", "y", "x")[-len(shape) :], da.zeros(shape, chunks=2500)
    with pytest.raises(ValueError, match=message):
        call(xr.Dataset({"a": layer, "b": layer}).gccm)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda ds: ds.a * 0 + 0.1, ValueError, r"'a' is constant \(0.1\)"),
        (lambda ds: ds.a * 1e-200, ValueError, "'a' runs from.*e-20.*rescale"),
        (lambda ds: ds.a * 1e200, ValueError, r"'a' runs from.*e\+199.*rescale"),
        (lambda ds: ds.a * np.nan, ValueError, "'a' has no valid value"),
        (lambda ds: 0.3 * ds.y - 7 * ds.x, ValueError, "'a' is an exact plane.*detrend=False"),
        (lambda ds: (ds.y / 3 + ds.x).astype("f4"), ValueError, "'a' is an exact plane"),
        (lambda ds: (ds.b * 0 + 7.1).fillna(ds.x), ValueError, "'a' is constant.*share"),
        (lambda ds: (ds.y * ds.x).where(ds.b.isnull()), ValueError, "share no valid.*misaligned"),
        (lambda ds: ds.a.astype(str), TypeError, "'a' holds text"),
        (lambda ds: ds.a.assign_attrs(flag_meanings="sea land"), TypeError, "'a' is categorical"),
        (lambda ds: ds.a.isel(x=0, drop=True), ValueError, "'a' lies on.*one grid"),
    ],
)
def test_unusable_layers(change, error, message):
    ds = raster()
    with pytest.raises(error, match=message):
        quick(ds.assign(a=change(ds)))


@pytest.mark.parametrize(
    ("change", "options", "error", "message"),
    [
        ({}, {"lib_sizes": [151]}, ValueError, "151.*limit is the 150"),
        ({}, {"lib_sizes": [99], "lib": range(90)}, ValueError, "99.*limit is the 90 valid"),
        ({}, {"E": 40, "k": 5}, ValueError, "limit on this map is ring"),
        ({}, {"exclusion": 99}, ValueError, "exclusion=99.*limit on this map"),
        ({}, {"lib": [1, 2, 3]}, ValueError, "3 valid units.*more than k=5"),
        ({}, {"lib": "c"}, ValueError, "lib must be a boolean mask"),
        ({}, {"stack": True}, ValueError, "need a raster"),
        ({}, {"sampling": "window"}, ValueError, "needs a raster"),
        ({"a": ("unit", pd.Categorical([1, 2] * 75))}, {}, TypeError, "'a' is categorical"),
    ],
)
def test_limits_of_a_table(change, options, error, message):
    with pytest.raises(error, match=message):
        quick(table().assign(change), **options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda ds: ds.drop_isel(x=9), "'x' has a gap"),
        (lambda ds: ds.drop_vars(["x", "y"]).rename(x="p", y="q").expand_dims(r=2), "candidates"),
        (lambda ds: ds[["a"]].merge(ds.b.assign_coords(x=ds.x + 0.03), join="outer"), "misalig"),
        (lambda ds: ds[["a"]].merge(ds.b.assign_coords(x=ds.x + 0.05), join="outer"), "misalig"),
    ],
)
def test_unusable_grids(change, message):
    with pytest.raises(ValueError, match=message):
        quick(change(raster()))


class Begun(Exception):
    """The call has passed its checks."""


def stop_after_the_survey(key, *_):
    if str(key).startswith("read_units"):
        raise Begun


# On 250 x 250 cells. With stacked rings and E = 15, a unit takes 848 numbers.
LONG = {"stack": True, "E": 15, "lib_sizes": [99]}


@pytest.mark.parametrize(
    ("options", "most", "message"),
    [
        (lambda n: LONG | {"pred": n}, 58_962, "pred holds 58,963 units.*is 58,962; give a count"),
        (lambda n: LONG | {"sampling": "run", "lib": range(n)}, 47_169, "47,169 library.*'random'"),
        (
            lambda n: {"sampling": "run", "lib_sizes": range(9, 9 + n), "pred": 9},
            800,
            "needs 50,062,500 libraries.*fewer sizes",
        ),
        (
            lambda n: {"sampling": "run", "lib_sizes": range(9, 9 + n), "pred": "all"},
            256,
            r"1.0e\+12 predictions.*fewer sizes",
        ),
        (
            lambda n: {"algorithm": "smap", "lib_sizes": [50_000], "samples": n, "pred": "all"},
            3198,
            r"needs 1.0e\+13 weights",
        ),
    ],
)
def test_work_is_allowed_up_to_each_limit(options, most, message):
    ds = raster((250, 250), missing=0)
    with pytest.raises(Begun), Callback(pretask=stop_after_the_survey):
        quick(ds, bidirectional=False, **options(most))
    with pytest.raises(ValueError, match=message):
        quick(ds, bidirectional=False, **options(most + 1))


@pytest.mark.parametrize("options", [{}, {"E": "auto"}])
@pytest.mark.parametrize("flat", [1.0, np.nan])
def test_a_pair_that_cannot_be_analysed_says_why_and_spares_the_others(flat, options):
    ds, options = raster().assign(flat=lambda ds: flat + 0 * ds.a), options | {"surrogates": 39}
    result = quick(ds, ["flat", "a"], **options)
    xr.testing.assert_allclose(result.isel(link=[2, 3]), quick(ds, **options), atol=1e-9)
    assert result.rho[:2].isnull().all()
    assert list(result.verdict[:2]) == ["not tested"] * 2
    assert (
        result.reason[0].item().startswith("'flat' is constant" if flat == 1 else "'flat' has no")
    )


def test_a_pair_too_small_for_the_tuned_k_spares_the_others():
    ds = raster(missing=0)
    ds["few"] = ds.c.where((ds.y > 49.85) & (ds.x < 7.15))
    result = quick(ds, ["few", "a"], E={"a": "auto", "b": "auto", "few": "auto"})
    assert "has 4 valid units" in result.reason[0].item()
    assert result.rho[2:].notnull().all()
