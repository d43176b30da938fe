"""NetCDF files and Zarr stores as lazy Datasets."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import xarray as xr

from gccm_xr.io.decoding import decoded, masked
from gccm_xr.io.rasters import CHUNK_SIDE, whole_blocks
from gccm_xr.io.sources import Source, require
from gccm_xr.space.axes import spatial_dims


def read_zarr(source: Source, nodata: Sequence[float], **options: Any) -> xr.Dataset:
    """Open a Zarr store; ``options`` go to ``xarray.open_dataset``."""
    if source.protocol == "s3":
        require("s3fs", "s3")
    if source.storage_options:
        options["storage_options"] = dict(source.storage_options)
    # HTTP cannot list a store, so there the consolidated metadata is the only way in.
    options.setdefault("consolidated", source.protocol in ("http", "https"))
    with source.reading("a Zarr store"):
        return _open(source.location, nodata, **{"engine": "zarr", **options})


def read_netcdf(source: Source, nodata: Sequence[float], **options: Any) -> xr.Dataset:
    """Open a NetCDF file; ``options`` go to ``xarray.open_dataset``."""
    if "engine" not in options:
        require("netCDF4", "netcdf")
    with source.reading("NetCDF"):
        if source.protocol not in (None, "http", "https"):
            raise ValueError("it is read from disk or OPeNDAP only; copy it, or convert it to Zarr")
        if not source.protocol:
            _check_classic_file_is_whole(source)
        return _open(source.location, nodata, **{"engine": "netcdf4", **options})


def _check_classic_file_is_whole(source: Source) -> None:
    """The NetCDF library reads zeros past the end of a truncated version 3 file; SciPy objects."""
    from scipy.io import netcdf_file

    with open(source.location, "rb") as file:
        if file.read(4) not in (b"CDF\x01", b"CDF\x02"):
            return
    # SciPy warns when it drops a file that it mapped only in part.
    with warnings.catch_warnings(action="ignore"), suppress(ValueError, IndexError):
        netcdf_file(source.location, mmap=True).close()
        return
    raise OSError("the file is shorter than its header says; copy it again")


def _open(location: str, nodata: Sequence[float], chunks: Any = None, **options: Any) -> xr.Dataset:
    import rioxarray  # noqa: F401  (registers .rio)

    dataset = xr.open_dataset(location, chunks=chunks, **{"decode_coords": "all", **options})
    if not dataset.data_vars:
        raise ValueError("it holds no variables; if they are in a group, pass group=")
    for name, variable in dataset.data_vars.items():
        lazy = variable if chunks is not None else variable.chunk(_whole_chunks(variable))
        layer = decoded(masked(lazy, nodata))
        dataset[name] = layer.variable
    return dataset


def _whole_chunks(variable: xr.DataArray) -> dict[Any, int]:
    """About a million cells of one map, in whole chunks of the file."""
    try:
        y_dim, x_dim = spatial_dims(variable)
    except ValueError:  # not a map, or one whose axes the analysis will ask about
        return dict.fromkeys(variable.dims, CHUNK_SIDE**2 if variable.ndim == 1 else CHUNK_SIDE)
    stored = {
        dim: variable.encoding.get("preferred_chunks", {}).get(dim, 1) for dim in variable.dims
    }
    block = stored[y_dim], stored[x_dim]
    rows, cols = whole_blocks(block, variable.sizes[x_dim])
    return stored | {y_dim: rows, x_dim: cols}
