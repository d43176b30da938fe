"""GeoTIFF and other GDAL rasters as lazy Datasets: one variable a band, as the file stores it."""

import math
import re
import uuid
import warnings
from collections.abc import Collection, Hashable, Sequence
from typing import Any

import dask.array
import numpy as np
import xarray as xr

from gccm_xr.data.decoding import MISSING_DATA_KEYS
from gccm_xr.io.gdal import open_with_gdal
from gccm_xr.io.sources import Source

CHUNK_SIDE = 1024
_KIND = "a raster"
_ALPHA_NAME = re.compile(
    r"(alpha|(data.?)?mask|transparency|opacity)?[ _]?(channel|band[ _]?\d*)?", re.IGNORECASE
)


def read_raster(source: Source, chunks: Any = None, **open_options: Any) -> xr.Dataset:
    """Open a raster without reading its cells; ``open_options`` go to ``rasterio.open``."""
    import rioxarray  # noqa: F401  (registers .rio)
    from rasterio.enums import MaskFlags
    from rasterio.errors import NotGeoreferencedWarning

    # GDAL ignores an option it does not know, so a misspelt keyword would go unnoticed.
    if unknown := sorted(open_options.keys() - {"driver", "overview_level"}):
        raise TypeError(
            f"{unknown[0]}= is not an option for the raster {source}; "
            "choose from resampling, nodata, keep, chunks, driver and overview_level"
        )
    with warnings.catch_warnings(), source.reading(_KIND):
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        # An overview has the cells, but not what the file says about them.
        with open_with_gdal(source, driver=open_options.get("driver")) as raster:
            if not raster.count:
                raise ValueError("it holds subdatasets, not bands; open it with xarray instead")
            alpha = next((band for band in raster.indexes if _is_alpha(raster, band)), None)
            bands = [band for band in raster.indexes if band != alpha]
            names = _band_names([raster.descriptions[b - 1] for b in bands], source.path.stem)
            declared = [_declarations(raster, band) for band in bands]
            has_mask = raster.mask_flag_enums[0] == [MaskFlags.per_dataset]
        with open_with_gdal(source, **open_options) as raster:
            # The header of a truncated file is intact; its last block is not.
            rows, cols = raster.shape
            raster.read(raster.count, window=((rows - 1, rows), (cols - 1, cols)))
            transform, crs, dtypes = raster.transform, raster.crs, raster.dtypes
            blended = raster.tags(1).get("RESAMPLING", "NEAREST") not in ("NEAREST", "MODE")
            chunks = chunks or whole_blocks(raster.block_shapes[0], cols)

    y_dim, x_dim = (free_dim_name(dim, names) for dim in "yx")
    if isinstance(chunks, dict):
        chunks = tuple(chunks.get(dim, CHUNK_SIDE) for dim in "yx")
    dataset = xr.Dataset()
    for name, band, attrs in zip(names, bands, declared, strict=True):
        stored = np.dtype(dtypes[band - 1])
        dtype = np.result_type(stored, np.float32) if alpha or has_mask else stored
        data = dask.array.map_blocks(
            _read_chunk,
            reading=(source, open_options, band, alpha, has_mask),
            chunks=dask.array.core.normalize_chunks(chunks, (rows, cols), dtype=dtype),
            dtype=dtype,
            meta=np.empty((0, 0), dtype),
            # A new name each time, or a cluster could answer with what the file held before.
            name=f"read-{uuid.uuid4().hex}",
        )
        dataset[name] = xr.Variable(
            (y_dim, x_dim), data, attrs, {"dtype": stored, "blended": blended}
        )

    if transform.is_identity:  # GDAL's answer for an image that lies nowhere
        return dataset
    if transform.b == transform.d == 0:  # a rotated grid has no 1-D coordinates
        y = transform.f + transform.e * (np.arange(rows) + 0.5)
        x = transform.c + transform.a * (np.arange(cols) + 0.5)
        dataset.coords.update({y_dim: (y_dim, y, {"axis": "Y"}), x_dim: (x_dim, x, {"axis": "X"})})
    dataset.rio.set_spatial_dims(x_dim, y_dim, inplace=True)
    dataset.rio.write_transform(transform, inplace=True)
    return dataset.rio.write_crs(crs, inplace=True) if crs else dataset


def free_dim_name(dim: Hashable, variables: Collection[Hashable]) -> Hashable:
    """A layer called "x" keeps its name, and the dimension gives way."""
    return f"{dim}_coord" if dim in variables else dim


def _is_alpha(raster: Any, band: int) -> bool:
    """GDAL tags any fourth band of bytes as alpha, so one with a name of its own is data."""
    name = (raster.descriptions[band - 1] or "").strip()
    if raster.dtypes[band - 1] == "uint8" and name.endswith("4"):  # "Band 4"
        return False
    return raster.colorinterp[band - 1].name == "alpha" and bool(_ALPHA_NAME.fullmatch(name))


def _band_names(descriptions: Sequence[str | None], stem: str) -> list[str]:
    names = [(description or "").strip() or stem for description in descriptions]
    names = [
        name if names.count(name) == 1 else f"{name}_{number}"
        for number, name in enumerate(names, start=1)
    ]
    if len(set(names)) < len(names):
        raise ValueError(f"its bands' names clash: {names}; give each band its own description")
    return names


def _declarations(raster: Any, band: int) -> dict[str, Any]:
    tags = raster.tags() | raster.tags(band)
    attrs = {key: tags[key] for key in (*MISSING_DATA_KEYS, "units") if key in tags}
    own = {"nodata": raster.nodatavals, "units": raster.units}
    own |= {"scale_factor": raster.scales, "add_offset": raster.offsets}
    return attrs | {key: v[band - 1] for key, v in own.items() if v[band - 1] is not None}


def whole_blocks(block: tuple[int, int], width: int) -> tuple[int, int]:
    """About a million cells, in whole blocks, so that no block is decompressed twice."""
    block_rows, block_cols = block
    cols = min(width, block_cols * math.ceil(CHUNK_SIDE / block_cols))
    return block_rows * max(1, round(CHUNK_SIDE**2 / cols / block_rows)), cols


def _read_chunk(reading: tuple, block_info: Any) -> np.ndarray:
    source, open_options, band, alpha, has_mask = reading
    window, dtype = tuple(block_info[None]["array-location"]), block_info[None]["dtype"]
    with source.reading(_KIND), open_with_gdal(source, **open_options) as raster:
        values = raster.read(band, window=window, out_dtype=dtype)
        if alpha:
            values[~(raster.read(alpha, window=window) > 0)] = np.nan
        if has_mask:
            values[raster.read_masks(band, window=window) == 0] = np.nan
    return values
