import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import sparse, stats

from benchmarks import unrelated
from gccm_xr import simulate
from gccm_xr.data.maps import Inputs, survey
from gccm_xr.inference.link_test import link_test
from gccm_xr.inference.verdict import step_up
from gccm_xr.run import Runner
from tests import maps

CHEAP = {"lib_sizes": [20, 90], "samples": 2}
OF_THE_TEST = ["p_value", "rho_test", "rho_null_low", "rho_null_high"]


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


def test_one_link_stands_out_among_many_pairs_with_few_surrogates():
    ds = simulate.static((24, 24), cause="exp2", share=0.9)
    ds = ds.assign({f"noise{i}": simulate.field((24, 24), "exp2", seed=10 + i) for i in range(7)})
    options = CHEAP | {"bidirectional": False, "surrogates": 19}
    result = ds.gccm.xmap(list(ds.drop_vars("effect")), "effect", **options)
    assert result.verdict.values.tolist() == ["linked"] + ["no link detected"] * 7
    assert result.p_value[0] < 0.05 / 20_000
    assert_allclose(result.q_value, stats.false_discovery_control(result.p_value))
    assert_allclose(result.line_q_value.min("line"), result.q_value)


def test_the_smallest_map_can_reach_the_q_of_the_most_pairs():
    ds = simulate.static((10, 10), link="tanh", cause="exp2", noise="white", share=0.99)
    assert ds.gccm.xmap("cause", "effect", **CHEAP).p_value[0] < 0.05 / 20_000


def test_the_verdict_is_about_the_library():
    ds = simulate.independent((40, 40), "exp2")
    west = ds.x < 20
    ds["b"] = ds.b + 2 * ds.a * west
    for region, verdict in (west, "linked"), (~west, "no link detected"):
        result, masked = ds.gccm.xmap("a", "b", lib=region, **CHEAP), ds.where(region)
        assert result.verdict[0] == verdict
        assert_allclose(result.p_value, masked.gccm.xmap("a", "b", **CHEAP).p_value)
    few = ds.gccm.xmap("a", "b", lib=np.arange(99), **CHEAP)
    assert "99 valid units in lib" in few.reason.values[0]


@pytest.mark.parametrize(
    ("response", "line"),
    [
        (lambda a: a, "monotone, fine"),
        (lambda a: -(a**2), "humped, fine"),
        (lambda a: a.rolling(x=5, y=5, center=True, min_periods=1).mean(), "monotone, broad"),
        (lambda a: np.sin(9 * a), "cross mapping"),
    ],
)
def test_each_kind_of_link_has_its_line_of_evidence(response, line):
    ds = simulate.independent((64, 64), ("gau3" if line == "cross mapping" else "exp2", "white"))
    link = ds.assign(b=response(ds.a) + ds.b / 2).gccm.xmap("a", "b", **CHEAP).isel(link=0)
    assert link.line_q_value.sel(line=line) < 1e-3
    assert link.rho_null_low < 0 < link.rho_null_high


@pytest.mark.parametrize("feature", ["The borders of 12 regions", "Ten outlier cells"])
def test_a_link_is_found_between_shared_jumps(feature):
    rng = np.random.default_rng(0)
    add = dict(unrelated.shared_scenarios())[feature].shared(rng)
    ds = simulate.static(cause="exp24", noise="exp24", share=0.1).map(lambda v: v + add(rng))
    link = ds.gccm.xmap("cause", "effect", **CHEAP).isel(link=0)
    assert (link.verdict, link.shared_jumps) == ("linked", True)
    assert link.line_q_value.notnull().sum() == 4


def test_the_order_of_rows_and_the_units_of_coordinates_do_not_matter():
    ds = maps.table(400)
    shuffled = ds.isel(unit=np.random.default_rng(0).permutation(400))
    moved = shuffled.assign_coords(x=1000 * shuffled.x + 5e5, y=1000 * shuffled.y)
    one, other = (each.gccm.xmap("b", "c", **CHEAP).p_value for each in (ds, moved))
    assert_allclose(one, other, rtol=1e-4)


def ring_of(n):
    return sparse.eye_array(n, k=1) + sparse.eye_array(n, k=-1)


@pytest.mark.parametrize(
    ("ds", "options", "reason"),
    [
        (maps.raster(), {"surrogates": 0}, "surrogates=0"),
        (maps.raster((9, 11), missing=0), {}, "map too small: 99 valid units"),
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
        direct.evidence.p_value
        == ds.gccm.partial("cause", "effect", given="mediator", **CHEAP).p_value[0]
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


def test_a_test_with_a_larger_share_of_the_error_rate_passes_sooner():
    assert_allclose(step_up(np.array([0.01, 0.5]), np.array([1, 4])), [0.05, 0.5])
    assert_allclose(step_up(np.array([0.01, 0.5]), np.array([4, 1])), [0.0125, 0.5])
    assert_allclose(step_up(np.array([0.03, 0.04]), np.array([1, 1])), [0.04, 0.04])


@pytest.mark.parametrize(
    ("respond", "sign"),
    [
        (np.positive, "positive"),
        (lambda x: np.exp(-x), "negative"),
        (lambda x: x > 1, "positive"),
        (lambda x: 5 * (x > 0.5), "positive"),
        (lambda x: 3 * np.maximum(x - 0.7, 0), "positive"),
        (np.square, "mixed"),
        (lambda x: (x - 0.7) ** 2, "mixed"),
        (np.zeros_like, "undetermined"),
    ],
)
def test_a_link_has_the_sign_of_its_response(respond, sign):
    cause, noise = (simulate.field((40, 40), "exp4", seed=seed) for seed in (1, 2))
    ds = xr.Dataset({"a": cause, "b": respond(cause) + noise / 2})
    assert list(maps.quick(ds, surrogates=19).gccm.summary().sign) == [sign] * 2
