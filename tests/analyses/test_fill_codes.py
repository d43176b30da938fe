"""Undeclared codes are refused with advice that works, and true values pass."""

import ast
import re
import shlex

import numpy as np
import pandas as pd
import pytest
import rioxarray  # noqa: F401
import xarray as xr
from numpy.testing import assert_allclose

from gccm_xr import open_dataset
from gccm_xr.cli import main
from gccm_xr.simulate import field
from tests.maps import assert_same, quick, raster

SHAPE = 30, 30
SEA = field(SHAPE, seed=9).to_numpy() > 0.8


def smooth(seed):
    values = field(SHAPE, seed=seed).to_numpy()
    return (values - values.mean()) / values.std()


def maps(a, b):
    return raster(SHAPE)[["a", "b"]].copy(data={"a": a, "b": b}).rio.write_crs(4326)


def coded(values, codes):
    return np.where(SEA, np.resize(codes, SHAPE), values)


def refusal(ds):
    with pytest.raises(ValueError, match="undeclared fill value") as caught:
        quick(ds)
    return str(caught.value)


def advised(message, keyword):
    return {keyword: ast.literal_eval(re.search(f"{keyword}=(\\S+)", message)[1])}


# The stored type, the mean and spread of the data, and the codes in `a` and in `b`.
CODES = {
    "MODIS": ("i2", 9000, 2500, range(32761, 32768), [32767]),
    "bytes": ("u1", 50, 14, range(250, 256), [200, 253]),
    "many bytes": ("u1", 50, 14, range(240, 256), [255]),
    "NDVI": ("i2", 3500, 1500, [-3000], [-3000]),
    "Earth Engine": ("u2", 15000, 500, [0], [0]),
    "both ends": ("f4", 0, 1, [-9999, 9999], [-999.9, -888.8]),
    "census": ("i4", 60000, 9000, [-666666666], [-999999999, -222222222]),
    "census in floats": ("f4", 60000, 9000, [-666666666], [-666666666]),
    "any number": ("i2", 300, 40, [-5000], [1234]),
    "minus one": ("f4", 4, 0.2, [-1], [-1]),
}


@pytest.mark.parametrize(("dtype", "mean", "spread", "in_a", "in_b"), CODES.values(), ids=CODES)
@pytest.mark.parametrize("scale", [1, 2**-6])
def test_one_advice_mends_every_layer(tmp_path, dtype, mean, spread, in_a, in_b, scale):
    a, b = ((mean + spread * smooth(seed)).astype(dtype) for seed in (1, 2))
    stored = maps(coded(a, in_a), coded(b, in_b)).astype(dtype)
    for layer in stored.values():
        layer.attrs = {"scale_factor": scale, "add_offset": 100 * (1 - scale) * (dtype != "f4")}
    stored.to_netcdf(path := tmp_path / "m.nc")
    message = refusal(open_dataset(path))
    masked = open_dataset(path, **advised(message, "nodata"))
    assert_same(quick(masked), quick(maps(coded(a, np.nan), coded(b, np.nan))), atol=1e-4)
    assert (quick(open_dataset(path, **advised(message, "keep"))).n_lib == SEA.size).all()


@pytest.mark.parametrize("opener", [open_dataset, xr.open_dataset])
@pytest.mark.parametrize("remedy", ["In Python, (.*) masks", "resampled, and (.*) keeps"])
def test_the_advice_for_python_runs(tmp_path, opener, remedy):
    stored = maps(coded(500 + 50 * smooth(1), [-9999, 32767]).astype("i2"), smooth(2))
    stored.a.attrs["scale_factor"] = np.float32(0.1)
    stored.to_netcdf(tmp_path / "m.nc")
    ds = opener(tmp_path / "m.nc")
    exec(re.search(remedy, refusal(ds))[1], {"ds": ds})
    assert (quick(ds).n_lib == SEA.size - SEA.sum() * ("masks" in remedy)).all()


@pytest.mark.parametrize("codes", [[0], [0, 65535]])
def test_the_advice_for_the_shell_spares_another_layers_true_zeros(tmp_path, capsys, codes):
    heat, rain = (15000 + 200 * smooth(1)).round(), (20 * smooth(2)).round().clip(0)
    maps(coded(heat, codes), rain).astype("u2").rio.to_raster(tmp_path / "m.tif")
    words = f"xmap {tmp_path}/m.tif --cause a --effect b --surrogates 0 --csv {tmp_path}/t.csv"
    assert main(words.split()) == 1
    message = capsys.readouterr().err
    assert "ds[" not in message
    advice = re.search("with (--nodata.*) to mask it, or with (--keep.*) if", message)
    for option, a in (advice[1], coded(heat, np.nan)), (advice[2], coded(heat, codes)):
        assert main([*words.split(), *shlex.split(option)]) == 0
        ds = maps(a, rain)
        ds.a.attrs = {"valid_min": 0, "valid_max": 65535}
        assert_allclose(pd.read_csv(tmp_path / "t.csv").rho_full, quick(ds).rho_full, atol=1e-6)


