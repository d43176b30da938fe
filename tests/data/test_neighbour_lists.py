import numpy as np
import pandas as pd
import pytest
from libpysal.graph import Graph, read_gal
from libpysal.weights import W
from scipy import sparse

from gccm_xr.data.neighbour_lists import read_graph

# Asymmetric, with an island.
NEIGHBORS = [[1, 2], [0], [1], []]
MATRIX = np.array([[0, 1, 1, 0], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0]], dtype=bool)
SHUFFLE = [2, 0, 3, 1]


def labelled(ids):
    return {ids[unit]: [ids[other] for other in NEIGHBORS[unit]] for unit in (1, 3, 0, 2)}


@pytest.fixture
def gal(tmp_path):
    def write(ids, header="4", newline="\n", island_line=True):
        lines = [header]
        for unit, others in labelled(ids).items():
            lines += [f"{unit} {len(others)}", " ".join(map(str, others))]
        path = tmp_path / "graph.gal"
        path.write_text("\n".join(line for line in lines if line or island_line), newline=newline)
        return path

    return write


def assert_rows(graph, ids, rows):
    found = read_graph(graph, pd.Index(ids)[rows])
    expected = sparse.csr_array(MATRIX[np.ix_(rows, rows)])
    assert found.indptr.tolist() == expected.indptr.tolist()
    assert found.indices.tolist() == expected.indices.tolist()
    assert found.data.all()


@pytest.mark.parametrize("form", ["gal", "Graph", "W"])
@pytest.mark.parametrize(
    ("graph_ids", "table_ids"),
    [
        (["1", "10", "2", "3"], ["1", "10", "2", "3"]),
        (["1", "10", "2", "3"], [1, 10, 2, 3]),
        ([1, 10, 2, 3], ["01", "10", "02", "03"]),
        (["01", "10", "02", "03"], [1.0, 10.0, 2.0, 3.0]),
        (["01", "1", "001", "é"], ["01", "1", "001", "é"]),
        ([1, 2, 3, 4], [0, 1, 2, 3]),
        ([3, 2, 1, 0], [3, 2, 1, 0]),
    ],
)
def test_shuffled_rows_are_matched_by_id(gal, form, graph_ids, table_ids):
    graph = {
        "gal": lambda: gal(graph_ids),
        "Graph": lambda: Graph.from_dicts(labelled(graph_ids)),
        "W": lambda: W(labelled(graph_ids), silence_warnings=True),
    }[form]()
    assert_rows(graph, table_ids, SHUFFLE)


@pytest.mark.parametrize(
    "style", [{"header": "0 4 counties FIPS"}, {"newline": "\r\n"}, {"island_line": False}]
)
@pytest.mark.filterwarnings("ignore:graph is labelled by the column")
def test_gal_dialects(gal, style):
    assert_rows(str(gal([1, 2, 3, 4], **style)), range(4), [0, 1, 2, 3])


def test_county_file_agrees_with_libpysal(data_dir):
    path = data_dir / "popd_nb.gal"
    expected = read_gal(path).sparse != 0
    assert (read_graph(path, pd.RangeIndex(2806)) != expected).nnz == 0


def test_a_matrix_is_taken_by_position_and_tidied():
    entries = [0.5, 2, 2, 1, -1, 7, 0], ([0, 0, 0, 1, 2, 2, 3], [2, 1, 1, 0, 1, 2, 0])
    assert_rows(sparse.coo_matrix(entries, shape=(4, 4)), list("dcba"), [0, 1, 2, 3])


@pytest.mark.parametrize(
    ("ids", "rows"),
    [
        ([10, 20, 30, 40], [2, 1]),
        (["1", "2", "3", "4"], [2, 1]),
        ([1, 2, 3, 4], [3, 0, 1]),
        ([0, 1, 2, 3], [2, 1]),
    ],
)
def test_an_unambiguous_subset_keeps_its_own_edges(gal, ids, rows):
    assert_rows(gal(ids), ids, rows)


@pytest.mark.parametrize(
    ("graph_ids", "table_ids", "message"),
    [
        ([1, 2, 3, 4], [1, 3], "either the graph's ids or row numbers"),
        ([0, 1, 2, 3], [0, 1, 2], "either the graph's ids or row numbers"),
        ([1, 2, 3, 4], [0, 1, 2], "lacks 1 of the table's 3 ids: 0"),
        (list("abcd"), [0, 1, 2, 3], "ids: 0, 1, 2, 3. Its own 4 ids are 'b', 'd'.*set_index"),
        (["01", "1", "2", "3"], ["001", "2"], "lacks 1 of the table's 2 ids: '001'"),
        ([1, 2, 3, 4], [1, 2, 2, 4], "repeats the ids 2"),
    ],
)
def test_ids_that_do_not_match_are_refused(gal, graph_ids, table_ids, message):
    with pytest.raises(ValueError, match=message):
        read_graph(gal(graph_ids), pd.Index(table_ids))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "invalid literal"),
        ("lon,lat\n1,2", "lon,lat"),
        ("2\n1 1\n2\n", "announces 2 units and lists 1"),
        ("2\n1 1\n2\n1 1\n2", "announces 2 units and lists 1"),
        ("2\n1 1\n2\n2 3\n1", "unit 2 does not have the 3 neighbours"),
        ("2\n1 1\n9\n2 1\n1", "neighbours 9 have no entry"),
    ],
)
def test_broken_files_are_refused(tmp_path, text, message):
    path = tmp_path / "broken.gal"
    path.write_text(text)
    with pytest.raises(ValueError, match=f"broken.gal' is not valid GAL: .*{message}"):
        read_graph(path, pd.RangeIndex(2))


def test_neighbors_from_another_table_are_refused():
    edges = pd.MultiIndex.from_tuples([(1, 0), (1, 2), (2, 1)], names=["focal", "neighbor"])
    with pytest.raises(ValueError, match="neighbours that are not its units"):
        read_graph(Graph(pd.Series(1, edges, name="weight"), is_sorted=True), pd.Index([1, 2]))


def test_wrong_shape_or_type_is_refused():
    with pytest.raises(ValueError, match=r"shape \(4, 4\), but the table has 3 rows"):
        read_graph(sparse.csr_array(MATRIX), pd.RangeIndex(3))
    with pytest.raises(TypeError, match=r"not ndarray; wrap .* scipy\.sparse\.csr_array"):
        read_graph(MATRIX, pd.RangeIndex(4))
