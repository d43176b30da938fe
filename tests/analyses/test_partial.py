from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import gccm_xr
from gccm_xr import simulate
from gccm_xr.cli import main
from tests import maps, oracle
from tests.inference.test_link_test import ring_of
from tests.plot.drawing import panels, words


def quick(ds, given="c", **options):
    return ds.gccm.partial("a", "b", given=given, **maps.quickly(options))


def expected_partial(ds, library, pred, given, E, chained):
    shape, steps = ds.a.shape, oracle.grid_steps(ds.a.shape)
    valid = np.flatnonzero(ds.a.notnull())

    def predict(embedded, name, target):
        states = oracle.grid_states(embedded.reshape(shape), oracle.orders(E[name], 1, True))
        field, values = np.full(ds.a.size, np.nan), ds[target].values.ravel()
        rule = library, valid, E[name] + 2, 1
        field[valid] = oracle.predict(oracle.distances(states, valid), steps, values, *rule)
        return field

    effect = ds.b.values
    if chained:
        first, second = given
        routes = [predict(predict(predict(effect, "b", second), second, first), first, "a")]
    else:
        routes = [predict(predict(effect, "b", name), name, "a") for name in given]
    design = np.column_stack([np.ones(len(pred)), *(route[pred] for route in routes)])
    pair = np.column_stack([ds.a.values.ravel(), predict(effect, "b", "a")])[pred]
    return np.corrcoef((pair - design @ np.linalg.lstsq(design, pair)[0]).T)[0, 1]


@pytest.mark.parametrize("chained", [False, True])
def test_sparse_pred_and_settings_by_name_equal_the_oracle(chained):
    ds = maps.raster((12, 13))
    ds["d"] = ds.a + maps.raster((12, 13), seed=1, missing=0).c
    sparse = np.zeros(ds.a.shape, bool)
    sparse[::4, ::2] = True
    E, valid = {"a": 3, "b": 3, "c": 2, "d": 4}, np.flatnonzero(ds.a.notnull())
    options = {"E": E, "pred": sparse, "exclusion": 1, "detrend": False, "chained": chained}
    link = quick(ds, ["c", "d"], sampling="window", lib_sizes=[(11, 12)], **options).isel(link=0)

    pred = np.flatnonzero(sparse & ds.a.notnull().values)
    libraries = [valid, *oracle.windows(valid, ds.a.shape, (11, 12))]
    full, *windows = (expected_partial(ds, lib, pred, "cd", E, chained) for lib in libraries)
    assert_allclose([link.rho_partial_full, *link.rho_partial], [full, np.mean(windows)], atol=1e-7)


@pytest.mark.parametrize("make", [maps.raster, maps.table])
def test_the_rest_of_the_result_is_that_of_xmap(make):
    ds = make()
    maps.assert_same(quick(ds).drop_vars(["rho_partial", "rho_partial_full"]), maps.quick(ds))


def test_orientation_units_and_tiles_do_not_matter():
    ds = maps.raster()
    options = {"sampling": "window", "lib_sizes": [14], "stride_ratio": 0.3, "surrogates": 39}
    expected = quick(ds, **options)
    maps.assert_same(
        quick(ds.isel(y=slice(None, None, -1)).transpose() * 1e-9, **options), expected, 1e-7
    )
    full = {"lib_sizes": [ds.a.count().item()], "surrogates": 39}
    maps.assert_same(quick(maps.across_tiles(ds), **full), quick(ds, **full), 1e-7)


@pytest.mark.parametrize(("direct", "verdict"), [(0, "no link detected"), (1, "linked")])
def test_the_verdict_is_about_a_direct_link(direct, verdict):
    ds = simulate.chain((48, 48), direct=direct, cause="exp2")
    options = {"lib_sizes": [100], "samples": 2}
    assert (ds.gccm.xmap("cause", "effect", **options).verdict == "linked").all()
    result = np.exp(ds).gccm.partial("cause", "effect", given="mediator", **options)
    assert (result.verdict == verdict).all()


@pytest.mark.parametrize(("direct", "verdict"), [(0, "no link detected"), (0.6, "linked")])
def test_a_curved_direct_link_is_found_whichever_map_is_named_first(direct, verdict):
    ds = simulate.chain((48, 48), link="sine", direct=direct, cause="exp4")
    options = {"given": "mediator", "lib_sizes": [100], "samples": 2, "pred": 100}
    one, other = (ds.gccm.partial(*pair, **options) for pair in permutations(["cause", "effect"]))
    assert (one.verdict == verdict).all()
    assert_allclose(one.rho_test, other.rho_test[::-1], atol=1e-7)


