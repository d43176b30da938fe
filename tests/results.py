"""Small results shared by the tests of tables, figures and reports."""

from functools import cache

import numpy as np
import xarray as xr

from gccm_xr import simulate

AWKWARD = ["_é $x^$ a->b", r"=<script>{0}@c $$y$$ \(z\)"]


@cache
def maps():
    ds = simulate.static((40, 40), cause="exp3", share=0.8).rename(cause="rain", effect="crop")
    return ds.assign(other=simulate.field((40, 40), "exp2", seed=3))


@cache
def two_pairs():
    result = maps().gccm.xmap(["rain", "other"], "crop", lib_sizes=[10, 100, 1000], samples=4)
    # Fixed here, so that tests of the views do not depend on the link test's calibration.
    return result.assign(
        verdict=("link", np.repeat(["linked", "no link detected"], 2).astype(object)),
        p_value=("link", np.repeat([0.0002, 0.6], 2)),
        q_value=("link", np.repeat([0.0004, 0.6], 2)),
        leads=("link", [True, False, False, False]),
    )


@cache
def awkward():
    ds = maps().rename(dict(zip(["rain", "crop"], AWKWARD, strict=True)))
    return ds.gccm.xmap(*AWKWARD, lib_sizes=[10, 100], samples=3, surrogates=0)


@cache
def years():
    """One link in two years, of which the second has no data."""
    ds = xr.concat([maps(), maps() * np.nan], "year").assign_coords(year=[2001, 2002])
    options = {"sampling": "window", "lib_sizes": [20, 30], "stride_ratio": 1}
    return ds.gccm.xmap("rain", "crop", surrogates=0, bidirectional=False, **options)


@cache
def tuned():
    return maps().gccm.tune("crop", E=[2, 3, 4], k=[3, 6])


def tuned_theta():
    """`tuned` along theta, where the second value does better."""
    result = tuned()
    gain = xr.DataArray([0.5, 1], coords={"theta": [0, 0.5]})
    scores = {name: result[name] * gain for name in ("rho", "mae", "rmse")}
    return result.assign(**scores, best_theta=0.5)


def false_neighbors():
    return xr.Dataset({"false_share": ("E", [0.9, 0.3, 0.1])}, {"E": [1, 2, 3]})