def test_the_advice_repeats_the_codes_that_were_given(tmp_path):
    heat = coded((15000 + 200 * smooth(1)).round(), [0, 65535])
    maps(heat, (20 * smooth(2)).round().clip(0)).to_netcdf(path := tmp_path / "m.nc")
    advice = advised(refusal(open_dataset(path, nodata=65535)), "nodata")
    assert (quick(open_dataset(path, **advice)).n_lib == (~SEA).sum()).all()


@pytest.mark.parametrize("method", ["bilinear", "average", "cubic"])
def test_codes_are_found_before_resampling_blends_them(tmp_path, method):
    ds, paths = (
        maps(coded(20 + smooth(1), -9999), smooth(2)),
        [tmp_path / "b.nc", tmp_path / "a.nc"],
    )
    ds[["b"]].to_netcdf(paths[0])
    ds[["a"]].assign_coords(x=ds.x + 0.03, y=ds.y + 0.03).to_netcdf(paths[1])
    message = refusal(open_dataset(paths, resampling=method))
    assert open_dataset(paths, resampling=method, **advised(message, "nodata")).a.min() > 15
    kept = open_dataset(paths, resampling=method, **advised(message, "keep"))
    assert quick(kept).rho.notnull().all()


TRUE_VALUES = {
    "rain": lambda z, rng: 30 * z.clip(0),
    "lights": lambda z, rng: coded(120 + 25 * z, 0).round(),
    "counts": lambda z, rng: rng.poisson(np.exp(2 * z)),
    "saturated": lambda z, rng: np.exp(z + 4.5).round().clip(max=255),
    "top-coded": lambda z, rng: np.exp(z + 12).round(-3).clip(max=250_001),
    "detection limit": lambda z, rng: np.where(z < -0.7, 0.25, np.exp(z)),
    "land cover": lambda z, rng: np.array([11, 21, 41, 42, 81, 82, 90, 95])[z.argsort() % 8],
    "mask": lambda z, rng: 255 * (z > 0),
    "signs": lambda z, rng: np.sign(z.round()),
    "regions": lambda z, rng: np.kron(np.exp(2 * rng.normal(size=(6, 6))), np.ones((5, 5))),
    "two modes": lambda z, rng: coded(10 + 2 * z, 80 + 3 * z).round(),
}


@pytest.mark.parametrize("make", TRUE_VALUES.values(), ids=TRUE_VALUES)
def test_true_values_pass(make):
    layers = [make(smooth(seed), np.random.default_rng(seed)) for seed in range(20)]
    ds = xr.Dataset({"a": (("time", "y", "x"), layers)})
    assert_allclose(ds.gccm.embed("a", E=1, detrend=False)[..., 0], layers)


def test_no_real_layer_is_refused(data_dir):
    indexes = ("pairs.csv", "triples.csv", "npp_30km_pred.csv")
    paths = [p for p in data_dir.rglob("*") if p.suffix in (".tif", ".csv", ".gpkg")]
    layers = [v for p in paths if p.name not in indexes for v in open_dataset(p).values()]
    numeric = [layer.to_numpy() for layer in layers if layer.dtype.kind in "iuf"]
    assert len(numeric) > 150
    for values in numeric:
        row = xr.Dataset({"a": (("y", "x"), values.reshape(1, -1) if values.ndim == 1 else values)})
        assert_allclose(row.gccm.embed("a", E=1, detrend=False)[..., 0], row.a)


@pytest.mark.parametrize("detrend", [False, "auto"])
@pytest.mark.parametrize(
    ("values", "message"),
    [
        (coded(smooth(1), -9999), "fill value"),
        (np.ones(SHAPE), "is constant"),
        (np.full(SHAPE, np.nan), "no valid value"),
        (1e200 * smooth(1), "rescale"),
    ],
)
def test_embed_refuses_what_xmap_refuses(values, message, detrend):
    ds = maps(values, smooth(2))
    with pytest.raises(ValueError, match=message):
        quick(ds, detrend=detrend)
    with pytest.raises(ValueError, match=message):
        ds.gccm.embed("a", detrend=detrend).compute()
