"""`cardinality`, `patterns` and `multiview`, against brute force and on maps of known links."""

import itertools
import math
from collections import defaultdict

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import erf
from scipy.stats import rankdata

import gccm_xr
from gccm_xr import simulate
from gccm_xr.inference.surrogates import surrogates
from tests import maps, oracle

PLAIN = {"detrend": False, "surrogates": 0}
SHAPE = (7, 9)
STEPS = oracle.grid_steps(SHAPE)
few = settings(max_examples=15)
rasters = st.builds(
    maps.raster,
    st.just(SHAPE),
    seed=st.integers(0, 99),
    missing=st.sampled_from([0, 0.3]),
    levels=st.sampled_from([None, 5]),
)


def states(layer, E, focal=True):
    return oracle.grid_states(layer.values, oracle.orders(E, 1, focal))


def valid_units(ds):
    return np.flatnonzero(ds.a.notnull().values)


def overlap(ds, library, E, k, exclusion):
    units = np.arange(STEPS.shape[0])
    by_cause, by_effect = (oracle.distances(states(ds[name], E), units) for name in "ab")
    closeness = []
    for unit in valid_units(ds):
        candidates = library[STEPS[unit, library] > exclusion]
        ranks = dict(zip(candidates, rankdata(by_cause[unit, candidates].round(9)), strict=True))
        nearest = oracle.neighbours(by_effect[unit], candidates, k)
        if len(candidates) > 1:
            closeness.append(np.mean([1 - 2 * (ranks[i] - 1) / (len(ranks) - 1) for i in nearest]))
    return np.mean(closeness)


@few
@given(rasters, st.integers(1, 6), st.integers(1, 9), st.integers(0, 1))
def test_cardinality_equals_brute_force(ds, E, k, exclusion):
    library = valid_units(ds)
    runs = {"sampling": "run", "lib_sizes": [len(library) - 1]}
    result = ds.gccm.cardinality("a", "b", E=E, k=k, exclusion=exclusion, **runs, **PLAIN)
    assert_allclose(result.score[0], max(0, overlap(ds, library, E, k, exclusion)), atol=1e-9)
    if E == 2:
        by_run = [overlap(ds, np.delete(library, i), E, k, exclusion) for i in range(len(library))]
        assert_allclose(result.score_curve[0], max(0, np.mean(by_run)), atol=1e-9)


def strengths(ds, library, E, k, relative, weighted):
    def signatures(name):
        rings = np.hstack(states(ds[name], E))
        steps = np.diff(rings).round(13)
        return (
            steps / np.where(abs(rings[:, :-1]) < 1e-13, np.inf, abs(rings[:, :-1]))
            if relative
            else steps
        )

    cause, effect, cells = signatures("a"), signatures("b"), defaultdict(list)
    distance = oracle.distances(states(ds.a, E), np.arange(len(cause)))
    for unit in valid_units(ds):
        nearest = oracle.neighbours(distance[unit], library[library != unit], k)
        weights = np.exp(-distance[unit, nearest] / (distance[unit, nearest].sum() or 1))
        steps = np.ma.masked_invalid(effect[nearest])
        predicted = np.ma.average(steps, 0, weights).filled(np.nan)
        predicted[((steps == 0).sum(axis=0) > steps.count(axis=0) / 2).filled(False)] = 0
        if np.isfinite([cause[unit], effect[unit], predicted]).all() and cause[unit].any():
            size = erf(np.linalg.norm(predicted) / (np.linalg.norm(cause[unit]) + 1e-6))
            foretold = (np.sign(predicted.round(11)) == np.sign(effect[unit])).all()
            cell = tuple(np.sign(cause[unit])), tuple(np.sign(predicted.round(11)))
            cells[cell].append(foretold * (size if weighted else 1))
    kinds = [[], [], []]
    for (own, other), values in cells.items():
        kinds[0 if own == other else 1 if (np.negative(own) == other).all() else 2].append(
            np.mean(values)
        )
    return [np.mean(kind or 0) for kind in kinds]


