"""Geographical Convergent Cross Mapping on xarray and Dask.

Importing the package adds the accessor ``ds.gccm`` to every `xarray.Dataset`.
"""

import importlib
from typing import TYPE_CHECKING, Any

from wrapt import register_post_import_hook

from gccm_xr._version import __version__

if TYPE_CHECKING:
    from gccm_xr import simulate
    from gccm_xr.io.datasets import open_dataset
    from gccm_xr.io.examples import open_example
    from gccm_xr.io.store import open_result
    from gccm_xr.io.tables import from_geodataframe

__all__ = [
    "__version__",
    "from_geodataframe",
    "open_dataset",
    "open_example",
    "open_result",
    "simulate",
]
_HOMES = {
    "from_geodataframe": "gccm_xr.io.tables",
    "open_dataset": "gccm_xr.io.datasets",
    "open_example": "gccm_xr.io.examples",
    "open_result": "gccm_xr.io.store",
}

# Now if xarray is loaded, or else when it is: `gccm-xr --help` should not wait for it.
register_post_import_hook(lambda _: importlib.import_module("gccm_xr.accessor"), "xarray")


def __getattr__(name: str) -> Any:
    if name == "simulate":
        return importlib.import_module("gccm_xr.simulate")
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'gccm_xr' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
