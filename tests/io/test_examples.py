"""`open_example`, with a server on loopback in place of the files' home."""

import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

import gccm_xr


@pytest.fixture
def mirror(data_dir, tmp_path, monkeypatch):
    monkeypatch.setenv("GCCM_XR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in "npp.tif", "popd.csv", "columbus.gpkg":
        shutil.copyfile(data_dir / name, tmp_path / name)
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "file", "variable"),
    [
        ("npp", "npp.tif", "npp"),
        ("counties", "popd.csv", "popd"),
        ("columbus", "columbus.gpkg", "crime"),
    ],
)
def test_a_file_is_fetched_once(mirror, tmp_path, name, file, variable):
    assert variable in gccm_xr.open_example(name, mirror=mirror)
    (tmp_path / file).unlink()
    assert variable in gccm_xr.open_example(name, mirror=mirror)


def test_an_altered_file_is_refused(mirror, tmp_path):
    (tmp_path / "popd.csv").write_text("lon,lat,popd\n")
    with pytest.raises(ValueError, match="SHA256"):
        gccm_xr.open_example("counties", mirror=mirror)
    assert not list((tmp_path / "cache").iterdir())