@few
@given(rasters, st.integers(2, 4), st.integers(1, 7), st.booleans(), st.booleans())
def test_patterns_equal_brute_force(ds, E, k, relative, weighted):
    own, library = {"E": E, "k": k, "relative": relative, "weighted": weighted}, valid_units(ds)
    runs = {"sampling": "run", "lib_sizes": [len(library) - 1], "exclusion": 0}
    result = ds.gccm.patterns("a", "b", **own, **runs, **PLAIN)
    assert_allclose(result.strength[0], strengths(ds, library, **own), atol=1e-7)
    if (k, E) == (3, 2):
        by_run = [strengths(ds, np.delete(library, i), **own) for i in range(len(library))]
        assert_allclose(result.strength_curve[0, :, 0], np.mean(by_run, axis=0), atol=1e-7)


@few
@given(rasters, st.integers(1, 3), st.integers(0, 1))
def test_multiview_equals_brute_force(ds, size, exclusion):
    columns = [ring / np.nanstd(ds[name]) for name in "bc" for ring in states(ds[name], 2)]
    units, target = valid_units(ds), ds.a.values.ravel()

    def predicted(view, k):
        distance = oracle.distances([columns[column] for column in view], units)
        return oracle.predict(distance, STEPS, target, units, units, k, exclusion)

    views = [view for view in itertools.combinations(range(4), size) if {0, 2} & {*view}]
    skills = {view: oracle.rho(predicted(view, size + 1), target[units]) for view in views}
    best = sorted(views, key=skills.get, reverse=True)[: math.isqrt(len(views))]
    result = ds.gccm.multiview(["c", "b"], "a", E=2, view_size=size, exclusion=exclusion, **PLAIN)
    assert_allclose(result.view_rho, sorted(skills.values(), reverse=True), atol=1e-7)
    expected = oracle.finite_mean(np.transpose([predicted(view, 1) for view in best]))
    assert_allclose(result.predicted.values.ravel()[units], expected, atol=1e-9)


@pytest.fixture(scope="module")
def ds():
    a, noise, apart = (simulate.field((30, 30), "exp4", seed=seed) for seed in (1, 2, 4))
    return xr.Dataset({"a": a, "b": a + noise / 2, "apart": apart})


@pytest.mark.parametrize("options", [{}, {"preset": "spedm"}])
def test_copies_score_as_they_should(ds, options):
    ds, options = ds.assign(shifted=ds.a - 20, negated=-ds.a), options | {"surrogates": 0}
    assert (ds.gccm.cardinality("a", ["shifted", "negated"], **options).score > 0.98).all()
    strength = ds.gccm.patterns("a", ["shifted", "negated"], **options).strength
    assert list(strength.idxmax("kind").values) == ["positive"] * 2 + ["negative"] * 2
    assert ((strength > 0).sum("kind") == 1).all()
    assert options.get("preset") or (strength.max("kind") > 0.9).all()


@pytest.mark.parametrize(
    ("analysis", "score"), [("cardinality", "score"), ("patterns", "strength")]
)
def test_only_a_linked_pair_passes_its_null_level(ds, analysis, score):
    result = getattr(ds.gccm, analysis)("a", ["b", "apart"], surrogates=39)
    assert list(result.p_value.values <= 0.05) == [True, True, False, False]
    first = result.isel(link=0, kind=0, missing_dims="ignore")
    assert first[score] > first[f"{score}_null_high"] > 0


def test_multiview_ignores_order_and_units_and_has_a_null_level(ds):
    result = ds.gccm.multiview(["b", "apart"], "a", surrogates=39)
    other = ds.assign(b=1e4 * ds.b + 3).gccm.multiview(["apart", "b"], "a", surrogates=39)
    maps.assert_same(other, result, 1e-7)
    assert "b[0]" in result.view_rings[0].item()
    assert result.rho > 0.8 > 0.3 > result.rho_null_high > 0
    assert result.p_value == 1 / 40
    assert ds.gccm.multiview("apart", "a", surrogates=39).p_value > 0.05


