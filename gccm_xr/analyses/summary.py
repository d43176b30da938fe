"""A result as a table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from gccm_xr.analyses.views import view_of
from gccm_xr.plot.panels import (
    with_dims,
)


def _one_row_a_pair(table: pd.DataFrame) -> pd.DataFrame:
    """The row of a pair's arrow or, if it has none, its first."""
    rows = table.reset_index()
    rows["pair"] = list(map(frozenset, zip(rows.cause, rows.effect, strict=True)))
    arrows_first = rows.iloc[np.argsort(rows.link != rows.direction, kind="stable")]
    repeated = arrows_first.duplicated(["pair", *(n for n in table.index.names if n != "link")])
    return table[~repeated.sort_index().to_numpy()]


def summary(result: xr.Dataset, more: Sequence[str] = ()) -> pd.DataFrame:
    """The table of the result's analysis, with `more` of its variables as further columns."""
    view = view_of(result)
    result = with_dims(view.derive(result), *view.rows)
    columns = [name for name in (*view.columns, *more) if name in result]
    if "reason" in result.data_vars and (result.reason != "").any():
        columns.append("reason")
    widest = max((result[name].dims for name in columns), key=len)
    table = result.reset_coords()[columns].to_dataframe(widest)[columns]
    table = _one_row_a_pair(table) if view.one_row_a_pair else table
    return table.dropna(subset=table.columns.drop("best"), how="all") if view.scored_only else table
