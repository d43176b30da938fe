"""Neighbour graphs that users bring, put in the order of their table's rows."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gccm_xr.space.geometry import examples, graph_from_edges

# A graph's ids, and the positions among them of each edge's unit and neighbour.
_Edges = tuple[list[Any], np.ndarray, np.ndarray]


def read_graph(graph: Any, ids: pd.Index) -> sparse.csr_array:
    """Read a neighbour graph and match it to the rows of a table.

    Ids match as text, or failing that as whole numbers ("007" is 7). A table labelled 0..n-1, in
    any order, matches a graph labelled 1..n. A table with only some of the graph's ids keeps the
    edges among them, unless its labels could as well be row numbers.

    Parameters
    ----------
    graph : libpysal Graph or W, path, or SciPy sparse matrix
        Graphs and GAL files are matched by id, a matrix by position. Any weight other than
        zero makes a neighbour.
    ids : pandas.Index
        The labels of the table's rows.

    Returns
    -------
    scipy.sparse.csr_array
        Boolean, (n, n); row i lists the neighbours of the table's row i.

    Raises
    ------
    TypeError
        If `graph` is none of those.
    ValueError
        If the file is not GAL, the matrix has another shape, or the ids do not match.
    """
    n = len(ids)
    if sparse.issparse(graph):
        if graph.shape != (n, n):
            raise ValueError(
                f"graph has shape {graph.shape}, but the table has {n} rows; "
                f"pass a ({n}, {n}) matrix in the order of the rows"
            )
        units, neighbors = graph.nonzero()
        return graph_from_edges(units, neighbors, n)

    graph_ids, units, neighbors = _read_edges(graph)
    row_of = np.full(len(graph_ids), -1)
    row_of[_match_ids(ids.tolist(), graph_ids)] = np.arange(n)
    units, neighbors = row_of[units], row_of[neighbors]
    in_table = (units >= 0) & (neighbors >= 0)
    return graph_from_edges(units[in_table], neighbors[in_table], n)


def _read_edges(graph: Any) -> _Edges:
    # libpysal takes seconds to import, so its classes are known by their attributes.
    if isinstance(graph, str | os.PathLike):
        return _read_gal(Path(graph))
    if hasattr(graph, "id_order") and hasattr(graph, "sparse"):
        units, neighbors = graph.sparse.nonzero()
        return list(graph.id_order), units, neighbors
    if hasattr(graph, "unique_ids") and hasattr(graph, "adjacency"):
        ids, weights = graph.unique_ids, graph.adjacency
        edges = weights.index[weights != 0]
        units, neighbors = (ids.get_indexer(edges.get_level_values(end)) for end in (0, 1))
        if (neighbors < 0).any():
            raise ValueError(
                f"graph lists neighbours that are not among its units, such as "
                f"{edges[neighbors < 0][0][1]!r}; build it from a single table"
            )
        return ids.tolist(), units, neighbors
    raise TypeError(
        "graph must be a libpysal Graph or W, the path of a GAL file or a SciPy sparse matrix, "
        f"not {type(graph).__name__}; wrap a dense matrix in scipy.sparse.csr_array"
    )


def _read_gal(path: Path) -> _Edges:
    try:
        return _parse_gal(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(
            f"graph file {str(path)!r} is not valid GAL: {error}; export it again, or read "
            "another format with libpysal and pass the Graph"
        ) from error


def _parse_gal(text: str) -> _Edges:
    header, _, body = text.strip().partition("\n")
    fields = header.split() or [""]
    n = int(fields[len(fields) > 1])  # "n", or "0 n layer id_column"
    # Words rather than lines, since writers disagree on whether an island gets a blank line.
    words, at = body.split(), 0
    ids: list[str] = []
    counts: list[int] = []
    neighbors: list[str] = []
    while at + 1 < len(words):
        count = int(words[at + 1])
        if not 0 <= count <= len(words) - at - 2:
            raise ValueError(f"unit {words[at]} does not have the {count} neighbours it announces")
        ids.append(words[at])
        counts.append(count)
        neighbors += words[at + 2 : at + 2 + count]
        at += 2 + count
    position = {unit: index for index, unit in enumerate(ids)}
    if not n == len(ids) == len(position) or at != len(words):
        raise ValueError(f"it announces {n} units and lists {len(position)} distinct ones")
    if unknown := sorted(set(neighbors) - position.keys()):
        raise ValueError(f"the neighbours {examples(unknown)} have no entry of their own")
    positions = np.array([position[unit] for unit in neighbors], dtype=np.intp)
    return ids, np.repeat(np.arange(n), counts), positions


def _as_text(label: object) -> str:
    # Shapefiles and spreadsheets often hold integer ids as floats.
    return str(int(label) if isinstance(label, float) and label.is_integer() else label).strip()


def _as_number(label: object) -> str:
    text = _as_text(label).removesuffix(".0")
    return str(int(text)) if text.isdecimal() else text


def _counts_from(start: int, keys: Iterable[str]) -> bool:
    keys = set(keys)
    return keys == set(map(str, range(start, start + len(keys))))


def _match_ids(table_ids: list[Any], graph_ids: list[Any]) -> list[int]:
    """The position in the graph of each row of the table."""
    if repeated := [label for label, count in Counter(table_ids).items() if count > 1]:
        raise ValueError(
            f"graph is matched by id, but the table repeats the ids {examples(repeated)}; "
            "label each row with its own id"
        )
    n, unmatched = len(table_ids), table_ids
    for as_key in (_as_text, _as_number):
        keys = list(map(as_key, table_ids))
        position = {as_key(label): index for index, label in enumerate(graph_ids)}
        if len(position) < len(graph_ids) or len(set(keys)) < n:
            continue  # "01" and "1" are different units here
        if len(position) == n and _counts_from(0, keys) and _counts_from(1, position):
            return [position[str(int(key) + 1)] for key in keys]
        unmatched = [
            label for label, key in zip(table_ids, keys, strict=True) if key not in position
        ]
        if not unmatched:
            if n < len(position) and not isinstance(table_ids[0], str):
                _check_subset(keys, list(position))
            return [position[key] for key in keys]
    raise ValueError(
        f"graph lacks {len(unmatched)} of the table's {n} ids: {examples(map(repr, unmatched))}. "
        f"Its own {len(graph_ids)} ids are {examples(map(repr, graph_ids))}; label the rows with "
        "the id column that the graph was built from, as in gdf.set_index(column)"
    )


def _check_subset(keys: list[str], graph_keys: list[str]) -> None:
    """Refuse numbers that match the graph's ids but may be the row numbers of a filtered table."""
    renumbered = _counts_from(0, keys)
    off_by_one = _counts_from(1, graph_keys) and str(len(graph_keys)) not in keys
    if renumbered or off_by_one:
        raise ValueError(
            f"graph has {len(graph_keys)} units and the table only {len(keys)}, whose labels "
            f"({examples(keys)}) could be either the graph's ids or row numbers; if they are ids, "
            "give them as text (index.astype(str)), or pass graph.subgraph(ids)"
        )
