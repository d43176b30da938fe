"""GeoTIFF and other GDAL rasters as lazy Datasets, one variable a band."""

import math
import os
import warnings
from collections.abc import Collection, Hashable, Sequence
from typing import Any

import dask.array
import numpy as np
import xarray as xr
from dask.base import tokenize

from gccm_xr.io.decoding import decoded
from gccm_xr.io.gdal import open_with_gdal
from gccm_xr.io.sources import Source

CHUNK_SIDE = 1024
_KIND = "a raster"


def read_raster(
    source: Source, nodata: Sequence[float], chunks: Any = None, **open_options: Any
) -> xr.Dataset:
    """Open a raster without reading its cells; ``open_options`` go to ``rasterio.open``."""
    import rioxarray  # noqa: F401  (registers .rio)
    from rasterio.enums import ColorInterp
    from rasterio.errors import NotGeoreferencedWarning

    # GDAL ignores an option it does not know, so a misspelt keyword would go unnoticed.
    if unknown := sorted(open_options.keys() - {"driver", "overview_level"}):
        raise TypeError(
            f"{unknown[0]}= is not an option for the raster {source}; "
            "choose from resampling, nodata, chunks, driver and overview_level"
        )
    with warnings.catch_warnings(), source.reading(_KIND):
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        with open_with_gdal(source, **open_options) as raster:
            if not raster.count:
                raise ValueError("it holds subdatasets, not bands; open it with xarray instead")
            # The header of a truncated file is intact; its last block is not.
            rows, cols = raster.shape
            raster.read(raster.count, window=((rows - 1, rows), (cols - 1, cols)))
            bands = [b for b in raster.indexes if raster.colorinterp[b - 1] != ColorInterp.alpha]
            names = _band_names([raster.descriptions[b - 1] for b in bands], source.path.stem)
            y_dim, x_dim = (free_dim_name(dim, names) for dim in "yx")
            if isinstance(chunks, dict):
                chunks = tuple(chunks.get(dim, CHUNK_SIDE) for dim in "yx")
            layers = {
                name: _band(source, raster, band, (y_dim, x_dim), chunks, nodata, open_options)
                for name, band in zip(names, bands, strict=True)
            }
            transform, crs = raster.transform, raster.crs

    dataset = xr.Dataset(layers)
    if transform.is_identity:  # GDAL's answer for an image that lies nowhere
        return dataset
    if transform.b == transform.d == 0:  # a rotated grid has no 1-D coordinates
        dataset = dataset.assign_coords(
            {
                y_dim: (y_dim, transform.f + transform.e * (np.arange(rows) + 0.5), {"axis": "Y"}),
                x_dim: (x_dim, transform.c + transform.a * (np.arange(cols) + 0.5), {"axis": "X"}),
            }
        )
    dataset.rio.set_spatial_dims(x_dim, y_dim, inplace=True)
    dataset.rio.write_transform(transform, inplace=True)
    return dataset.rio.write_crs(crs, inplace=True) if crs else dataset


def free_dim_name(dim: Hashable, variables: Collection[Hashable]) -> Hashable:
    """A layer called "x" keeps its name, and the dimension gives way."""
    return f"{dim}_coord" if dim in variables else dim


def _band_names(descriptions: Sequence[str | None], stem: str) -> list[str]:
    names = [(description or "").strip() or stem for description in descriptions]
    names = [
        name if names.count(name) == 1 else f"{name}_{number}"
        for number, name in enumerate(names, start=1)
    ]
    if len(set(names)) < len(names):
        raise ValueError(f"its bands' names clash: {names}; give each band its own description")
    return names


def _band(
    source: Source,
    raster: Any,
    band: int,
    dims: tuple[Hashable, Hashable],
    chunks: Any,
    nodata: Sequence[float],
    open_options: dict[str, Any],
) -> xr.DataArray:
    from rasterio.enums import MaskFlags

    dtype = np.dtype(raster.dtypes[band - 1])
    has_mask_band = MaskFlags.per_dataset in raster.mask_flag_enums[band - 1]
    if has_mask_band:
        dtype = np.result_type(dtype, np.float32)
    if chunks is None:
        chunks = whole_blocks(raster.block_shapes[band - 1], raster.width)
    chunks = dask.array.core.normalize_chunks(chunks, raster.shape, dtype=dtype)
    version = None if source.protocol else os.stat(source.location).st_mtime_ns
    data = dask.array.map_blocks(
        _read_chunk,
        source=source,
        band=band,
        has_mask_band=has_mask_band,
        open_options=open_options,
        chunks=chunks,
        dtype=dtype,
        meta=np.empty((0, 0), dtype),
        name="read-band-" + tokenize(source, version, band, chunks, open_options),
    )
    attrs = {
        "_FillValue": raster.nodatavals[band - 1],
        "missing_value": list(nodata),
        "scale_factor": raster.scales[band - 1],
        "add_offset": raster.offsets[band - 1],
    }
    layer = decoded(xr.DataArray(data, dims=dims, attrs=attrs))
    layer.attrs = {"units": raster.units[band - 1]} if raster.units[band - 1] else {}
    return layer


def whole_blocks(block: tuple[int, int], width: int) -> tuple[int, int]:
    """About a million cells, in whole blocks, so that no block is decompressed twice."""
    block_rows, block_cols = block
    cols = min(width, block_cols * math.ceil(CHUNK_SIDE / block_cols))
    return block_rows * max(1, round(CHUNK_SIDE**2 / cols / block_rows)), cols


def _read_chunk(
    source: Source, band: int, has_mask_band: bool, open_options: dict[str, Any], block_info: Any
) -> np.ndarray:
    chunk = block_info[None]
    with source.reading(_KIND), open_with_gdal(source, **open_options) as raster:
        window = tuple(chunk["array-location"])
        values = raster.read(band, window=window, out_dtype=chunk["dtype"])
        if has_mask_band:
            values[raster.read_masks(band, window=window) == 0] = np.nan
    return values
