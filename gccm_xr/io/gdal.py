"""Open a raster with GDAL, as the same user and at the same address as fsspec would.

GDAL keeps its own client, because rasterio's bridge to fsspec edits a process-wide table of file
handlers on every open, which concurrent tasks must not do.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from fsspec.asyn import sync

from gccm_xr.io.sources import FIRST_RETRY_SECONDS, RETRIES, Source

_FORMATS = "GeoTIFF, NetCDF, Zarr, GeoPackage, Shapefile, GeoJSON, GeoParquet, Excel or CSV"


@contextmanager
def open_with_gdal(source: Source, **open_options: Any) -> Iterator[Any]:
    """A rasterio dataset with a handle of its own, so that threads need no lock."""
    import rasterio
    from rasterio.session import DummySession

    path, config = _route(replace(source, member=None))
    if source.protocol:
        config["CPL_VSIL_CURL_NON_CACHED"] = "/vsi"  # the file may have been replaced
        config |= {"GDAL_HTTP_MAX_RETRY": RETRIES, "GDAL_HTTP_RETRY_DELAY": FIRST_RETRY_SECONDS}
    if source.member is not None:
        path = f"/vsizip/{{{path}}}/{source.member}"
    with rasterio.Env(session=DummySession() if source.protocol == "s3" else None):
        rasterio.env.setenv(**config)
        try:
            raster = rasterio.open(path, sharing=False, **open_options)
        except OSError as error:
            if "not recognized" in str(error):  # every unknown suffix ends up here
                raise OSError(f"its format is not recognized; use {_FORMATS}") from error
            raise
        with raster:
            yield raster


def _route(source: Source) -> tuple[str, dict[str, Any]]:
    """GDAL's name for the file, and its settings."""
    if source.protocol == "s3":
        fs, path = source.filesystem()
        return f"/vsis3/{path}", _identity_of(fs)
    url, options, config = source.location, dict(source.storage_options), {}
    if source.protocol in ("http", "https"):
        url = f"/vsicurl/{url}"
        if params := urlencode(options.pop("params", {})):
            url += ("&" if "?" in url else "?") + params
        if headers := options.pop("headers", {}):
            config["GDAL_HTTP_HEADERS"] = "\r\n".join(f"{k}: {v}" for k, v in headers.items())
    if options:
        raise ValueError(f"GDAL takes no {list(options)}; set its environment variables instead")
    return url, config


def _identity_of(fs: Any) -> dict[str, Any]:
    """The endpoint and credentials that s3fs found in options, a profile or the environment."""
    client = fs.s3
    config = {"AWS_REQUEST_PAYER": "requester"} if fs.req_kw else {}
    scheme, _, host = client.meta.endpoint_url.rstrip("/").partition("://")
    config |= {"AWS_S3_ENDPOINT": host, "AWS_HTTPS": "YES" if scheme == "https" else "NO"}
    config |= {} if host.endswith(".amazonaws.com") else {"AWS_VIRTUAL_HOSTING": "FALSE"}
    if client.meta.region_name not in (None, "aws-global"):
        config["AWS_REGION"] = client.meta.region_name
    if fs.anon or (credentials := client._get_credentials()) is None:
        return config | {"AWS_NO_SIGN_REQUEST": "YES"}
    key, secret, token, *_ = sync(fs.loop, credentials.get_frozen_credentials)
    keys = {"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret}
    return config | keys | {"AWS_SESSION_TOKEN": token or "", "AWS_NO_SIGN_REQUEST": "NO"}
