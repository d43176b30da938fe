import json

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import sparse, stats

from gccm_xr import simulate
from gccm_xr.data.maps import Inputs, survey
from gccm_xr.inference.link_test import link_test
from gccm_xr.inference.verdict import benjamini_hochberg, surrogate_p
from gccm_xr.run import Runner
from tests import maps, oracle

CHEAP = {"lib_sizes": [20, 90], "samples": 2}
OF_THE_TEST = ["p_value", "rho_test", "rho_null_low", "rho_null_high"]


def test_rho_test_is_cross_mapping_on_detrended_normal_scores():
    ds = maps.raster((22, 24))
    valid, places = np.flatnonzero(ds.a.notnull()), oracle.cells(ds.a.shape)

    def scores(layer):
        ranks = stats.rankdata(layer.values.ravel(), nan_policy="omit")
        return oracle.detrend(stats.norm.ppf((ranks - 0.5) / len(valid)), places)

    cause, states = scores(ds.a), oracle.grid_states(scores(ds.b).reshape(ds.a.shape), [0, 1, 2])
    distance, steps = oracle.distances(states, valid), oracle.grid_steps(ds.a.shape)
    expected = oracle.rho(oracle.predict(distance, steps, cause, valid, valid, 5, 6), cause[valid])
    link = ds.gccm.xmap("a", "b", **CHEAP).sel(link="a->b")
    assert_allclose(link.rho_test, expected, atol=1e-8)
    assert link.rho_null_low < 0 < link.rho_null_high < link.rho_test
    assert (link.verdict, link.p_value, link.reason) == ("linked", 0.01, "")


@pytest.mark.parametrize("make", [maps.raster, lambda: maps.table(500)])
def test_the_test_ignores_the_settings_of_the_curves_and_monotone_transforms(make):
    ds = make()
    expected = ds.gccm.xmap("a", "c", **CHEAP)[OF_THE_TEST]
    other = {"E": 2, "k": 7, "metric": "manhattan", "exclusion": 0, "pred": 50, "detrend": False}
    found = np.exp(3 * ds).gccm.xmap("c", "a", **CHEAP, **other)[OF_THE_TEST]
    assert expected.p_value.notnull().all()
    xr.testing.assert_allclose(found.sel(link=expected.link), expected, atol=1e-9)


@pytest.mark.parametrize(("side", "sampled"), [(141, False), (160, True)])
def test_maps_of_over_20000_units_are_tested_on_a_sample(side, sampled):
    ds = simulate.static((side, side), cause="exp2", share=0.8)
    one, other = (
        ds.gccm.xmap("cause", "effect", **CHEAP, pred=9, surrogates=39, seed=s) for s in (0, 1)
    )
    assert (one.verdict == "linked").all()
    difference = abs(one.rho_test - other.rho_test).max()
    assert 1e-6 < difference < 0.1 if sampled else difference < 1e-9


def test_many_pairs_get_enough_surrogates_for_one_link_to_stand_out():
    ds = simulate.static((24, 24), cause="exp2", share=0.9)
    ds = ds.assign({f"noise{i}": simulate.field((24, 24), "exp2", seed=10 + i) for i in range(7)})
    result = ds.gccm.xmap(list(ds.drop_vars("effect")), "effect", bidirectional=False, **CHEAP)
    assert json.loads(result.attrs["settings"])["surrogates"] == 319
    assert (result.n_surrogates[0], result.n_surrogates.median()) == (319, 199)
    assert result.verdict.values.tolist() == ["linked"] + ["no link detected"] * 7
    assert_allclose(result.q_value, stats.false_discovery_control(result.p_value), atol=1e-11)


def ring_of(n):
    return sparse.eye_array(n, k=1) + sparse.eye_array(n, k=-1)


