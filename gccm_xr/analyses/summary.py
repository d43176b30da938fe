"""A result as a table."""

from collections.abc import Sequence

import pandas as pd
import xarray as xr

from gccm_xr.analyses.views import SCORES, TUNED, view_of

__all__ = ["SCORES", "TUNED", "summary"]


def summary(result: xr.Dataset, more: Sequence[str] = ()) -> pd.DataFrame:
    """The table of the result's analysis, with `more` of its variables as further columns."""
    view = view_of(result)
    result = view.derive(result)
    columns = [name for name in (*view.columns, *more) if name in result]
    if "reason" in result.data_vars and (result.reason != "").any():
        columns.append("reason")
    selected = [name for name in view.rows if name in result.coords and name not in result.dims]
    result = result.expand_dims(selected)
    widest = max((result[name].dims for name in columns), key=len)
    table = result.reset_coords()[columns].to_dataframe(widest)[columns]
    return table.dropna(subset=SCORES, how="all") if view.scored_only else table
