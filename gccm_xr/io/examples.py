"""The public case files, fetched once from where their authors published them."""

import pooch
import xarray as xr

from gccm_xr.checks import choice
from gccm_xr.io.datasets import open_dataset

_COMMIT = "5ad9e7ade9e59ef61137d29102f1bc804f3fc2ee"  # spEDM 1.12
_HOME = f"https://raw.githubusercontent.com/cran/spEDM/{_COMMIT}/inst/case/"
_FILES = {"npp": "npp.tif", "counties": "popd.csv", "columbus": "columbus.gpkg"}
_SHA256 = {
    "npp.tif": "dcb146a7bc4992baaeca11a5ce4ce07b3897c28abdc159b7426360d57cb1c817",
    "popd.csv": "dde10460fb8c8e3008426184197896ddfd2b1dba7dfe99ac2d3ed56555918a92",
    "columbus.gpkg": "83724cd20a55e0d99a1fb8732d1334248206f82d9d15db8a4df7fb9ed5687190",
}


def open_example(name: str, *, mirror: str | None = None) -> xr.Dataset:
    """Open a public data set, which is downloaded on first use and checked against its hash.

    The files come with the R package spEDM, under its GPL-3 licence. They are kept in your cache
    folder, or in the one that the environment variable ``GCCM_XR_CACHE`` names.

    Parameters
    ----------
    name : str
        ``"npp"``, a raster of China's farmland productivity and four drivers, or ``"counties"``,
        2,806 points with population density and four drivers (both from Gao et al. 2023); or
        ``"columbus"``, 49 polygons (Anselin 1988).
    mirror : URL, optional
        A folder on another web server that holds the same files.
    """
    file = _FILES[choice(*_FILES)("name", name)]
    cache = pooch.create(
        pooch.os_cache("gccm_xr"), mirror or _HOME, registry=_SHA256, env="GCCM_XR_CACHE"
    )
    return open_dataset(cache.fetch(file))
