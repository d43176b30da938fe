import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import gccm_xr
from benchmarks import mechanisms
from gccm_xr import simulate
from gccm_xr.inference.bands import Bands
from gccm_xr.inference.direction import MODEL, direction
from gccm_xr.simulate.mechanisms import Mechanisms
from tests import maps

CHEAP = {"lib_sizes": [20], "samples": 1, "pred": 20, "surrogates": 19}
CELLS = np.argwhere(np.ones((64, 64))) * 1.0


def judged(ds, cause="cause", effect="effect", **options):
    return ds.gccm.xmap(cause, effect, **CHEAP | options)


def as_points(ds, n=1500):
    table = ds.stack(unit=("y", "x")).reset_index("unit")
    chosen = np.sort(np.random.default_rng(0).choice(table.sizes["unit"], n, replace=False))
    return table.isel(unit=chosen).rename(x="easting", y="northing")


@pytest.mark.parametrize(
    "form",
    [
        lambda ds: ds,
        lambda ds: ds.where(simulate.field(kind="exp4", seed=9) < 0.5),
        lambda ds: (4 * ds).round(),
        as_points,
    ],
    ids=["raster", "gaps", "ties", "points"],
)
def test_the_cause_is_named_on_both_links(form):
    result = judged(form(simulate.static(share=0.8)))
    assert result.direction.values.tolist() == ["cause->effect"] * 2
    assert 0.7 < result.direction_support[0] <= result.direction_support.sum() <= 1
    odds = np.log(result.direction_support[0] / result.direction_support[1])
    assert_allclose(result.direction_by_clue.sum("clue"), [odds, -odds])


def test_a_map_that_is_tested_on_a_sample_has_a_direction():
    assert judged(simulate.static((400, 400), share=0.8)).direction[0] == "cause->effect"


def test_a_direction_may_be_a_link_that_was_not_asked_for():
    result = judged(simulate.static(share=0.8), "effect", "cause", bidirectional=False)
    assert result.direction.item() == "cause->effect"
    assert result.direction_support.item() < 0.35


def test_swapping_the_names_swaps_the_answer_exactly():
    ds = simulate.static(link="spill", cause="exp4")
    one, other = judged(ds), judged(ds, "effect", "cause")
    assert_array_equal(one.direction_support, other.direction_support[::-1])
    assert_array_equal(one.direction, other.direction)


@pytest.mark.parametrize(
    "change",
    [
        lambda ds: 1000 * ds + 273,
        lambda ds: ds.assign(cause=-ds.cause),
        lambda ds: ds.map(lambda layer: layer.copy(data=np.rot90(layer.values))),
        lambda ds: ds.map(lambda layer: layer.copy(data=layer.values.T)),
    ],
    ids=["units", "sign", "turned", "mirrored"],
)
def test_units_sign_and_orientation_change_nothing(change):
    ds = simulate.static(link="spill", cause="exp4")
    assert_allclose(judged(change(ds)).direction_support, judged(ds).direction_support, atol=1e-7)


def test_an_increasing_transform_never_reverses_a_direction():
    bands, random, named = Bands(CELLS), Mechanisms((64, 64), np.random.default_rng(0)), 0
    for _ in range(12):
        a, b = (values.ravel() / values.std() for values in random.directed())
        forms = (a, b), (np.exp(2 * a), b), (a, np.log(b - b.min() + 0.01)), (a**3, b**3)
        causes = {direction(bands, *pair).cause for pair in forms} - {None}
        assert len(causes) <= 1
        named += len(causes)
    assert named >= 6


@pytest.mark.parametrize("name", ["A hidden driver", "Equal feedback"])
def test_dependence_without_a_direction_is_mostly_undetermined(name):
    bands, rng = Bands(CELLS), np.random.default_rng(0)
    pairs = [map(np.ravel, mechanisms.UNDIRECTED[name](rng)) for _ in range(20)]
    assert [direction(bands, *pair).cause for pair in pairs].count(None) >= 15


def test_only_a_linked_pair_has_a_direction():
    unrelated, untested = judged(simulate.independent(), "a", "b"), maps.quick(maps.raster())
    assert unrelated.direction_support.notnull().all()
    assert untested.direction_support.isnull().all()
    assert {*unrelated.direction.values, *untested.direction.values} == {"undetermined"}


def test_maps_unlike_any_in_training_are_undetermined_and_say_so():
    ds = simulate.static(cause="exp2", share=0.9)
    result = judged(ds + 30 * ((ds.x + ds.y) % 2))
    assert (result.verdict[0], result.direction[0]) == ("linked", "undetermined")
    assert "unlike those" in result.reason.values[0]


def test_with_a_control_direction_is_judged_on_what_it_leaves():
    ds, driver = simulate.static(cause="exp4", share=0.7), simulate.field(kind="exp2", seed=99)
    ds = ds.assign(effect=ds.effect + 10 * driver, driver=driver)
    result = ds.gccm.partial("cause", "effect", given="driver", **CHEAP)
    assert (judged(ds).direction[0], result.direction[0]) == ("undetermined", "cause->effect")


@pytest.mark.parametrize(
    ("file", "others"),
    [("npp_30km.tif", ["npp", "pre", "tem", "hfp"]), ("popd.csv", ["popd", "pre", "tem", "slope"])],
)
def test_nothing_drives_elevation(data_dir, file, others):
    result = judged(gccm_xr.open_dataset(data_dir / file), others, "elev", bidirectional=False)
    assert not (result.direction == result.link).any()


def test_the_model_is_plain_numbers_under_500_kB():
    assert MODEL.stat().st_size < 500_000
    with np.load(MODEL, allow_pickle=False) as stored:
        assert {values.dtype.kind for values in stored.values()} == {"f"}


def test_a_stored_direction_is_the_same(tmp_path):
    result = judged(simulate.static(share=0.8), store=tmp_path / "result.zarr")
    xr.testing.assert_identical(gccm_xr.open_result(tmp_path / "result.zarr"), result)
