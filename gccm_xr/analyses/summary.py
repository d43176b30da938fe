"""A result as a table."""

import numpy as np
import pandas as pd
import xarray as xr

_LINK_COLUMNS = [
    "cause",
    "effect",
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
_SCORES = ["rho", "mae", "rmse"]


def analysis_of(result: xr.Dataset) -> str:
    """Which analysis made a result. Variables tell, since xarray operations can drop attributes."""
    for variable, analysis in ("rho_full", "xmap"), ("best_E", "tune"), ("residual", "predict"):
        if variable in result:
            return analysis
    raise ValueError("this Dataset is not a result; call ds.gccm.xmap, tune or predict first")


def _table(result: xr.Dataset, columns: list[str], like: str, label: str) -> pd.DataFrame:
    if not result[like].dims:
        result = result.expand_dims(label)
    return result.reset_coords()[columns].to_dataframe(result[like].dims)[columns]


def summary(result: xr.Dataset) -> pd.DataFrame:
    analysis = analysis_of(result)
    if analysis == "xmap":
        reason = ["reason"] if (result.reason != "").any() else []
        return _table(result, _LINK_COLUMNS + reason, "rho_full", "link")
    if analysis == "tune":
        best = (
            (result.best_E == result.E)
            & (result.tau == result.best_tau)
            & (result.k == result.best_k)
        )
        table = _table(result.assign(best=best), [*_SCORES, "best"], "rho", "E")
        return table.dropna(subset=_SCORES, how="all")
    label = np.array([f"{result.attrs.get('cause')}->{result.attrs.get('effect')}"], object)
    return _table(result[_SCORES].expand_dims(link=label), _SCORES, "rho", "link")
