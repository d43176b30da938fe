import numpy as np
import pytest
import xarray as xr
from scipy import sparse

from gccm_xr import simulate


def correlation(a, b):
    return np.corrcoef(np.ravel(a), np.ravel(b))[0, 1]


def semivariance(values, south, east):
    values = np.asarray(values)
    return np.mean((values - np.roll(values, (-south, -east), (0, 1)))[9:-9, 9:-9] ** 2) / 2


def neighbor_sum(values):
    padded = np.pad(values, 1, mode="edge")
    return padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]


def big(kind):
    return simulate.field((256, 256), kind).values


@pytest.mark.parametrize(
    ("generate", "variables", "links"),
    [
        (simulate.independent, "a b", "none"),
        (simulate.static, "cause effect", "cause->effect"),
        (simulate.logistic_lattice, "cause effect", "cause->effect"),
        (simulate.reaction_diffusion, "cause effect", "cause->effect"),
        (simulate.common_driver, "driver a b", "driver->a, driver->b"),
        (simulate.chain, "cause mediator effect", "cause->mediator, mediator->effect"),
    ],
)
def test_datasets_are_labelled_and_seeded(generate, variables, links):
    ds = generate((3, 4), seed=[1, 2])
    assert {name: ds[name].dims for name in ds} == dict.fromkeys(variables.split(), ("y", "x"))
    assert (ds.y.values.tolist(), ds.x.values.tolist()) == ([2, 1, 0], [0, 1, 2, 3])
    assert ds.attrs == {"links": links}
    xr.testing.assert_identical(ds, generate((3, 4), seed=np.random.default_rng([1, 2])))
    assert (ds != generate((3, 4), seed=[1, 3])).to_dataarray().all()


@pytest.mark.parametrize(
    ("kind", "covariance"),
    [("white", 0), ("exp2", np.exp(-1)), ("exp4.5", np.exp(-2 / 4.5)), ("gau2", np.exp(-0.5))],
)
def test_covariance_two_cells_apart(kind, covariance):
    for offset in ((0, 2), (2, 0)):
        assert semivariance(big(kind), *offset) == pytest.approx(1 - covariance, abs=0.03)


def test_anisotropy_is_eight_to_one():
    assert semivariance(big("aniso8"), 7, 4) == pytest.approx(1 - np.exp(-1), abs=0.05)
    assert semivariance(big("aniso8"), -1, 2) == pytest.approx(1 - np.exp(-2.24), abs=0.05)


def test_power_law_spectrum():
    taper = np.outer(np.hanning(256), np.hanning(256))
    power = np.abs(np.fft.fft2(big("pow3") * taper)) ** 2
    k = np.hypot.outer(np.fft.fftfreq(256), np.fft.fftfreq(256))
    slope = np.polyfit(np.log(k[k > 0.05]), np.log(power[k > 0.05]), 1)[0]
    assert slope == pytest.approx(-3, abs=0.1)


def test_skewed_and_tied_kinds():
    assert np.log(big("logn")).std() == pytest.approx(1.5)
    assert np.mean(big("zero") == 0) == pytest.approx(0.84, abs=0.02)
    counts = big("counts")
    assert (counts % 1 == 0).all()
    assert counts.mean() == pytest.approx(np.exp(0.5), abs=0.1)
    levels, cells = np.unique(big("classes"), return_counts=True)
    assert levels.tolist() == [0, 1, 2, 3, 4]
    assert np.ptp(cells) <= 1
    assert np.median(np.abs(np.diff(big("patch")))) == pytest.approx(0.095, abs=0.01)
    assert big("patch").std() > 0.5


def test_kinds_that_change_from_west_to_east():
    base, eastward = big("exp5"), np.linspace(-1, 1, 256)
    np.testing.assert_allclose(big("trend"), base + 4 * eastward)
    np.testing.assert_allclose(big("hetero"), base * np.exp(1.5 * eastward))
    mixed = big("mixed")
    assert semivariance(mixed[:, :64], 1, 0) < 0.03
    assert semivariance(mixed[:, -64:], 1, 0) == pytest.approx(1 - np.exp(-1), abs=0.05)


def test_independent_maps_have_their_own_kinds():
    ds = simulate.independent((128, 128), ("white", "gau6"))
    assert semivariance(ds.a, 0, 1) > 0.9 > 0.05 > semivariance(ds.b, 0, 1)
    assert abs(correlation(*simulate.independent(kinds="white").values())) < 0.05


@pytest.mark.parametrize(
    ("link", "response"),
    [
        ("tanh", lambda x: np.tanh(1.5 * x)),
        ("square", np.square),
        ("sine", lambda x: np.sin(2.5 * x)),
    ],
)
def test_the_cause_explains_its_share(link, response):
    ds = simulate.static((128, 128), link=link, noise="white", share=0.3)
    assert correlation(response(ds.cause), ds.effect) ** 2 == pytest.approx(0.3, abs=0.02)


