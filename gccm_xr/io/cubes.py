"""NetCDF files and Zarr stores as lazy Datasets."""

import atexit
import gc
import re
import threading
import uuid
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import dask.array
import numpy as np
import xarray as xr
from zarr.storage import FsspecStore

from gccm_xr.data.axes import spatial_dims
from gccm_xr.data.decoding import NETCDF_SUFFIXES
from gccm_xr.io.rasters import CHUNK_SIDE, whole_blocks
from gccm_xr.io.sources import Source, require

_one_reader, _unzipped_copies = threading.Lock(), ExitStack()
atexit.register(_unzipped_copies.close)


def read_zarr(source: Source, **options: Any) -> xr.Dataset:
    """Open a Zarr store; ``options`` go to ``xarray.open_dataset``."""
    url, storage_options = source.for_fsspec()
    # HTTP cannot list a store, so there the consolidated metadata is the only way in.
    options.setdefault("consolidated", url.startswith("http"))
    with source.reading("a Zarr store"):
        if source.member is not None:  # fsspec 2025 reports a missing member as a KeyError
            store = FsspecStore.from_url(url, storage_options, True, (FileNotFoundError, KeyError))
            return _open(source, store, engine="zarr", **options)
        return _open(source, url, engine="zarr", storage_options=storage_options or None, **options)


def read_netcdf(source: Source, **options: Any) -> xr.Dataset:
    """Open a NetCDF file; ``options`` go to ``xarray.open_dataset``."""
    require("netCDF4", "netcdf")
    with source.reading("NetCDF"), _without_collection(source):
        file: Any = source.location
        if source.member is not None or not source.protocol:  # seeking in an archive is slow
            file = _unzipped_copies.enter_context(source.on_disk())
            _check_classic_file_is_whole(file)
        elif not re.search("^http.*/(dodsC|opendap)/", file):
            fs, path = source.filesystem()
            file = fs.open(path, block_size=2**22, cache_type="blockcache")
        engine = {"engine": "netcdf4"} if isinstance(file, str) else {}
        return _open(source, file, **engine | options)


@contextmanager
def _without_collection(source: Source) -> Iterator[None]:
    """h5py holds its lock while fsspec's thread fetches; garbage freed there would want it."""
    if source.path.suffix.lower() not in NETCDF_SUFFIXES:
        yield
        return
    with _one_reader, ExitStack() as afterwards:
        if gc.isenabled():
            afterwards.callback(gc.enable)
        gc.disable()
        yield


def _check_classic_file_is_whole(path: str) -> None:
    """The NetCDF library reads zeros past the end of a truncated version 3 file; SciPy objects."""
    from scipy.io import netcdf_file

    with open(path, "rb") as file:
        if file.read(4) not in (b"CDF\x01", b"CDF\x02"):
            return
    # SciPy warns when it drops a file that it mapped only in part.
    with warnings.catch_warnings(action="ignore"), suppress(ValueError, IndexError):
        netcdf_file(path, mmap=True).close()
        return
    raise OSError("the file is shorter than its header says; copy it again")


def _open(source: Source, file: Any, chunks: Any = None, **options: Any) -> xr.Dataset:
    import rioxarray  # noqa: F401  (registers .rio)

    usual: dict[str, Any] = {"decode_coords": "all", "decode_times": False, "cache": False}
    dataset = xr.open_dataset(file, **usual | options)
    if not dataset.data_vars:
        raise ValueError("it holds no variables; if they are in a group, pass group=")
    # xarray 2025 closes a forgotten file without its lock, which crashes a thread that is reading.
    close = dataset._close if options.get("engine") == "netcdf4" else None
    for name, array in {**dataset.coords, **dataset.data_vars}.items():
        variable = array.variable
        variable.encoding["source"] = repr(source)
        if name in dataset.data_vars or variable.ndim > 1:
            layout = variable.chunk(chunks or _whole_chunks(array)).chunks
            # A new name each time, or a cluster could answer with what the file held before.
            key, read = f"read-{uuid.uuid4().hex}", partial(_read_chunk, source, close)
            cells = variable.copy(deep=False)
            variable.data = dask.array.from_array(cells, layout, key, getitem=read, meta=np.ndarray)
        elif "decode_times" not in options:
            with suppress(ValueError):  # "months since 1960" fit no calendar, and stay numbers
                dataset.coords[name] = xr.coders.CFDatetimeCoder().decode(variable).load()
    if close:
        close()
    return dataset


def _read_chunk(
    source: Source, close: Any, variable: xr.Variable, window: tuple[slice, ...]
) -> np.ndarray:
    with source.reading("a cube"), _without_collection(source):
        values = variable[window].to_numpy()
        if close:
            close()
    return values


def _whole_chunks(variable: xr.DataArray) -> dict[Any, int]:
    """About a million cells of one map, in whole chunks of the file."""
    try:
        y_dim, x_dim = spatial_dims(variable)
    except ValueError:  # not a map, or one whose axes the analysis will ask about
        return dict.fromkeys(variable.dims, CHUNK_SIDE**2 if variable.ndim == 1 else CHUNK_SIDE)
    preferred = variable.encoding.get("preferred_chunks", {})
    stored = {dim: preferred.get(dim, 1) for dim in variable.dims}
    rows, cols = whole_blocks((stored[y_dim], stored[x_dim]), variable.sizes[x_dim])
    return stored | {y_dim: rows, x_dim: cols}
