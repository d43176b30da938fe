"""Tables, figures and reports replace a file whole or not at all, and never an input's."""

import gzip
import os
import stat
import subprocess
import zipfile
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest
import rioxarray  # noqa: F401
import xarray as xr

import gccm_xr
from gccm_xr.cli import main
from gccm_xr.io.report import write_csv

resource = pytest.importorskip("resource")
TABLE = pd.DataFrame({"rho": range(500)})
RESULT = xr.Dataset({"false_share": ("E", [0.9, 0.3]), "n_judged": ("E", [9, 9])}, {"E": [1, 2]})
WRITERS = {
    "table.csv": lambda path: write_csv(TABLE, path),
    "figure.png": lambda path: RESULT.gccm.plot(path=path),
    "report.html": lambda path: RESULT.gccm.report(path),
}
VRT = '<VRTDataset><SourceFilename relativeToVRT="1">{}</SourceFilename></VRTDataset>'
OGR = "<OGRVRTDataSource><SrcDataSource>{}</SrcDataSource></OGRVRTDataSource>"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def tune(file, *words):
    return main(["tune", file, "--variable", "effect", "--E", "2", *words])


@pytest.mark.parametrize("name", WRITERS)
def test_a_failed_write_keeps_the_old_file_and_leaves_no_litter(name):
    WRITERS[name](name)
    old = Path(name).read_bytes()
    with pytest.raises(OSError, match=f"^cannot write {name}: File too large"), room_for(1000):
        WRITERS[name](name)
    assert Path(name).read_bytes() == old
    assert os.listdir() == [name]


def test_links_and_permissions_stay_and_a_new_file_follows_the_umask():
    Path("real.csv").touch(0o600)
    os.symlink("real.csv", "link.csv")
    before = os.umask(0o027)
    try:
        write_csv(TABLE, "link.csv")
        write_csv(TABLE, "new.csv.gz")
    finally:
        os.umask(before)
    assert Path("link.csv").is_symlink()
    assert Path("real.csv").read_bytes() == gzip.decompress(Path("new.csv.gz").read_bytes())
    assert [stat.S_IMODE(os.stat(n).st_mode) for n in ("real.csv", "new.csv.gz")] == [0o600, 0o640]


def test_a_table_can_go_to_stdout_or_a_pipe(capfd):
    gccm_xr.simulate.static((24, 24)).to_netcdf("maps.nc")
    assert tune("maps.nc", "--csv", "/dev/stdout") == 0
    out = capfd.readouterr().out
    assert out.index(" rho ") < out.index("E,tau,k")
    os.mkfifo("pipe")
    with subprocess.Popen(["cat", "pipe"], stdout=subprocess.PIPE) as reader:
        try:
            assert tune("maps.nc", "--csv", "pipe") == 0
            assert b"E,tau,k" in reader.communicate(timeout=20)[0]
        finally:
            reader.kill()
    assert Path("pipe").is_fifo()


@pytest.mark.parametrize(
    ("file", "output"),
    [
        *(("maps.shp", f"maps.{suffix}") for suffix in ("dbf", "shx", "prj", "cpg", "DBF")),
        *(("maps.tif", f"maps.tif.{suffix}") for suffix in ("aux.xml", "ovr", "msk")),
        *(("maps.tif", f"maps.{suffix}") for suffix in ("tfw", "tifw", "wld")),
        ("maps.bil", "maps.hdr"),
        ("maps.csv", "maps.csvt"),
        ("maps.gpkg", "maps.gpkg-wal"),
        ("outer.vrt", "tiles/a.png"),
        ("outer.vrt", "tiles/a.pgw"),
        ("points.vrt", "points.csv"),
        ("maps.zip/a.tif", "maps.zip"),
        ("zip://a.tif::maps.zip", "maps.zip"),
        ("/vsizip/maps.zip/a.tif", "maps.zip"),
    ],
)
def test_no_output_replaces_a_companion_of_the_input(file, output, capsys):
    os.mkdir("tiles")
    Path("outer.vrt").write_text(VRT.format("tiles/inner.vrt"))
    Path("tiles/inner.vrt").write_text(VRT.format("a.png"))
    Path("points.vrt").write_text(OGR.format("points.csv"))
    zipfile.ZipFile("maps.zip", "w").close()
    assert tune(file, "--csv", output) == 1
    assert "would alter the input" in capsys.readouterr().err


def test_outputs_may_share_the_stem_of_the_input():
    gccm_xr.simulate.static((24, 24)).rio.to_raster("maps.tif")
    words = "--csv", "maps.csv", "--figure", "maps.png", "--store", "maps.zarr"
    assert tune("maps.tif", *words) == 0
