import numpy as np
import pytest

from tests import results


def test_a_row_holds_its_links_variables():
    result = results.two_pairs()
    table = result.gccm.summary()
    assert list(table.index) == ["rain->crop", "crop->rain", "other->crop", "crop->other"]
    assert {"verdict", "q_value", "rho_full", "converges", "leads", "pearson"} <= set(table)
    for column in table:
        np.testing.assert_array_equal(table[column], result[column])


def test_reason_appears_only_for_untested_pairs():
    assert "reason" not in results.two_pairs().assign(reason="").gccm.summary()
    assert "surrogates" in results.awkward().gccm.summary().reason.iloc[0]


@pytest.mark.parametrize("link", ["crop->rain", ["crop->rain"]])
def test_selections_keep_their_label(link):
    result = results.two_pairs()
    table = result.sel(link=link, lib_size=100).gccm.summary()
    assert table.equals(result.gccm.summary().loc[["crop->rain"]])


def test_slices_are_rows():
    for result in results.years(), results.years().sel(link="rain->crop"):
        table = result.gccm.summary()
        assert list(table.index) == [("rain->crop", 2001), ("rain->crop", 2002)]
        assert list(table.rho_full.isna()) == [False, True]


def test_partial_rho_is_of_the_whole_library_like_the_rho_beside_it():
    result = results.two_pairs()
    partial = result.assign(rho_partial=result.rho / 3, rho_partial_full=result.rho_full / 2)
    table = partial.isel(lib_size=[1, 0]).gccm.summary()
    np.testing.assert_array_equal(table.filter(like="partial").squeeze(), table.rho_full / 2)


@pytest.mark.parametrize(("make", "rows"), [(results.tuned, 5), (results.tuned_theta, 10)])
def test_tuning_marks_one_best_among_the_scored(make, rows):
    table = make().gccm.summary()
    assert len(table) == rows
    assert list(table.index[table.best]) == [table.rho.idxmax()]


def test_a_selected_combination_keeps_its_labels():
    table = results.tuned().sel(E=2, k=6).gccm.summary().reset_index()
    assert table[["E", "tau", "k"]].to_numpy().tolist() == [[2, 1, 6]]


def test_prediction_and_false_neighbours():
    prediction = results.maps().gccm.predict("rain", "crop")
    assert prediction.gccm.summary().loc["rain->crop", "rmse"] == prediction.rmse
    shares = results.false_neighbors().gccm.summary().false_share
    assert shares.to_dict() == {1: 0.9, 2: 0.3, 3: 0.1}


def test_maps_are_not_a_result():
    with pytest.raises(ValueError, match="not a result"):
        results.maps().gccm.summary()
