import dask.array as da
import numpy as np
import pytest

from gccm_xr.cli import main
from tests.maps import assert_same, quick, raster, table


def unreadable(ds):
    def fail():
        pytest.fail("read the data")

    def lazy(array):
        return array.copy(data=da.map_blocks(fail, chunks=array.shape, meta=np.empty(array.shape)))

    return ds.map(lazy)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: g.xmap("a", "b", stride_ratio=0.5), "stride_ratio needs"),
        (lambda g: g.xmap("a", "b", stride_ratio=0.5, sampling="run"), "stride_ratio needs"),
        (lambda g: g.xmap("a", "b", samples=5, sampling="run"), "samples needs"),
        (lambda g: g.partial("a", "b", given="c", samples=5, preset="spedm"), "samples needs"),
        (lambda g: g.predict("a", "b", theta=2), "theta needs algorithm='smap'"),
        (lambda g: g.tune("a", overwrite=True), "overwrite needs store="),
        (lambda g: g.false_neighbors("a", storage_options={"anon": True}), "options.*store="),
        (lambda g: g.xmap("a", "b", E={"c": 2}), r"E is given for \['c'\]"),
        (lambda g: g.predict("a", "b", k={"a": 5}), r"k is given for \['a'\].*of \['b'\]"),
        (lambda g: g.xmap("a", "b", k={"A": 5}, bidirectional=False), "k is given for"),
        (lambda g: g.false_neighbors("a", tau={"b": 2}), r"tau is given for \['b'\]"),
    ],
)
@pytest.mark.parametrize("make", [raster, table])
def test_a_keyword_that_would_do_nothing_is_refused_before_reading(make, call, message):
    with pytest.raises(ValueError, match=message):
        call(unreadable(make()).gccm)


def test_defaults_may_be_spelt_out():
    defaults = {"stride_ratio": 0, "theta": 1, "overwrite": False, "storage_options": {}}
    assert_same(quick(raster(), E={"c": 3}, **defaults), quick(raster()))


def test_one_mapping_may_serve_calls_on_several_variables():
    assert_same(quick(raster(), E={"c": 4, "b": 2}), quick(raster(), E={"b": 2}))


def test_the_rings_of_a_cause_set_the_exclusion_of_a_one_way_link():
    assert quick(raster((30, 30)), E={"a": 4}, bidirectional=False).exclusion == 8


def test_a_mapping_may_describe_both_ends_of_a_one_way_link():
    both, one = (quick(raster(), E={"a": 4, "b": 2}, bidirectional=b) for b in (True, False))
    np.testing.assert_allclose(one.rho[0], both.rho[0], atol=1e-9)


@pytest.mark.parametrize("idle", ["--stride-ratio=1", "--theta=2", "--samples=2 --preset=spedm"])
def test_the_shell_can_follow_the_advice(idle, tmp_path, capsys):
    raster().to_netcdf(tmp_path / "maps.nc")
    words = f"--cause a --effect b --surrogates 0 --lib-sizes 12 {idle}".split()
    assert main(["xmap", str(tmp_path / "maps.nc"), *words]) == 1
    advice = capsys.readouterr().err.split(" needs ")[1].split(";")[0]
    assert main(["xmap", str(tmp_path / "maps.nc"), *words, advice]) == 0