@pytest.mark.parametrize(
    ("ds", "options", "reason"),
    [
        (maps.raster(), {"surrogates": 0}, "surrogates=0"),
        (maps.raster(), {"surrogates": 19}, "surrogates=19 cannot reach"),
        (maps.raster((9, 11), missing=0), {}, "map too small: 99 valid units"),
        (
            maps.table(),
            {"graph": sparse.csr_array(np.ones((150, 150)))} | {"E": 2},
            "map too small: most units lie within 6 steps",
        ),
        (maps.table().drop_vars(["x", "y"]), {"graph": ring_of(150)}, "no coordinates"),
        (
            maps.table().assign_coords(x=("unit", [0] * 150), y=("unit", [0] * 150)),
            {"graph": ring_of(150)},
            "same coordinates",
        ),
    ],
)
def test_pairs_that_cannot_be_tested_say_why(ds, options, reason):
    result = ds.gccm.xmap("a", "b", **CHEAP, **options)
    assert result.rho_full.notnull().all()
    assert (result.verdict == "not tested").all()
    assert reason in result.reason.values[0]


def test_a_plane_is_tested_by_what_its_normal_scores_leave():
    ds = maps.raster().assign(b=lambda ds: ds.x + 0 * ds.y)
    result = ds.gccm.xmap("a", "b", **CHEAP, detrend=False)
    assert list(result.verdict) == ["no link detected"] * 2
    assert list(result.reason) == [""] * 2


def test_the_test_runs_without_curves_and_with_each_pairs_own_controls():
    ds, runner = simulate.chain((48, 48), cause="exp2"), Runner()
    pairs = [("cause", "effect", []), ("cause", "effect", ["mediator"])]
    groups = [(a, b, *given) for a, b, given in pairs]
    inputs = Inputs.of(ds, list(ds), {}, None)
    surveyed = runner.run(survey(inputs, dict.fromkeys(groups, 0), "auto"))
    with maps.tasks_run() as counts:
        verdicts = runner.run(link_test(surveyed, pairs))
    plain, direct = (verdicts[surveyed.cases[group][0]] for group in groups)
    assert (plain.word, direct.word) == ("linked", "no link detected")
    assert not any("skill" in name for name in counts)
    assert (
        direct.p_value == ds.gccm.partial("cause", "effect", given="mediator", **CHEAP).p_value[0]
    )


def test_the_smallest_raster_is_tested():
    result = maps.raster((10, 10), missing=0).gccm.xmap("a", "b", **CHEAP)
    assert (result.verdict != "not tested").all()


def test_asymmetry_and_the_leading_link():
    ds = simulate.static((40, 40), link="square", cause="exp2", share=0.9)
    result = ds.gccm.xmap("cause", "effect", samples=5)
    assert_allclose(result.rho_asymmetry, result.rho_full - result.rho_full.values[::-1])
    assert_allclose(result.rho_asymmetry_low, -result.rho_asymmetry_high.values[::-1])
    assert (result.rho_asymmetry_low < result.rho_asymmetry).all()
    # A square hides its argument's sign, so the wrong link leads: the manual's warning.
    assert result.leads.values.tolist() == [False, True]


def test_no_link_leads_between_unrelated_maps():
    ds = simulate.independent((40, 40), ("gau3", "exp8"))
    untested, tested = (
        ds.gccm.xmap("a", "b", exclusion=0, samples=5, surrogates=n) for n in (0, 199)
    )
    assert untested.leads.any()
    assert (tested.verdict == "no link detected").all()
    assert not tested.leads.any()


def test_a_p_value_counts_the_real_map_and_ties():
    assert surrogate_p(np.array([[3.0, 0], [1, 0], [2, 0], [0, 0]])) == 1 / 4
    assert surrogate_p(np.array([[3.0, 0], [0, 300], [0, 0], [0, 0]])) == 2 / 4
    assert surrogate_p(np.zeros((4, 2))) == 1
    assert benjamini_hochberg(np.array([2 / 280, *[1] * 6]))[0] == 0.05
