"""A result as a table."""

import pandas as pd
import xarray as xr

_LINK_COLUMNS = [
    "verdict",
    "p_value",
    "q_value",
    "rho_full",
    "rho_gain",
    "converges",
    "rho_asymmetry",
    "leads",
    "pearson",
    "n_lib",
]


def summary(result: xr.Dataset) -> pd.DataFrame:
    if "rho_full" not in result:
        raise ValueError("this Dataset is not a result; call ds.gccm.xmap(...) first")
    if "link" not in result.dims:
        result = result.expand_dims("link")
    columns = ["cause", "effect", *_LINK_COLUMNS, *["reason"] * bool((result.reason != "").any())]
    table = result.reset_coords()[columns].to_dataframe(result.rho_full.dims)
    return table[columns]
