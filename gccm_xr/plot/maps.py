"""Residuals on the map, in its own coordinates."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr
from scipy.stats import binned_statistic_2d

from gccm_xr.plot import text
from gccm_xr.plot.panels import MAX_POINTS, layout, limits, lines, slices
from gccm_xr.plot.style import blank, colored, colored_dots, panel, styled
from gccm_xr.space.axes import axis_order, is_geographic, spatial_dims, unwrap_longitudes
from gccm_xr.space.geometry import Layout, read_layout

MAX_PIXELS = 500  # along a side of an image
_BINS = 150  # along a side, for tables too long to draw row by row
_SIDE = 380
_NO_DATA = "#C8C8C8"  # well apart from the white of a zero residual


class NoLocations(ValueError):
    """The table has neighbours only, so there is no map."""


@dataclass(frozen=True)
class _Layer:
    element: Any
    labels: tuple[str, str]
    geographic: bool
    note: str = ""


def _axis(values: xr.DataArray, dim: Hashable) -> np.ndarray:
    """Rising cell centres: the coordinate's, or positions if it gives none."""
    centres = values[dim].to_numpy()
    if centres.dtype.kind in "iuf":
        for candidate in centres, unwrap_longitudes(centres):
            if (np.diff(candidate) > 0).all():
                return candidate.astype(float)
    return np.arange(float(centres.size))


def _raster(residual: xr.DataArray) -> _Layer:
    y, x = spatial_dims(residual)
    order = {dim: axis_order(residual, dim, descending=dim == y) for dim in (y, x)}
    values = residual.transpose(y, x).isel(order).isel({y: slice(None, None, -1)})
    step = math.ceil(max(values.shape) / MAX_PIXELS)
    cells = values.variable.coarsen({y: step, x: step}, "mean", boundary="pad").to_numpy()
    ends = []
    for axis, dim in enumerate((y, x)):
        centres = _axis(values, dim)
        half = np.ptp(centres) / max(centres.size - 1, 1) / 2 or 0.5
        edges = np.linspace(centres[0] - half, centres[-1] + half, cells.shape[axis] + 1)
        # An image's pixels are even, and a Mercator axis is not.
        nearest = np.interp((edges[1:] + edges[:-1]) / 2, centres, np.arange(centres.size))
        cells = cells.take(nearest.round().astype(int) // step, axis)
        ends.append((edges[0], edges[-1]))
    (south, north), (west, east) = ends
    return _Layer(
        hv.Image(cells[::-1], vdims="value", bounds=(west, south, east, north)),
        (text.with_units(x, values[x]), text.with_units(y, values[y])),
        is_geographic(values[x]),
        f"means of {step} x {step} cells" if step > 1 else "",
    )


def _polygons(shapes: np.ndarray, values: np.ndarray) -> hv.Polygons:
    import shapely

    west, south, east, north = shapely.total_bounds(shapes)
    detail = max(east - west, north - south) / 2000
    parts, rows = shapely.get_parts(shapely.simplify(shapes, detail), return_index=True)
    outlines = [
        dict(zip("xy", shapely.get_coordinates(part.exterior).T, strict=True))
        | {"holes": [[shapely.get_coordinates(hole) for hole in part.interiors]], "value": value}
        for part, value in zip(parts, values[rows], strict=True)
    ]
    return styled(
        hv.Polygons(outlines, vdims="value"),
        {"line_color": "grey", "line_width": 0.3},
        {"edgecolor": "grey", "linewidth": 0.2},
        color="value",
    )


def _table(places: Layout, values: np.ndarray) -> _Layer:
    (x, y), note = places.xy.T, ""
    element: Any
    if values.size > MAX_POINTS:
        known = np.isfinite(values)
        extent = limits(x, margin=0), limits(y, margin=0)
        means = binned_statistic_2d(x[known], y[known], values[known], bins=_BINS, range=extent)
        bounds = tuple(np.ravel(extent, "F"))
        element = hv.Image(means.statistic.T[::-1], vdims="value", bounds=bounds)
        note = f"means on a {_BINS} x {_BINS} grid"
    elif places.shapes is not None:
        element = _polygons(places.shapes, values)
    else:
        element = colored_dots(x, y, values, float(np.clip(220 / np.sqrt(values.size), 4, 10)))
    labels = ("longitude", "latitude") if places.geographic else ("x", "y")
    return _Layer(element, labels, places.geographic, note)


def residual_map(result: xr.Dataset) -> hv.Overlay | hv.Layout:
    cause, link = text.predicted_link(result)
    dims = [dim for dim in result.residual.dims if dim not in result.rho.dims]
    places = read_layout(result, dims[0]) if len(dims) == 1 else None
    if len(dims) < 2 and places is None:
        raise NoLocations('this result has no geometry or coordinates to map; use kind="scatter"')
    sizes = np.abs(result.residual.to_numpy())
    sizes = sizes[sizes > 0]
    reach = float(np.quantile(sizes, 0.98)) if sizes.size else 1.0  # outliers would pale the rest
    label = text.with_units(f"observed \N{MINUS SIGN} predicted {cause}", result.residual)

    def draw(item: tuple[str, xr.Dataset]) -> hv.Overlay:
        where, part = item
        layer = _table(places, part.residual.to_numpy()) if places else _raster(part.residual)
        margin = 0 if isinstance(layer.element, hv.Image) else 0.03
        xlim, ylim = (limits(layer.element.range(axis), margin=margin) for axis in "xy")
        squeeze = np.cos(np.radians(np.mean(ylim))) if layer.geographic else 1
        extent = np.array([np.ptp(xlim) * squeeze, np.ptp(ylim)])
        empty = part.residual.isnull().all()
        return panel(
            [blank() if empty else colored(layer.element, label, (-reach, reach), "RdBu_r")],
            lines(link, where, layer.note),
            *layer.labels,
            size=tuple((_SIDE * extent / extent.max()).clip(60)),
            xlim=xlim,
            ylim=ylim,
            bgcolor=_NO_DATA,
        )

    return layout(slices(result, result.rho.dims), draw)
