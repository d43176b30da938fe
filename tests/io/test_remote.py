"""Files on web servers, on S3 and in zip archives: whole, fresh, and with their secrets kept."""

import logging
import os
import pickle
import shutil
import traceback
import zipfile
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rioxarray  # noqa: F401
import s3fs
import xarray as xr
from distributed import Client
from numpy.testing import assert_array_equal

from gccm_xr import open_dataset
from tests.maps import assert_same, quick, raster

TOKEN = "dummy+token/42"


def save(ds, path):
    ds = ds.rio.write_crs(4326)
    if path.suffix == ".tif":
        ds.rio.to_raster(path)
    elif path.suffix == ".zarr":
        ds.to_zarr(path, mode="w")
    else:
        ds.to_netcdf(path, format="NETCDF3_CLASSIC" if "classic" in path.name else "NETCDF4")
    return path


def assert_holds(ds, expected):
    assert_array_equal(ds.a, expected.a)
    assert_array_equal(ds.b, expected.b)


@pytest.mark.parametrize("name", ["m.tif", "m.zarr", "m.nc"])
@pytest.mark.parametrize("requests", ["", "GET"])
def test_a_passing_503_is_retried_on_opening_and_on_reading(site, name, requests):
    save(expected := raster((90, 90)), site.folder / name)
    site.fail(requests, 503, times=1)
    ds = open_dataset(f"{site.url}/{name}")
    site.fail(requests, 503, times=2)
    assert_holds(ds, expected)


def test_a_server_that_hangs_up_is_asked_again(site):
    """The newest fsspec retries this itself; that of the lowest bounds does not."""
    save(expected := raster((90, 90)), site.folder / "m.zarr")
    ds = open_dataset(f"{site.url}/m.zarr")
    site.fail("GET /m.zarr/a/c/", 0, times=4)
    assert_holds(ds, expected)


@pytest.mark.parametrize("name", ["m.tif", "m.zarr", "m.nc"])
def test_a_file_rewritten_on_a_server_gives_its_new_values(site, name):
    for ds in raster(), raster(seed=1), raster((30, 30), seed=2):
        save(ds, site.folder / name)
        assert_holds(open_dataset(f"{site.url}/{name}"), ds)


def test_what_other_code_has_cached_of_a_raster_is_not_used(site):
    path = save(raster(), site.folder / "m.tif")
    with rasterio.open(f"{site.url}/m.tif") as file:
        file.read()
    save(new := raster(seed=1).rename(c="d"), path)
    ds = open_dataset(f"{site.url}/m.tif")
    assert list(ds) == ["a", "b", "d"]
    assert_holds(ds, new)


@pytest.mark.parametrize(
    ("name", "opener"),
    [("m.tif", open_dataset), ("m.zarr", open_dataset), ("m.zarr", xr.open_zarr)],
)
def test_a_cluster_forgets_a_rewritten_file_that_a_traceback_remembers(tmp_path, name, opener):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    path, new = save(raster(), tmp_path / name), raster(seed=1)
    expected, stamp = quick(new), path.stat()
    with Client(processes=False, **local):
        with pytest.raises(ValueError, match="needs more than k") as remembered:
            quick(opener(path), lib=[0, 1, 2])
        save(new, path)
        os.utime(path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))  # as rsync and cp -p do
        assert_same(quick(opener(path)), expected)
    assert remembered.traceback


@pytest.mark.parametrize(("name", "part"), [("m.tif", "GET"), ("m.zarr", "/a/c/"), ("m.nc", "GET")])
@pytest.mark.parametrize("way", ["query", "params", "headers", "password"])
def test_a_token_reaches_the_server_and_no_error_or_log(site, caplog, name, part, way):
    save(raster((800, 800) if name == "m.nc" else (90, 90)), site.folder / name)
    url, options = f"{site.url}/{name}", {}
    if way == "query":
        url += "?sig=dummy%2Btoken%2F42"
    elif way == "password":
        url = url.replace("://", "://me:dummy-42@")
    else:
        options = {way: {"X-Key": TOKEN}}
    caplog.set_level(logging.DEBUG)
    ds = open_dataset(url, storage_options=options)
    assert "dummy" in str(site.requests()[0]) or "Authorization" in site.requests()[0]
    site.fail(part, 403)
    with pytest.raises((OSError, ValueError), match=f"cannot read {site.url}/{name}") as caught:
        quick(ds)
    assert caplog.records
    assert "dummy" not in "".join(traceback.format_exception(caught.value)) + caplog.text


def test_a_store_that_xarray_opened_keeps_its_token_too(site):
    save(raster(), site.folder / "m.zarr")
    ds = xr.open_zarr(f"{site.url}/m.zarr", storage_options={"params": {"sig": "unseen-before"}})
    site.fail("/a/c/", 403)
    with pytest.raises(OSError, match="403") as caught:
        quick(ds)
    assert "unseen" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    "given", [lambda url: url + "?bare-token", lambda url: Path(url + "?t=bare-token")]
)
def test_odd_urls_keep_their_tokens(site, given):
    with pytest.raises(OSError, match=r"gone\.tif") as caught:
        open_dataset(given(f"{site.url}/gone.tif"))
    assert "bare-token" not in str(caught.value)