def test_a_target_among_the_variables_does_not_see_itself(ds):
    result = ds.gccm.multiview(["a", "apart"], "a")
    assert not any("a[0]" in rings for rings in result.view_rings.values)
    assert "among the variables" in result.reason.item()


def test_surrogates_keep_values_and_smoothness_but_not_places(ds):
    xy, values = list(np.indices((30, 30)).reshape(2, -1) * 1.0), ds.a.values.ravel() + 5
    drawn = np.array(list(surrogates(xy, values, 60, seed=0)))
    assert np.isin(drawn, values).all()
    assert_allclose(np.median(drawn, axis=1), np.median(values), rtol=0.01)
    steps = np.diff(drawn.reshape(-1, 30, 30))
    assert_allclose(steps.std(), np.diff(ds.a).std(), rtol=0.1)
    assert abs(np.corrcoef(steps.reshape(60, -1), np.diff(ds.a).ravel())[-1, :-1].mean()) < 0.03


@pytest.mark.parametrize("analysis", ["cardinality", "patterns", "multiview"])
def test_zones_slices_tables_stores_and_reports(analysis, tmp_path):
    table = maps.table(240)
    table["b"] = xr.concat([table.b, np.nan * table.b], "time")
    west, call = table.x < 0.5, getattr(table.gccm, analysis)
    options = {"surrogates": 19, "exclusion": 1} | (
        {} if analysis == "multiview" else {"lib_sizes": [30]}
    )
    result = call("a", "b", by=west, store=tmp_path / "r", **options)
    xr.testing.assert_identical(gccm_xr.open_result(tmp_path / "r"), result)
    assert result.p_value.isel(time=0).notnull().all()
    assert result.p_value.isel(time=1).isnull().all()
    alone = call("a", "b", lib=west, **options | {"surrogates": 0})
    score = next(name for name in ("score", "strength", "rho") if name in result)
    assert_allclose(result[score].sel(zone=True), alone[score])
    result.isel(time=0, zone=1).gccm.report(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text().count("<svg") >= 2


def test_a_large_map_is_tested_on_compact_parts_in_any_chunks():
    ds = maps.raster((100, 100), missing=0)
    options = {"surrogates": 19, "pred": 500, "bidirectional": False}
    result = ds.gccm.patterns("a", "b", **options)
    assert result.p_value == 0.05
    with maps.memory("1MB"):
        xr.testing.assert_allclose(ds.chunk(30).gccm.patterns("a", "b", **options), result)


def test_tune_scores_as_the_analyses_do(ds):
    options = {"target": "a", "E": [2, 3], "k": [4, 9], "exclusion": 2}
    tuned = ds.gccm.tune("b", algorithm="cardinality", **options)
    alone = ds.gccm.cardinality("a", "b", E=3, k=9, exclusion=2, surrogates=0)
    assert_allclose(tuned.score.sel(E=3, k=9), alone.score[0])
    assert tuned.score.sel(E=tuned.best_E, k=tuned.best_k) == tuned.score.max()
    kappa = [ds.gccm.tune(name, algorithm="patterns", **options).score for name in ("b", "apart")]
    assert kappa[0].min() > 0.3 > 0.1 > abs(kappa[1]).max()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda gccm: gccm.patterns("a", "b", E={"a": 2}), "same E for both"),
        (lambda gccm: gccm.patterns("a", "b", E=1), "E from 2 to 16"),
        (lambda gccm: gccm.patterns("a", "b", E=9, lib_sizes=[50]), "leave lib_sizes out"),
        (lambda gccm: gccm.cardinality("a", "b", E="auto"), "which tune can choose"),
        (lambda gccm: gccm.cardinality("a", "b", samples=5), "need lib_sizes"),
        (lambda gccm: gccm.multiview(["b", "apart"], "a", E=20, view_size=9), "limit is 30,000"),
        (lambda gccm: gccm.multiview("b", "a", view_size=4), "too few for a view"),
        (lambda gccm: gccm.tune("a", algorithm="patterns"), "another variable as target"),
    ],
)
def test_bad_calls_are_refused(ds, call, message):
    with pytest.raises(ValueError, match=message):
        call(ds.gccm)
