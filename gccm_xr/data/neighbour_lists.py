"""Neighbour graphs that users bring, put in the order of their table's rows."""

import os
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from gccm_xr.data.geometry import Layout, check_row_order, examples, graph_from_matrix


def read_graph(
    graph: Any, ids: pd.Index, table: xr.Dataset | None = None, layout: Layout | None = None
) -> sparse.csr_array:
    """Read a libpysal Graph or W, a GAL file or a sparse matrix as a boolean (n, n) matrix.

    A matrix is matched by position. The others are matched by the row labels ``ids``, or by the
    column of ``table`` that a GAL header names. Any weight other than zero makes a neighbour.
    """
    n, column = len(ids), None
    if sparse.issparse(graph):
        if graph.shape != (n, n):
            raise ValueError(f"graph has shape {graph.shape}, but the table has {n} rows")
        return graph_from_matrix(graph)
    if isinstance(graph, str | os.PathLike):
        if "://" in str(graph):
            raise ValueError("graph must be a local file, not a URL; download it")
        try:
            graph_ids, matrix, column = _read_gal(Path(graph))
        except ValueError as error:
            raise ValueError(f"graph file {str(graph)!r} is not valid GAL: {error}") from error
    elif hasattr(graph, "sparse") and hasattr(graph, "cardinalities"):  # libpysal imports slowly
        graph_ids = graph.id_order if hasattr(graph, "id_order") else graph.unique_ids.tolist()
        edges = graph.adjacency.index if hasattr(graph, "adjacency") else None
        if edges is not None and not edges.isin(edges.unique(0), 1).all():
            raise ValueError("graph lists neighbours that are not its units; use a single table")
        matrix = sparse.csr_array(graph.sparse)
    else:
        raise TypeError(
            "graph must be a libpysal Graph or W, the path of a GAL file or a SciPy sparse matrix, "
            f"not {type(graph).__name__}; wrap a dense matrix in scipy.sparse.csr_array"
        )
    # A Shapefile cuts names to ten characters.
    names = {str(name).lower()[:size]: name for size in (10, None) for name in table or ()}
    if table and column and column.lower() in names:
        labels = table[column if column in table else names[column.lower()]]
        ids, column = pd.Index(labels.to_numpy().astype(str)), None
    positions = _match_ids(ids, graph_ids)
    matched = graph_from_matrix(matrix[positions][:, positions])
    if column and pd.RangeIndex(n).isin(ids).all():
        check_row_order(matched, layout, column)
    return matched


def _read_gal(path: Path) -> tuple[list[str], sparse.csr_array, str | None]:
    """The ids, the matrix, and the id column if the header names one."""
    header, _, body = path.read_text(encoding="utf-8-sig").strip().partition("\n")
    fields = header.split() or [""]
    n = int(fields[1] if fields[1:] else fields[0])  # "0 n layer id_column", or only "n"
    # Words rather than lines, since writers disagree on whether an island gets a blank line.
    words, lists = iter(body.split()), {}
    for unit in words:
        count = int(next(words, ""))
        lists[unit] = list(islice(words, count))
        if len(lists[unit]) < count:
            raise ValueError(f"unit {unit} does not have the {count} neighbours it announces")
    if len(lists) != n:
        raise ValueError(f"it announces {n} units and lists {len(lists)} distinct ones")
    listed = pd.Index(chain.from_iterable(lists.values()))
    neighbors = pd.Index(lists).get_indexer(listed)
    if (neighbors < 0).any():
        raise ValueError(f"the neighbours {examples(listed[neighbors < 0])} have no entry")
    units = np.repeat(np.arange(n), [len(others) for others in lists.values()])
    column = fields[-1].strip('"') if fields[2:] else None
    return list(lists), sparse.csr_array((np.ones(len(units)), (units, neighbors)), (n, n)), column


def id_keys(*id_lists: Iterable[object]) -> list[pd.Index]:
    """Ids as text in which 7, "007" and 7.0 agree, unless a list tells "07" from "7"."""
    texts = [pd.Index([str(id).strip() for id in ids], dtype=object) for ids in id_lists]
    texts = [text.str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True) for text in texts]
    bare = [text.str.replace(r"^0+(\d+)$", r"\1", regex=True) for text in texts]
    return bare if all(keys.is_unique for keys in bare) else texts


def _counts_from(start: int, keys: pd.Index) -> bool:
    return set(keys) == set(map(str, range(start, start + len(keys))))


def _match_ids(ids: pd.Index, graph_ids: list[Any]) -> np.ndarray:
    """The position in the graph of each row. Rows 0..n-1 match a graph labelled 1..n."""
    if ids.has_duplicates:
        repeated = examples(ids[ids.duplicated()].unique())
        raise ValueError(f"graph is matched by id, but the table repeats the ids {repeated}")
    keys, known = id_keys(ids, graph_ids)
    if len(keys) == len(known) and _counts_from(0, keys) and _counts_from(1, known):
        keys = (keys.astype(int) + 1).astype(str)
    positions = known.get_indexer(keys)
    if unmatched := ids[positions < 0].tolist():
        raise ValueError(
            f"graph lacks {len(unmatched)} of the table's {len(ids)} ids: "
            f"{examples(map(repr, unmatched))}. Its own {len(known)} ids are "
            f"{examples(map(repr, graph_ids))}; name the column that it was built from with id=. "
            "In Python, gdf.set_index(column) does that too"
        )
    off_by_one = _counts_from(1, known) and str(len(known)) not in keys
    may_be_rows = not isinstance(ids[0], str) and (off_by_one or _counts_from(0, keys))
    if len(keys) < len(known) and may_be_rows:
        raise ValueError(
            f"graph has {len(known)} units and the table only {len(keys)}, whose labels "
            f"({examples(keys)}) could be either the graph's ids or row numbers; give the graph of "
            "just these units. In Python, ids given as text (index.astype(str)) are taken as ids"
        )
    return positions
