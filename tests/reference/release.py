"""Calls whose answers release 0.1.0 gave. `python -m tests.reference.release` records them."""

from pathlib import Path

import numpy as np
import xarray as xr

from gccm_xr import simulate
from tests.maps import raster, table

ANSWERS = Path(__file__).with_name("release-0.1.0.npz")
FEW = {"lib_sizes": [12, 60], "samples": 3}
WINDOWS = {"lib_sizes": [6, (9, 12), 18], "surrogates": 0}


def slices():
    """The last slice of `a` is missing, and `b` has no time."""
    a = xr.concat([raster().a, raster(seed=1).a, raster().a * np.nan], "time")
    return raster().assign(a=a).assign_coords(time=[2001, 2002, 2003])


def drivers():
    others = {f"noise{i}": simulate.field((20, 20), "exp2", seed=10 + i) for i in range(6)}
    return simulate.static((20, 20), cause="exp2", share=0.9).assign(others)


def controls():
    others = {f"c{i}": simulate.field((42, 42), "exp2", seed=i) for i in range(3)}
    return simulate.chain((42, 42)).assign(others)


def regions():
    return raster((12, 12), missing=0).isel(y=np.arange(36) // 3, x=np.arange(36) // 3)


def xmap(make, cause="a", effect="b", **options):
    return lambda **more: make().gccm.xmap(cause, effect, **options, **more)


def call(make, method, *names, **options):
    return lambda **more: getattr(make().gccm, method)(*names, **options, **more)


CALLS = {
    "raster": xmap(raster),
    "table": xmap(lambda: table(300)),
    "ties": xmap(lambda: raster(levels=4), **FEW),
    "regions": xmap(lambda: regions().drop_vars(["x", "y"]), **FEW),
    "slices": xmap(slices, ["a", "c"], **FEW),
    "many pairs": xmap(drivers, ["cause", *(f"noise{i}" for i in range(6))], "effect", **FEW),
    "masks": xmap(raster, lib=np.arange(40, 300), pred=90, seed=3, bidirectional=False, **FEW),
    "by variable": xmap(raster, E={"a": 2, "b": 5}, tau={"a": 2}, k={"b": 9}, **FEW),
    "auto": xmap(slices, E="auto", exclusion=3, surrogates=39, **FEW),
    "stacked": xmap(raster, stack=True, directions=["N", "SE"], metric="manhattan", **FEW),
    "plain distance": xmap(raster, average_distance=False, focal=False, detrend=False, **FEW),
    "spedm raster": xmap(raster, preset="spedm", **WINDOWS),
    "paper raster": xmap(raster, preset="paper", stride_ratio=0.4, **WINDOWS),
    "spedm table": xmap(table, preset="spedm", surrogates=0),
    "paper table": xmap(table, preset="paper", surrogates=0),
    "smap": xmap(raster, algorithm="smap", theta=2, surrogates=0),
    "smap of k": xmap(raster, algorithm="smap", k=9, preset="paper", **WINDOWS),
    "partial": call(controls, "partial", "cause", "effect", given="mediator", **FEW),
    "four controls": call(
        controls, "partial", "cause", "effect", given=["mediator", "c0", "c1", "c2"], **FEW
    ),
    "chained": call(
        controls, "partial", "cause", "effect", given=["c0", "mediator"], chained=True, **FEW
    ),
    "partial slices": call(slices, "partial", "a", "b", given="c", preset="spedm", **WINDOWS),
    "partial table": call(table, "partial", ["a", "c"], "b", given=["a", "c"], **FEW),
    "partial smap": call(raster, "partial", "a", "b", given="c", algorithm="smap", **FEW),
    "tune": call(slices, "tune", "a"),
    "tune target": call(table, "tune", "b", target="a", E=[1, 3], tau=[1, 2], k=[3, 6]),
    "tune smap": call(raster, "tune", "b", algorithm="smap", preset="spedm"),
    "predict": call(slices, "predict", "a", "b", E="auto", exclusion=3),
    "predict smap": call(table, "predict", "a", "b", algorithm="smap", pred=50),
    "false neighbours": call(slices, "false_neighbors", "a", ratio=3),
    "false in a table": call(table, "false_neighbors", "b", E=4, spread=0.5, preset="spedm"),
    "embed": call(raster, "embed", "a", preset="paper", E=2),
    "embed table": call(table, "embed", "a", E="auto"),
    "larger than a task": xmap(
        lambda: simulate.static((1100, 1200)), "cause", "effect", pred=500, surrogates=39
    ),
}


def arrays_of(result):
    ds = result.to_dataset(name="states") if isinstance(result, xr.DataArray) else result
    arrays = {str(name): variable.values for name, variable in ds.variables.items()}
    arrays |= {key: np.array(ds.attrs.get(key, "")) for key in ("analysis", "settings")}
    return {name: v.astype(str) if v.dtype == object else v for name, v in arrays.items()}


if __name__ == "__main__":
    answers = {
        f"{name}:{variable}": values
        for name, make in CALLS.items()
        for variable, values in arrays_of(make()).items()
    }
    np.savez_compressed(ANSWERS, **answers)
