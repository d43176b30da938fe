"""Open a local or remote raster with GDAL, given the options that fsspec would take."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from gccm_xr.io.sources import Source

_FORMATS = "GeoTIFF, NetCDF, Zarr, GeoPackage, Shapefile, GeoJSON, GeoParquet or CSV"
_GDAL_NAME_OF_S3_OPTION = {
    "key": "AWS_ACCESS_KEY_ID",
    "aws_access_key_id": "AWS_ACCESS_KEY_ID",
    "secret": "AWS_SECRET_ACCESS_KEY",
    "aws_secret_access_key": "AWS_SECRET_ACCESS_KEY",
    "token": "AWS_SESSION_TOKEN",
    "aws_session_token": "AWS_SESSION_TOKEN",
    "profile": "AWS_PROFILE",
    "region_name": "AWS_REGION",
}


@contextmanager
def open_with_gdal(source: Source, **open_options: Any) -> Iterator[Any]:
    """A rasterio dataset with a handle of its own, so that threads need no lock."""
    import rasterio

    path, config = source.location, {}
    if source.protocol == "s3":
        # GDAL's own S3 client, because rasterio's bridge to fsspec edits a process-wide table of
        # file handlers on every open, which concurrent tasks must not do.
        path = "/vsis3/" + path.removeprefix("s3://")
        config = _s3_config(source.storage_options)
        config["CPL_VSIL_CURL_NON_CACHED"] = path  # the object may be replaced between runs
    elif source.storage_options:
        raise ValueError(
            f"storage_options reach rasters on s3:// only, not {source.protocol}://; "
            "set GDAL's environment variables instead"
        )
    with rasterio.Env():
        rasterio.env.setenv(**config)
        try:
            raster = rasterio.open(path, sharing=False, **open_options)
        except OSError as error:
            if "not recognized" in str(error):  # every unknown suffix ends up here
                raise OSError(f"its format is not recognized; use {_FORMATS}") from error
            raise
        with raster:
            yield raster


def _s3_config(storage_options: Mapping[str, Any]) -> dict[str, str]:
    from fsspec.config import conf

    options = {**conf.get("s3", {}), **storage_options}
    options |= options.get("client_kwargs") or {}
    config = {
        name: options[key] for key, name in _GDAL_NAME_OF_S3_OPTION.items() if options.get(key)
    }
    if options.get("anon"):
        config["AWS_NO_SIGN_REQUEST"] = "YES"
    if options.get("requester_pays"):
        config["AWS_REQUEST_PAYER"] = "requester"
    endpoint = (
        options.get("endpoint_url")
        or os.environ.get("AWS_ENDPOINT_URL_S3")
        or os.environ.get("AWS_ENDPOINT_URL")
    )
    if endpoint:
        scheme, _, host = endpoint.rstrip("/").rpartition("://")
        config["AWS_S3_ENDPOINT"] = host
        config["AWS_HTTPS"] = "NO" if scheme == "http" else "YES"
        config["AWS_VIRTUAL_HOSTING"] = "FALSE"
    return config