def test_the_notice_of_a_retry_keeps_the_token(site, caplog):
    save(raster(), site.folder / "m.tif")
    site.fail("GET", 503, times=1)
    open_dataset(f"{site.url}/m.tif?sig=dummy-signature")
    assert "Retrying" in caplog.text
    assert "dummy" not in caplog.text


@pytest.mark.parametrize(
    ("options", "key", "token"),
    [
        ({"profile": "lab"}, "LABKEY", None),
        ({"key": "GIVENKEY", "secret": "dummy"}, "GIVENKEY", None),
        ({}, "STRAYKEY", "stray-token"),
        ({"anon": True}, None, None),
    ],
)
def test_gdal_signs_as_s3fs_does(site, monkeypatch, options, key, token):
    (site.folder / "bucket").mkdir()
    save(raster(), site.folder / "bucket/m.tif")
    credentials = site.folder / "credentials"
    credentials.write_text("[lab]\naws_access_key_id = LABKEY\naws_secret_access_key = dummy\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(credentials))
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "STRAYKEY")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    monkeypatch.setenv("AWS_SESSION_TOKEN", "stray-token")
    ds = open_dataset("s3://bucket/m.tif", storage_options={"endpoint_url": site.url, **options})
    assert_holds(ds, raster())
    for request in site.requests():
        headers = {name.lower(): value for name, value in request.items()}
        assert (f"={key}/" in headers["authorization"]) if key else "authorization" not in headers
        assert headers.get("x-amz-security-token") == token


@pytest.mark.parametrize("name", ["m.nc", "classic.nc", "m.tif", "m.zarr", "m.zip"])
def test_objects_on_s3_are_lazy_and_fresh(s3, tmp_path, name):
    bucket, options = s3
    url = f"{bucket}/fresh/{name}"
    for expected in raster(), raster((30, 30), seed=1):
        path = save(expected, tmp_path / name.replace(".zip", ".tif"))
        path = zipped(tmp_path / name, path) if name == "m.zip" else path
        other_client = s3fs.S3FileSystem(**options, skip_instance_cache=True)
        other_client.put(str(path), f"{bucket}/fresh/", recursive=True)
        ds = open_dataset(url, storage_options=options)
        assert ds.a.chunks
        assert_holds(pickle.loads(pickle.dumps(ds)), expected)


def zipped(archive, *paths, folder="download/"):
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("readme.txt", "About these maps")
        file.writestr(f"__MACOSX/{folder}._m.tif", "")
        for path in paths:
            for part in [path] if path.is_file() else path.rglob("*"):
                file.write(part, folder + str(part.relative_to(path.parent)))
    return archive


@pytest.mark.parametrize("name", ["m.tif", "m.zarr", "m.nc"])
@pytest.mark.parametrize(
    "spelling",
    [
        "{folder}/m.zip",
        "{folder}/m.zip/download/{name}",
        "/vsizip/{folder}/m.zip/download/{name}",
        "zip://download/{name}::{folder}/m.zip",
        "zip://{folder}/m.zip!download/{name}",
        "{url}/m.zip",
        "/vsizip//vsicurl/{url}/m.zip/download/{name}",
    ],
)
def test_zipped_maps(site, name, spelling):
    zipped(site.folder / "m.zip", save(raster(), site.folder / name))
    ds = open_dataset(spelling.format(folder=site.folder, url=site.url, name=name))
    assert_holds(pickle.loads(pickle.dumps(ds)), raster())


def test_a_store_at_the_root_of_its_archive(tmp_path):
    shutil.make_archive(tmp_path / "m.zarr", "zip", save(raster(), tmp_path / "store.zarr"))
    assert_holds(open_dataset(tmp_path / "m.zarr.zip"), raster())


@pytest.mark.parametrize("archive", ["m.zip", "m.nc"])
def test_several_zipped_rasters_are_merged_whatever_the_archive_is_called(tmp_path, archive):
    paths = save(raster()[["a"]], tmp_path / "a.nc"), save(raster()[["b"]], tmp_path / "b.tif")
    assert_holds(open_dataset(zipped(tmp_path / archive, *paths)), raster())


def test_of_several_zipped_tables_the_advised_one_opens(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(f"id,{name}\n1,2\n2,3\n")
    with pytest.raises(ValueError, match=r"tables.*a\.csv.*b\.csv") as refusal:
        open_dataset(zipped(tmp_path / "t.zip", *tmp_path.glob("*.csv")))
    assert list(open_dataset(str(refusal.value).split()[-1])) == ["id", "a"]


def test_an_esri_grid_named_txt(tmp_path):
    header = "NCOLS 3\nNROWS 2\nXLLCORNER 0\nYLLCORNER 0\nCELLSIZE 1\nNODATA_value -9999\n"
    (tmp_path / "dem.txt").write_text(header + "1 2.5 3\n4 -9999 6\n")
    assert_array_equal(open_dataset(tmp_path / "dem.txt").dem, [[1, 2.5, 3], [4, np.nan, 6]])
    assert list(open_dataset(zipped(tmp_path / "dem.zip", tmp_path / "dem.txt"))) == ["dem"]
