import json
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_less
from pyproj import Geod
from scipy import sparse
from scipy.spatial import KDTree

import gccm_xr
from tests import oracle

CASES = json.loads(Path(__file__).with_name("xmap.json").read_text())


def cases(call):
    chosen = {name: case for name, case in CASES.items() if case["call"] == call}
    return pytest.mark.parametrize("case", chosen.values(), ids=list(chosen))


def prepared(case, data_dir):
    ds, options = gccm_xr.open_dataset(data_dir / case["data"]), dict(case["kwargs"])
    if "graph" in options:
        options["graph"] = data_dir / options["graph"]
    for name in {"lib", "pred"} & set(options):
        cells = options[name]
        if "file" in cells:
            options[name] = np.loadtxt(data_dir / cells["file"], int, delimiter=",", skiprows=1)
        else:
            mask = np.zeros(ds[case["variables"][0]].shape, bool)
            mask[(slice(cells["start"], None, cells["step"]),) * mask.ndim] = True
            options[name] = mask
    return ds, options


def statistics(rho, n):
    p, low, high = oracle.nominal(rho, n)
    return np.array([np.minimum(1, 2 * p), low, high])


@cases("xmap")
def test_xmap(case, data_dir):
    ds, options = prepared(case, data_dir)
    result = ds.gccm.xmap(*case["variables"], surrogates=0, **options)
    assert list(result.link) == list(case["expected"])
    for label, expected in case["expected"].items():
        link, rho = result.sel(link=label), np.array(expected["rho"])
        tolerance, n = np.broadcast_to(case["tolerance"], rho.shape), link.n_pred.item()
        assert_array_less(abs(link.rho.values - rho), tolerance)
        # The tolerance is on rho, so each statistic may move as far as that moves it.
        slack = abs(statistics(rho + tolerance, n) - statistics(rho - tolerance, n)) + 1e-12
        found = np.array([np.minimum(1, 2 * link.p_nominal), link.rho_low, link.rho_high])
        recorded = [expected[name] for name in ("p_spedm", "rho_low", "rho_high")]
        assert_array_less(abs(found - recorded), slack)


def nearest_on_the_ellipsoid(ds):
    """spEDM's default graph of points, where this package takes the nearest on a sphere."""
    lon, lat, n = ds.lon.values, ds.lat.values, ds.sizes["unit"]
    plane = np.c_[lon * np.cos(np.radians(lat.mean())), lat]
    close = KDTree(plane).query(plane, 40)[1][:, 1:]
    rows = np.indices(close.shape)[0]
    metres = Geod(ellps="WGS84").inv(lon[rows], lat[rows], lon[close], lat[close])[2]
    nearest = np.take_along_axis(close, metres.argsort(axis=1)[:, :8], axis=1)
    return sparse.coo_array((np.ones(8 * n), (rows[:, :8].ravel(), nearest.ravel())), (n, n))


@cases("tune")
def test_tune(case, data_dir):
    ds, options = prepared(case, data_dir)
    expected = case["expected"]
    rows = {axis: xr.Variable("row", expected[axis]) for axis in ("E", "tau", "k")}
    found = ds.gccm.tune(*case["variables"], **options).sel(rows)
    assert_allclose(found.rho, expected["rho"], rtol=0, atol=case["tolerance"])
    assert found.best_E == expected["E"][np.argmax(expected["rho"])]
    if "ellipsoid" in case.get("note", ""):
        options["graph"] = nearest_on_the_ellipsoid(ds)
        found = ds.gccm.tune(*case["variables"], **options).sel(rows)
    for score in "rho", "mae", "rmse":
        assert_allclose(found[score], expected[score], rtol=1e-6)