@pytest.mark.parametrize(("direct", "verdict"), [(0, "no link detected"), (1, "linked")])
def test_a_curve_that_the_control_causes_neither_hides_nor_makes_a_link(direct, verdict):
    driver, own, noise = (simulate.field((40, 40), "exp2", seed=seed) for seed in range(3))
    a, b = driver + (0.02 + direct / 2) * own, abs(driver) + 0.02 * noise + direct / 4 * own
    assert (
        quick(xr.Dataset({"a": a, "b": b, "c": driver}), surrogates=199).verdict == verdict
    ).all()


def noisy_copies(shared, **controls):
    a, b = (shared + 0.3 * simulate.field((48, 48), "exp2", seed=seed) for seed in (10, 11))
    return xr.Dataset({"a": a, "b": b} | controls)


def acting_from_gaps(c, d):
    ds = noisy_copies(c.rolling(x=3, y=3, center=True, min_periods=1).mean(), c=c)
    return ds.assign(a=ds.a.where(simulate.field((48, 48), "white", seed=5) > 0))


def class_codes(c, d):
    codes = (4 * c).round().astype(int)
    return noisy_copies(np.sin(2.4 * codes), c=codes)


WAYS_TO_CONFOUND = {
    "acting from gaps": acting_from_gaps,
    "class codes": class_codes,
    "skewed sum": lambda c, d: noisy_copies(np.exp(c) + np.exp(d), c=np.exp(c), d=np.exp(d)),
    "skewed surroundings": lambda c, d: noisy_copies(
        np.exp(1.5 * c).rolling(x=3, y=3, center=True, min_periods=1).mean(), c=np.exp(1.5 * c)
    ),
    "product": lambda c, d: noisy_copies(c * d, c=c, d=d),
    "threshold": lambda c, d: noisy_copies(3.0 * (c > 0.3), c=c),
    "shared zeros": lambda c, d: (np.exp(noisy_copies(0 * c)) * (c > 0)).assign(c=c),
}


@pytest.mark.parametrize("way", WAYS_TO_CONFOUND)
def test_controls_explain_a_link_away_however_they_act(way):
    ds = WAYS_TO_CONFOUND[way](*(simulate.field((48, 48), "exp2", seed=seed) for seed in (0, 1)))
    assert xr.corr(ds.a, ds.b) > 0.7
    assert quick(ds, list(ds.drop_vars(["a", "b"])), surrogates=39).p_value[0] > 0.01


@pytest.mark.parametrize(("direct", "verdict"), [(0, "no link detected"), (1, "linked")])
@pytest.mark.parametrize("make", [acting_from_gaps, class_codes])
def test_verdicts_with_gaps_and_classes(make, direct, verdict):
    ds = make(simulate.field((48, 48), "exp2"), None)
    ds["b"] = ds.b + direct * ds.a
    assert (quick(ds, surrogates=199).verdict == verdict).all()


def covered(n=600):
    """Points whose two variables both follow their land cover, and nothing else."""
    rng, ds = np.random.default_rng(0), maps.table(n)
    cover = rng.integers(6, size=n)
    a, b = np.sin(2.4 * cover) + 0.3 * rng.standard_normal((2, n))
    names = np.array(["crop", "forest", "grass", "town", "water", "wetland"], object)
    return ds.assign(a=("unit", a), b=("unit", b), c=("unit", names[cover]))


@pytest.mark.parametrize(
    "held",
    [
        lambda c: c.values,
        lambda c: c.values.astype(str),
        lambda c: pd.Categorical(c.values),
        lambda c: np.where(c.unit % 2, c.values, c.values + " "),
        lambda c: xr.Variable(
            "unit",
            pd.factorize(c.values, sort=True)[0],
            {"flag_values": np.arange(6), "flag_meanings": "a b c d e f"},
        ),
    ],
    ids=["objects", "text", "categorical", "padded", "flags"],
)
def test_classes_are_controls_however_they_are_held(held):
    ds = covered()
    expected, values = quick(ds, surrogates=39), held(ds.c)
    ds["c"] = values if isinstance(values, xr.Variable) else ("unit", values)
    result = quick(ds, surrogates=39)
    assert maps.quick(ds, surrogates=39).verdict[0] == "linked"
    assert result.verdict[0] == "no link detected"
    assert result.rho_partial.isnull().all()
    maps.assert_same(result, expected)
    assert quick(ds.assign(b=ds.b + ds.a), surrogates=39).verdict[0] == "linked"


def test_a_blank_class_is_missing():
    ds = covered()
    ds.c[:3] = [None, "", np.nan]
    assert (quick(ds).n_lib == 597).all()


def test_a_label_for_each_unit_is_too_many_classes():
    ds = covered().assign(c=lambda ds: ds.unit.astype(str))
    assert quick(ds, surrogates=39).reason[0] == "the controls have 600 classes; the limit is 500"


