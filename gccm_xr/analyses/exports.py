"""Which of a result's variables go to a map file."""

import os

import xarray as xr

from gccm_xr.analyses.summary import view_of
from gccm_xr.io.map_files import write_maps


def to_file(result: xr.Dataset, path: str | os.PathLike) -> None:
    view = view_of(result)
    if not (names := [name for name in view.maps if name in result]):
        raise ValueError("this result has no maps; those of response and predict have")
    of_table = {dim for name in view.columns if name in result for dim in result[name].dims}
    write_maps(result, names, [dim for dim in result[names[0]].dims if dim not in of_table], path)
