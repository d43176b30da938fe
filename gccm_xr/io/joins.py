"""Bring together the rows of one unit: those in several tables, and those of several periods."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from gccm_xr.data.axes import marked_axis
from gccm_xr.data.neighbour_lists import id_keys
from gccm_xr.data.panels import units_by_place
from gccm_xr.io.merging import with_distinct_names
from gccm_xr.io.sources import Source


def join_tables(
    sources: Sequence[Source], datasets: Sequence[xr.Dataset], id: str | None
) -> xr.Dataset:
    """Join tables that list the same ids; geometry comes from the first that has any."""
    if id is None:
        raise ValueError(f"to join {sources[0]} and {sources[1]}, pass id= with a column of both")
    keys = id_keys(*(dataset["unit"].to_numpy() for dataset in datasets))
    tables: list[xr.Dataset] = []
    for source, dataset, own in zip(sources, datasets, keys, strict=True):
        if unmatched := own.symmetric_difference(keys[0]).tolist():
            raise ValueError(
                f"{len(unmatched)} value(s) of {id!r} are in only one of {sources[0]} and "
                f"{source}, such as {unmatched[:5]}; list the same units in both"
            )
        table = dataset.isel(unit=own.get_indexer(keys[0])).drop_vars("unit")
        for seen in tables:
            shared = (table.variables.keys() & seen.variables.keys()) - {*table.dims}
            same = [n for n in shared if n == "geometry" or seen.variables[n].equals(table[n])]
            table = table.drop_vars(same)
        tables.append(table)
    merged = xr.merge(with_distinct_names(sources, tables), compat="identical", join="outer")
    return merged.assign_coords(unit=datasets[0]["unit"].variable)


def by_period(rows: xr.Dataset, time: str) -> xr.Dataset:
    """Turn a panel's rows into (``time``, unit). Without ids, units are known by their place."""
    steps, periods = pd.factorize(rows[time].values, sort=True)
    units, labels = pd.factorize(rows["unit"].values if "unit" in rows else units_by_place(rows))
    if (wrong := (steps < 0) | pd.Index(units * len(periods) + steps).duplicated()).any():
        raise ValueError(
            f"in row {wrong.argmax()} (from 0), {time!r} is empty or repeats for its unit; keep "
            "one row a unit and period, or tell units at one place apart with id="
        )
    row_at = np.full((len(periods), len(labels)), -1)
    row_at[steps, units] = np.arange(len(units))
    first = np.unique(units, return_index=True)[1]
    slices = rows.drop_vars(time).isel(unit=first).assign_coords({time: periods, "unit": labels})
    for name, column in rows.drop_vars(time).items():
        # Codes, names and coordinates that never change describe the unit, and not a period.
        is_label = column.dtype.kind != "f" or marked_axis(column)
        if not (is_label and column.variable.equals(column.variable[first[units]])):
            slices[name] = xr.Variable((time, "unit"), column.values[row_at]).where(row_at >= 0)
    return slices
