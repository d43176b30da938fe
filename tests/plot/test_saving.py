import subprocess
import sys

import holoviews as hv
import matplotlib.pyplot as plt
import numpy as np
import pytest


@pytest.mark.parametrize(("suffix", "mark"), [("svg", b"<svg"), ("PDF", b"%PDF"), ("tif", b"II*")])
def test_other_formats(awkward, suffix, mark, tmp_path):
    awkward.gccm.plot(path=tmp_path / f"a.b.{suffix}")
    assert mark in (tmp_path / f"a.b.{suffix}").read_bytes()[:300]
    assert not plt.get_fignums()


def test_holoviews_saves_the_same_colours(awkward, tmp_path):
    figure = awkward.gccm.plot(path=tmp_path / "ours.png")
    hv.save(figure, tmp_path / "theirs.png", backend="matplotlib")
    for name in "ours.png", "theirs.png":
        pixels = (255 * plt.imread(tmp_path / name)[..., :3]).round()
        for color in (0x00, 0x72, 0xB2), (0xD5, 0x5E, 0x00):
            assert np.all(pixels == color, axis=-1).sum() > 20


@pytest.mark.slow
def test_a_new_process_keeps_its_backends(false_neighbors, tmp_path):
    code = """
import holoviews as hv, hvplot, matplotlib as mpl, xarray as xr, gccm_xr
mpl.use("svg")
state = lambda: (hv.Store.current_backend, hvplot.extension.compatibility, dict(mpl.rcParams))
result = xr.load_dataset("result.nc")
for backend in "matplotlib", "bokeh":
    hv.Store.current_backend = backend
    before = state()
    result.gccm.plot(path="a.png"), result.gccm.plot(path="a.html")
    assert state() == before
"""
    false_neighbors.to_netcdf(tmp_path / "result.nc")
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