def test_spillover_blurs_over_two_cells():
    ds = simulate.static((256, 256), link="spill", cause="white", share=1)
    assert semivariance(ds.effect, 0, 4) == pytest.approx(1 - np.exp(-1), abs=0.05)


def test_measurement_error_does_not_reach_the_effect():
    clean, noisy = simulate.static(), simulate.static(cause_noise=0.5)
    xr.testing.assert_identical(clean.effect, noisy.effect)
    assert (noisy.cause - clean.cause).std() == pytest.approx(0.5, abs=0.02)


def test_a_common_driver_is_all_that_its_effects_share():
    ds = simulate.common_driver(noise="white")
    response = np.tanh(1.5 * ds.driver)
    assert correlation(ds.a, ds.b) > 0.4
    assert abs(correlation(ds.a - ds.driver, ds.b - response / response.std())) < 0.05


@pytest.mark.parametrize("direct", [0, 0.25])
def test_a_chain_has_the_direct_link_asked_for(direct):
    ds = simulate.chain((128, 128), noise="white", direct=direct)
    responses = np.tanh(1.5 * ds[["cause", "mediator"]].to_dataarray().values.reshape(2, -1).T)
    responses = (responses - responses.mean(axis=0)) / responses.std(axis=0)
    weights = np.linalg.lstsq(responses, ds.effect.values.ravel())[0]
    assert weights[0] / weights.sum() == pytest.approx(direct, abs=0.03)
    assert ("cause->effect" in ds.links) == bool(direct)


def test_a_lattice_step_follows_its_equation():
    options = {"coupling": 0.3, "dispersal": (0.2, 0.6), "growth": (3.7, 3.8)}
    x, y = simulate.logistic_lattice(steps=0, **options).to_dataarray().values
    after = simulate.logistic_lattice(steps=1, **options)
    x, y = 3.7 * x * (1 - x), y * (3.8 - 3.8 * y - 0.3 * x)
    np.testing.assert_allclose(after.cause, 0.8 * x + 0.05 * neighbor_sum(x))
    np.testing.assert_allclose(after.effect, 0.4 * y + 0.15 * neighbor_sum(y))


def test_a_reaction_diffusion_step_follows_its_equation():
    options = {"coupling": 0.3, "diffusion": (2, 0.5)}
    x, y = simulate.reaction_diffusion(duration=0, **options).to_dataarray().values
    after = simulate.reaction_diffusion(duration=0.03, **options)
    np.testing.assert_allclose(after.cause, x + 0.03 * (2 * (neighbor_sum(x) - 4 * x) - x**2))
    change = 0.5 * (neighbor_sum(y) - 4 * y) - y**2 + 0.3 * x * y
    np.testing.assert_allclose(after.effect, y + 0.03 * change)


def test_fast_diffusion_stays_stable():
    ds = simulate.reaction_diffusion((16, 16), coupling=0, diffusion=50, duration=2)
    np.testing.assert_allclose(ds.to_dataarray(), 1 / (2 + 2), atol=0.02)
    assert ds.links == "none"


def test_autoregression_filters_white_noise_through_the_graph():
    adjacency = np.eye(50, k=1, dtype=bool) | np.eye(50, k=-2, dtype=bool)
    adjacency[7] = False
    values = simulate.autoregression(sparse.csr_array(adjacency), 0.9, seed=3)
    mean = adjacency / np.maximum(adjacency.sum(axis=1, keepdims=True), 1)
    noise = np.random.default_rng(3).standard_normal(50)
    expected = np.linalg.solve(np.eye(50) - 0.9 * mean, noise)
    np.testing.assert_allclose(values, (expected - expected.mean()) / expected.std())


@pytest.mark.parametrize(
    ("generate", "options", "message"),
    [
        (simulate.field, {"kind": "lognormal"}, "'lognormal'; choose from white, logn, .*'exp8'"),
        (simulate.field, {"kind": "exp0"}, "'exp0'.*positive number"),
        (simulate.field, {"shape": 64}, r"shape must be \(rows, columns\).*not 64"),
        (simulate.independent, {"kinds": ["white"] * 3}, "kinds must be one value or a pair"),
        (simulate.static, {"link": "tan"}, "'tan'; choose from tanh, spill, square, sine"),
        (simulate.static, {"share": 50}, "share must be between 0 and 1, not 50"),
        (simulate.logistic_lattice, {"growth": (3.8, 5)}, "growth must be between 0 and 4"),
        (simulate.reaction_diffusion, {"diffusion": -1}, "diffusion must be .*0 or more, not -1"),
        (simulate.autoregression, {"adjacency": np.eye(2), "rho": 1}, "rho must lie strictly"),
        (simulate.autoregression, {"adjacency": np.ones((2, 3))}, "adjacency must be square"),
    ],
)
def test_bad_arguments_are_named(generate, options, message):
    with pytest.raises(ValueError, match=message):
        generate(**options)
