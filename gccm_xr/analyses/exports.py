"""Which of a result's variables go to a map file."""

import os

import xarray as xr

from gccm_xr.analyses.views import VIEWS
from gccm_xr.io.map_files import write_maps


def to_file(result: xr.Dataset, path: str | os.PathLike) -> None:
    known = dict.fromkeys(name for view in VIEWS.values() for name in view.maps)
    if not (names := [name for name in known if name in result]):
        raise ValueError(
            "this result has no maps, as response, predict, patterns and multiview give"
        )
    write_maps(result, names, path)
