"""`network` on small systems whose links are known."""

import itertools

import networkx as nx
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import gccm_xr
from gccm_xr import simulate
from gccm_xr.inference.network.arrows import CLUES, Pattern, orient
from tests import maps

TRUE = {("rain", "soil"), ("slope", "soil"), ("soil", "crop")}


@pytest.fixture(scope="module")
def ds():
    """A collider with a child, and a map apart."""
    rain, slope, apart, *own = (simulate.field((36, 36), "exp4", seed=seed) for seed in range(5))
    soil = rain - 0.8 * slope + own[0]
    crop = 2 * np.tanh(soil / 2) + own[1] / 2
    return xr.Dataset({"rain": rain, "slope": slope, "soil": soil, "crop": crop, "apart": apart})


@pytest.fixture(scope="module")
def result(ds):
    return ds.gccm.network()


def test_links_arrows_signs_and_slopes_are_found(result):
    graph = result.gccm.to_networkx()
    assert set(graph.edges) == TRUE
    assert "apart" in graph
    edge = graph.edges["slope", "soil"]
    assert edge["sign"] == "negative"
    assert edge["slope_low"] < -0.8 < edge["slope_high"]
    assert edge["direction_basis"] == "collider"
    assert result.sel(link="soil->slope").slope.isnull()
    assert result.sel(link="soil->slope").direct


def test_an_absent_link_says_what_explains_it(result):
    assert result.separated_by.sel(link="rain->crop") == "soil"
    assert result.separated_by.sel(link="rain->slope") == ""


def test_its_numbers_are_those_of_partial_and_response(ds, result):
    alone = ds.gccm.partial("crop", "rain", given="soil", lib_sizes=[12], samples=1)
    assert_allclose(result.p_value.sel(link="crop->rain"), alone.p_value[0], rtol=1e-6)
    assert result.slope_given.sel(link="rain->soil") == "slope"
    alone = ds.gccm.response("rain", "soil", given="slope")
    assert_allclose(result.slope_low.sel(link="rain->soil"), alone.slope_low[0])


def test_the_table_has_one_row_a_pair(result):
    table = result.gccm.summary()
    assert len(table) == 10
    assert set(zip(table.cause[table.direct], table.effect[table.direct], strict=True)) == TRUE


def test_order_and_chunks_change_nothing(ds, result, tmp_path):
    other = ds.chunk(11).gccm.network(list(ds)[::-1], store=tmp_path / "r")
    xr.testing.assert_identical(other, result)
    xr.testing.assert_identical(gccm_xr.open_result(tmp_path / "r"), result)


def test_each_variable_may_have_its_own_gaps(ds):
    gappy = ds.drop_vars("apart").assign(rain=ds.rain.where(ds.x > 8), crop=ds.crop.where(ds.y > 8))
    gappy["blank"] = np.nan * ds.rain
    gappy["west"] = ds.apart.where(ds.x < 8)
    result = gappy.gccm.network()
    assert set(result.gccm.to_networkx().edges) == TRUE
    assert "no valid value" in result.reason.sel(link="blank->soil").item()
    assert "0 shared units" in result.reason.sel(link="west->rain").item()
    assert result.verdict.sel(link="west->rain") == "not tested"


@pytest.mark.parametrize(
    "knowledge",
    [{"exogenous": "soil"}, {"forbid": ["rain->soil"]}, {"forbid": ("rain", "soil")}],
)
def test_knowledge_decides_an_arrow(ds, knowledge):
    link = ds.gccm.network(["rain", "soil"], **knowledge).sel(link="soil->rain")
    assert (link.direction, link.direction_basis) == ("soil->rain", "knowledge")


def test_a_link_that_may_run_neither_way_has_no_arrow(ds):
    result = ds.gccm.network(["rain", "soil"], exogenous=["rain", "soil"])
    assert (result.direct & (result.direction == "undetermined")).all()
    assert "hidden driver" in result.reason[0].item()
    assert [each for *_, each in result.gccm.to_networkx().edges(data="directed")] == [False] * 2


def test_a_link_that_no_control_could_be_tried_on_is_not_called_direct(ds):
    ds = ds.assign(copy=ds.soil)
    link = ds.gccm.network(["rain", "soil", "copy"]).sel(link="rain->soil")
    assert link.verdict == "not tested"
    assert "not tested given copy" in link.reason.item()


def test_a_slope_is_not_given_a_map_downstream(ds):
    chain = ds.assign(crop=ds.soil + ds.apart)[["rain", "soil", "crop"]]
    link = chain.gccm.network().sel(link="rain->soil")
    assert link.direction == "undetermined"
    assert link.slope_low < 1 < link.slope_high


def test_links_that_explain_each_other_away_say_so(ds):
    twins = ds.assign(twin=ds.soil + ds.apart / 100)[["rain", "soil", "twin"]]
    link = twins.gccm.network().sel(link="rain->soil")
    assert link.separated_by == "twin"
    assert "cannot tell" in link.reason.item()


def test_each_zone_has_its_own_network(ds):
    east = ds.x > 18
    ds = ds.assign(soil=ds.soil.where(east, ds.apart), east=1 * east + 0 * ds.y)
    result = ds[["rain", "soil", "east"]].gccm.network(by="east")
    assert result.direct.values.tolist() == [[False, True]] * 2
    with pytest.raises(ValueError, match="choose one"):
        result.gccm.to_networkx()


def test_a_tables_coordinates_and_text_are_no_variables():
    table = maps.table().reset_coords().assign(name=("unit", ["place"] * 150))
    assert set(table.gccm.network().cause.values) == {"a", "b", "c"}


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"variables": "rain"}, "2 to 50 variables"),
        ({"variables": ["rain", "soil"], "exogenous": "crop"}, "not among"),
        ({"forbid": ["rain"]}, "give .cause, effect."),
    ],
)
def test_bad_calls_are_refused(ds, keywords, message):
    with pytest.raises(ValueError, match=message):
        ds.gccm.network(**keywords)


@given(st.lists(st.floats(-9, 9), min_size=10, max_size=10))
def test_no_cycle_is_drawn(odds):
    pairs = itertools.combinations(range(5), 2)
    found = orient({pair: {CLUES: each} for pair, each in zip(pairs, odds, strict=True)}, [])
    drawn = nx.DiGraph([each.arrow for each in found.values() if each.arrow])
    assert nx.is_directed_acyclic_graph(drawn)
    assert bool(drawn) == (max(map(abs, odds)) >= np.log(0.85 / 0.15))


@given(st.lists(st.floats(-4, 4), min_size=5, max_size=5))
def test_on_a_chain_the_supports_are_exact_probabilities(odds):
    patterns = [Pattern([(0, 1), (2, 1)], odds[3]), Pattern([(1, 2), (3, 2)], odds[4])]
    found = orient({(i, i + 1): {CLUES: odds[i]} for i in range(3)}, patterns)
    ways = np.array(list(itertools.product([0, 1], repeat=3)))
    weights = np.exp(ways @ odds[:3] + (ways[:, :2] > ways[:, 1:]) @ odds[3:])
    supports = [found[i, i + 1].support for i in range(3)]
    assert_allclose(supports, weights @ ways / weights.sum(), atol=1e-6)
