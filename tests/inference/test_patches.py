import itertools

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from rasterio.enums import Resampling

from benchmarks import calibration, unrelated
from gccm_xr import simulate
from gccm_xr.inference.patches import distinct_units

CHEAP = {"lib_sizes": [20, 90], "samples": 2, "pred": 100}
PLACES = np.indices((64, 64), float).reshape(2, -1)


def painted(regions):
    rng = np.random.default_rng(0)
    paint = unrelated.on_regions(regions, rng)
    return xr.Dataset({name: paint(rng) for name in "abc"})


def kept(a, b):
    return distinct_units([np.ravel(a), np.ravel(b)], PLACES, 100)


def test_a_patch_counts_once_at_its_middle():
    rng = np.random.default_rng(0)
    a, b = (np.kron(rng.random((22, 22)), np.ones((3, 3)))[1:-1, 1:-1] for _ in "ab")
    row, column = PLACES[:, kept(a, b)]
    inside = (np.minimum(row, column) > 1) & (np.maximum(row, column) < 62)
    assert (len(row), inside.sum()) == (22 * 22, 20 * 20)
    assert not (np.r_[row[inside], column[inside]] % 3).any()


def test_nested_grids_count_as_the_finer_one():
    rng = np.random.default_rng(0)
    assert len(kept(*(unrelated.enlarged(side, 64)(rng) for side in (4, 16)))) == 16 * 16


@pytest.mark.parametrize("tie", [np.round, np.sign, lambda v: v.clip(0.8), lambda v: v // 0.1])
@pytest.mark.parametrize("r", [0, 0.9, 1])
def test_maps_that_merely_tie_keep_every_unit(tie, r):
    a, noise = (simulate.field((64, 64), "exp8", seed=seed).values for seed in (0, 1))
    assert len(kept(tie(a), tie(r * a + (1 - r * r) ** 0.5 * noise))) == a.size


def test_a_shared_region_of_zeros_stays_beside_a_few_patches():
    wet, *pair = (simulate.field((64, 64), "exp8", seed=seed).values for seed in range(3))
    for values in pair:
        values[wet < 0] = 0
        values[:3, :3] = 9
    assert len(kept(*pair)) == wet.size - 8


@pytest.mark.parametrize("regions", [5, 12, 40])
@pytest.mark.parametrize(
    ("how", "sides"),
    [("bilinear", (80, 80)), ("average", (150, 90)), ("cubic", (80, 80)), ("nearest", (50, 40))],
)
def test_borders_that_resampling_blurs_or_shifts_add_no_patches(regions, how, sides):
    rng = np.random.default_rng(1)
    drawn = (unrelated.on_regions(regions, np.random.default_rng(0), side) for side in sides)
    a, b = (unrelated.resampled(maker, Resampling[how])(rng) for maker in drawn)
    assert regions / 2 <= len(kept(a, b)) <= regions


def test_land_that_varies_stays_beside_flat_lakes():
    a, b = (simulate.field((64, 64), "exp8", seed=seed).values for seed in (0, 1))
    for level, (top, left) in enumerate(itertools.product(range(0, 64, 16), (0, 8, 16))):
        a[top : top + 7, left : left + 7], b[top : top + 7, left : left + 7] = level, level % 5
    column = PLACES[1, kept(a, b)]
    assert (column >= 32).sum() == 32 * 64
    assert len(column) < a.size - 12 * 48


@pytest.mark.parametrize("kind", ["exp8", "gau6", "pow4"])
@pytest.mark.parametrize("r", [0.7, 0.85, 0.95])
def test_linked_maps_that_saturate_keep_every_unit(kind, r):
    a, noise = (simulate.field((64, 64), kind, seed=seed).values for seed in (0, 1))
    b = r * a + (1 - r * r) ** 0.5 * noise
    assert len(kept(a.clip(-0.5, 0.5), b.clip(-0.5, 0.5))) == a.size


def test_the_units_of_coordinates_do_not_choose_between_two_points():
    rng = np.random.default_rng(0)
    xy = rng.random((2, 200)).repeat(2, axis=1) + rng.random((2, 400)) / 1000
    pair = rng.random((2, 200)).repeat(2, axis=1)
    for scale in 1, 1000, 0.3048:
        assert distinct_units(pair, xy * scale, 100).tolist() == list(range(0, 400, 2))


def test_one_map_of_regions_keeps_every_unit():
    assert len(kept(painted(30).a, simulate.field((64, 64), "exp8"))) == 64 * 64


@pytest.mark.parametrize("tie", [lambda ds: ds, np.round])
def test_too_few_patches_are_not_tested(tie):
    ds = tie(painted(30))
    for result in ds.gccm.xmap("a", "b", **CHEAP), ds.gccm.partial("a", "b", given="c", **CHEAP):
        assert (result.verdict == "not tested").all()
        assert "constant on the same patches" in result.reason.values[0]


def test_a_control_with_a_class_for_each_patch_leaves_nothing_to_test():
    result = painted(115).gccm.partial("a", "b", given="c", **CHEAP)
    assert (result.verdict == "not tested").all()
    assert "the controls need" in result.reason.values[0]


def test_a_link_between_patches_is_found_and_other_pairs_are_as_if_alone():
    ds = painted(200)
    ds["b"], ds["c"] = (
        np.tanh(ds.a) + 0.3 * ds.b,
        ds.c.copy(data=simulate.field((64, 64), "exp8", seed=1)),
    )
    together = ds.gccm.xmap("a", ["b", "c"], bidirectional=False, **CHEAP)
    assert together.verdict.values.tolist() == ["linked", "no link detected"]
    alone = [ds.gccm.xmap("a", name, bidirectional=False, **CHEAP).rho_test.item() for name in "bc"]
    assert_allclose(together.rho_test, alone)


def test_unrelated_maps_on_the_same_patches_are_seldom_linked():
    coarse = unrelated.enlarged(10, 120)
    rates = calibration.false_links(
        unrelated.Unrelated(coarse, coarse), 100, np.random.default_rng(0)
    )
    assert rates["Linked"] <= 9