@pytest.mark.parametrize("make", [lambda: maps.raster((40, 40)), lambda: maps.table(900)])
def test_coordinates_are_controls(make):
    ds = make()
    result = quick(ds, ["x", "y"], surrogates=39)
    assert result.verdict[0] == "linked"
    assert result.rho_partial_full.notnull().all()
    assert (result.n_lib == ds.a.count()).all()


def test_latitude_explains_belts_that_are_too_narrow_for_the_trend():
    ds = simulate.independent((48, 48), "exp2")
    ds = ds + np.sin(ds.y)
    assert maps.quick(ds, surrogates=39).verdict[0] == "linked"
    assert quick(ds, "y", surrogates=39).verdict[0] == "no link detected"


def test_a_raster_too_large_for_the_score_has_its_verdict():
    ds = simulate.chain((60, 60), cause="exp2").rename(cause="a", mediator="c", effect="b")
    large = ds.drop_vars(["x", "y"]).pad(x=(0, 2000), y=(0, 2000))
    result = quick(large, surrogates=39)
    assert result.rho_partial.isnull().all()
    assert_allclose(result.p_value, quick(ds, surrogates=39).p_value, rtol=1e-5)
    assert result.verdict[0] == "no link detected"


def test_a_table_whose_units_have_one_place_is_scored_but_not_tested():
    ds = maps.table().assign_coords(x=("unit", [0] * 150), y=("unit", [0] * 150))
    result = quick(ds, graph=ring_of(150), surrogates=39)
    assert result.rho_partial_full.notnull().all()
    assert "same coordinates" in result.reason.values[0]


def test_many_controls_need_many_units():
    ds = maps.raster((16, 16), missing=0)
    ds = ds.assign(d=ds.c.roll(x=3), e=ds.c.roll(y=5))
    assert (quick(ds, ["c", "d"], surrogates=39).verdict != "not tested").all()
    reason = quick(ds, ["c", "d", "e"], surrogates=39).reason.values[0]
    assert reason.startswith("map too small: 256 units, and the controls need")


def test_a_control_that_determines_a_map_leaves_nothing_to_test():
    ds = maps.raster()
    result = quick(ds.assign(c=ds.a**3), surrogates=39)
    assert (result.verdict == "not tested").all()
    assert "the controls" in result.reason.values[0]


def test_two_copies_of_a_controls_mask_have_no_direct_link():
    control = simulate.field((32, 32), "exp4") > 0
    result = quick(xr.Dataset({"a": control, "b": 5 * control, "c": control}), surrogates=199)
    assert (result.verdict == "no link detected").all()


def test_slices_lists_and_stores(tmp_path):
    ds = xr.concat([maps.raster(), maps.raster() * np.nan, maps.raster(seed=2)], "time")
    options = maps.QUICK | {"given": ["a", "b", "c"], "store": tmp_path / "result.zarr"}
    result = ds.gccm.partial(["a", "c"], "b", **options)
    assert_allclose(
        result.rho_partial.sel(link="c->b")[2],
        quick(ds.rename(a="c", c="a").isel(time=2)).rho_partial[0],
    )
    assert result.rho_partial.isel(time=1).isnull().all()
    xr.testing.assert_identical(gccm_xr.open_result(options["store"]), result)
    assert "rho_partial" in " ".join(result.gccm.summary().columns)


@pytest.mark.parametrize("given", [[], "a"])
def test_a_control_is_needed(given):
    with pytest.raises(ValueError, match="must name a variable besides"):
        quick(maps.raster(), given)


def test_command_line(tmp_path):
    ds, path, store = maps.raster(), tmp_path / "maps.nc", tmp_path / "result.zarr"
    ds.to_netcdf(path)
    words = "--cause a --effect b --given c --lib-sizes 12 60 --samples 4 --surrogates 0"
    smap = ["--algorithm", "smap", "--theta", "2"]
    assert main(["partial", str(path), *words.split(), *smap, "--store", str(store)]) == 0
    maps.assert_same(gccm_xr.open_result(store), quick(ds, algorithm="smap", theta=2))


def test_every_view_says_that_the_verdict_is_about_a_direct_link(tmp_path):
    result = maps.raster().gccm.partial(["a", "c"], "b", given=["a", "c"], **maps.QUICK)
    expected = ["direct link given c"] * 2 + ["direct link given a"] * 2
    assert list(result.gccm.summary().test) == expected
    titles = {"curves": expected[0], "asymmetry": "direct link given", "matrix": "directly linked"}
    for kind, title in titles.items():
        assert title in " ".join(words(panels(result.gccm.plot(kind))[0]))
    result.gccm.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<h1>Partial cross mapping" in page
    assert "<td>direct link given a</td>" in page
