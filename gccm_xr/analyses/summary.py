"""A result as a table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from gccm_xr.plot.text import direct_link

_LINK_COLUMNS = [
    "cause",
    "effect",
    "verdict",
    "p_value",
    "q_value",
    "rho_full",
    "rho_partial_full",
    "rho_gain",
    "converges",
    "rho_asymmetry",
    "leads",
    "pearson",
    "n_lib",
]
SCORES = ["rho", "mae", "rmse"]
TUNED = ("E", "tau", "k", "theta")
# Variables tell results apart, since xarray operations can drop attributes.
_MARKS = {
    "rho_full": "xmap",
    "false_share": "false_neighbors",
    "best_E": "tune",
    "residual": "predict",
}


def analysis_of(result: xr.Dataset) -> str:
    for variable, analysis in _MARKS.items():
        if variable in result:
            return analysis
    raise ValueError("this Dataset is not a result; call ds.gccm.xmap, tune or predict first")


def mark_best(result: xr.Dataset) -> xr.Dataset:
    """A `tune` result with the variable ``best``, true at the winning combination."""
    best = result.rho.notnull()
    for axis in TUNED:
        if f"best_{axis}" in result:
            best = best & (result[axis] == result[f"best_{axis}"])
    return result.assign(best=best)


def _table(result: xr.Dataset, columns: list[str], like: str, *labels: str) -> pd.DataFrame:
    """Rows along the dimensions of `like`, and along `labels` even where one was selected."""
    selected = [name for name in labels if name in result.coords and name not in result.dims]
    result = result.expand_dims(selected)
    return result.reset_coords()[columns].to_dataframe(result[like].dims)[columns]


def summary(result: xr.Dataset, more: Sequence[str] = ()) -> pd.DataFrame:
    """The table; `more` names further columns for links."""
    analysis = analysis_of(result)
    if analysis == "xmap":
        columns = [name for name in (*_LINK_COLUMNS, *more) if name in result]
        reason = ["reason"] if (result.reason != "").any() else []
        table = _table(result, columns + reason, "rho_full", "link")
        if "rho_partial" in result:
            pairs = zip(table.cause, table.effect, strict=True)
            tests = [direct_link(result, *pair) for pair in pairs]
            table.insert(columns.index("verdict"), "test", tests)
        return table
    if analysis == "tune":
        table = _table(mark_best(result), [*SCORES, "best"], "rho", *TUNED)
        return table.dropna(subset=SCORES, how="all")
    if analysis == "false_neighbors":
        return _table(result, ["false_share"], "false_share", "E")
    label = [f"{result.attrs.get('cause', 'cause')}->{result.attrs.get('effect', 'effect')}"]
    return _table(result[SCORES].expand_dims(link=np.array(label, object)), SCORES, "rho")
