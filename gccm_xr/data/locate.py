"""The one place that decides whether a Dataset is a raster or a table."""

from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd
import xarray as xr
from scipy import sparse

from gccm_xr.data.axes import spatial_dims
from gccm_xr.data.cf_geometry import with_decoded_geometry
from gccm_xr.data.geometry import Layout, default_graph, read_layout
from gccm_xr.data.graph import Graph
from gccm_xr.data.grid import Grid
from gccm_xr.data.near_duplicates import merge_near_duplicates
from gccm_xr.data.neighbour_lists import read_graph
from gccm_xr.data.panels import check_one_map
from gccm_xr.data.space import Space

MAX_ROWS = 10_000_000


def _columns(ds: xr.Dataset, dim: Hashable) -> xr.Dataset:
    """Everything that has one value a row, as plain variables."""
    along = {name: v for name, v in ds.variables.items() if v.dims == (dim,)}
    return xr.Dataset({name: ("<row>", variable.data) for name, variable in along.items()})


def _matched(
    graph: Any, ids: pd.Index, columns: xr.Dataset, layout: Layout | None
) -> sparse.csr_array:
    """The graph by id. A sorted frame's ids also match a graph of its row numbers, wrongly."""
    rows = pd.RangeIndex(len(ids))
    if hasattr(ids[0], "geom_type"):  # an xvec cube is labelled by its shapes
        ids = rows
    by_id = read_graph(graph, ids, columns, layout)
    if layout is None or not by_id.nnz or ids.equals(rows) or not rows.isin(ids).all():
        return by_id
    try:
        by_row = read_graph(graph, rows, columns, layout)
    except ValueError:  # then its ids are not row numbers
        return by_id
    # Under the wrong matching, edges join units from anywhere on the map.
    if layout.edge_lengths(by_id).mean() > 2 * layout.edge_lengths(by_row).mean():
        raise ValueError(
            "graph is matched by id, but its ids look like row numbers: by the table's index it "
            "joins distant units. Build it with use_index=True, or reset the table's index"
        )
    return by_id


def locate(ds: xr.Dataset, names: Sequence[Hashable], graph: Any) -> tuple[Space, xr.Dataset]:
    """The space of the named variables, and the Dataset with one label for each of its units."""
    ds = with_decoded_geometry(ds, names)
    variables = ds[list(names)]
    dims = list(variables.dims)
    for dim in dims:
        is_table = dim == "unit" or len(dims) == 1
        if is_table and not 0 < ds.sizes[dim] <= MAX_ROWS:
            raise ValueError(
                f"the table has {ds.sizes[dim]:,} rows; it needs 1 to {MAX_ROWS:,}. "
                "Put more points than that on a raster"
            )
        layout = read_layout(ds, dim, names)
        if layout is not None:
            check_one_map(layout, _columns(ds, dim).drop_vars(names, errors="ignore"))
        if graph is not None and (is_table or layout is not None):
            matched = _matched(graph, ds.get_index(dim), _columns(ds, dim), layout)
            return Graph(dim, matched, layout), ds
        if layout is not None:
            return Graph(dim, default_graph(layout), layout), ds
        if is_table:
            raise ValueError(
                f"the table on {dim!r} has no geometry and no x/y or lon/lat columns besides the "
                "variables to analyse; name its coordinate columns with x= and y= when opening "
                "it, or give its neighbours as graph="
            )
    if graph is not None:
        raise ValueError("graph applies to polygons and points; leave it out for a raster")
    ds = merge_near_duplicates(ds, spatial_dims(variables))
    return Grid(ds[list(names)]), ds
