import numpy as np
import pytest
import xarray as xr


def test_a_row_holds_its_links_variables(two_pairs):
    result = two_pairs
    table = result.gccm.summary()
    assert list(table.index) == ["rain->crop", "crop->rain", "other->crop", "crop->other"]
    assert {"verdict", "q_value", "rho_full", "direction", "pearson"} <= set(table)
    assert {"converges", "leads"}.isdisjoint(table)
    for column in table:
        np.testing.assert_array_equal(table[column], result[column])


def test_reason_appears_only_for_untested_pairs(awkward, two_pairs):
    assert "reason" not in two_pairs.gccm.summary()
    assert "surrogates" in awkward.gccm.summary().reason.iloc[0]


@pytest.mark.parametrize("link", ["crop->rain", ["crop->rain"]])
def test_selections_keep_their_label(two_pairs, link):
    result = two_pairs
    table = result.sel(link=link, lib_size=100).gccm.summary()
    assert table.equals(result.gccm.summary().loc[["crop->rain"]])


def test_slices_are_rows(years):
    for result in years, years.sel(link="rain->crop"):
        table = result.gccm.summary()
        assert list(table.index) == [("rain->crop", 2001), ("rain->crop", 2002)]
        assert list(table.rho_full.isna()) == [False, True]


def test_partial_rho_is_of_the_whole_library_like_the_rho_beside_it(partial):
    table = partial.isel(lib_size=[1, 0]).gccm.summary()
    np.testing.assert_array_equal(table.filter(like="partial").squeeze(), partial.rho_partial_full)


@pytest.mark.parametrize(
    ("result", "rows"), [("tuned", 5), ("tuned_theta", 10)], indirect=["result"]
)
def test_tuning_marks_one_best_among_the_scored(result, rows):
    table = result.gccm.summary()
    assert len(table) == rows
    assert list(table.index[table.best]) == [table.rho.idxmax()]


def test_a_selected_combination_keeps_its_labels(tuned):
    table = tuned.sel(E=2, k=6).gccm.summary().reset_index()
    assert table[["E", "tau", "k"]].to_numpy().tolist() == [[2, 1, 6]]


def test_prediction_and_false_neighbours(predicted, false_neighbors):
    assert predicted.gccm.summary().loc["rain->crop", "rmse"] == predicted.rmse
    shares = false_neighbors.gccm.summary().false_share
    assert shares.to_dict() == dict(zip([1, 2, 3], false_neighbors.false_share.values, strict=True))


ANALYSES = ["two_pairs", "partial", "tuned", "predicted", "false_neighbors"]


@pytest.mark.parametrize("result", ANALYSES, indirect=True)
def test_a_result_without_attributes_keeps_its_columns(result):
    assert list(result.drop_attrs().gccm.summary()) == list(result.gccm.summary())


@pytest.mark.parametrize("result", ANALYSES, indirect=True)
def test_concatenated_results_have_the_rows_of_each(result):
    table = xr.concat([result, result], "run").gccm.summary()
    assert table.xs(1, level="run").equals(result.gccm.summary())


def test_the_analysis_is_the_one_that_the_result_names(partial):
    table = partial.drop_vars("rho_partial").gccm.summary()
    assert set(table.test) == {"direct link given other"}


def test_maps_are_not_a_result(fields):
    with pytest.raises(ValueError, match="not a result"):
        fields.gccm.summary()
