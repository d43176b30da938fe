"""Predictions against observations, and their residuals on the map, in its own coordinates."""

import math
from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr
from scipy.stats import binned_statistic_2d

from gccm_xr.plot import text
from gccm_xr.plot.panels import MAX_POINTS, NothingToDraw, limits, sample, slices
from gccm_xr.plot.style import BLUE, INK, Figure, colored, dots, image, layout, line, panel
from gccm_xr.space.axes import axis_order, is_geographic, spatial_dims, unwrap_longitudes
from gccm_xr.space.geometry import Layout, read_layout

MAX_PIXELS = 500  # along a side of an image
_BINS = 150  # along a side, for tables too long to draw row by row
_NO_DATA = "#C8C8C8"  # well apart from the white of a zero residual


def scatter(result: xr.Dataset) -> Figure:
    cause, effect = text.predicted_link(result)

    def draw(where: str, part: xr.Dataset) -> Figure:
        (x, y, trend), note = sample(part.predicted, part.observed, part.trend)
        name = text.with_units(f"{cause}, detrended" if trend.any() else cause, part.observed)
        ends = limits(x, y)
        alpha = float(np.clip(15 / np.sqrt(x.size + 1), 0.25, 0.9))
        layers = [dots(x, y, BLUE, 4, alpha=alpha), line(ends, ends, INK, 0.8)]
        title = [text.direction(cause, effect), where, f"{text.RHO} = {part.rho.item():.2f}", note]
        labels = f"predicted {name}", f"observed {name}"
        return panel(layers, title, labels, (300, 300), xlim=ends, ylim=ends)

    return layout(draw, slices(result, "rho"))


def _centres(axis: xr.DataArray) -> np.ndarray:
    """Rising cell centres: the coordinate's, or positions if it gives none."""
    if axis.dtype.kind in "iuf":
        for candidate in axis.to_numpy(), unwrap_longitudes(axis.to_numpy()):
            if (np.diff(candidate) > 0).all():
                return candidate.astype(float)
    return np.arange(float(axis.size))


def _raster(residual: xr.DataArray) -> tuple[Any, str]:
    """A layer, and a line for the title if it is reduced."""
    y, x = spatial_dims(residual)
    order = {dim: axis_order(residual, dim, descending=dim == y) for dim in (y, x)}
    values = residual.transpose(y, x).isel(order).isel({y: slice(None, None, -1)})
    step = math.ceil(max(values.shape) / MAX_PIXELS)
    cells = values.variable.coarsen({y: step, x: step}, "mean", boundary="pad").to_numpy()
    pixels = {}
    for axis, dim in enumerate((y, x)):
        centres = _centres(values[dim])
        half = np.ptp(centres) / max(centres.size - 1, 1) / 2 or 0.5
        edges = np.linspace(centres[0] - half, centres[-1] + half, max(cells.shape[axis], 2) + 1)
        # An image's pixels are even, and a Mercator axis is not.
        pixels[dim] = (edges[1:] + edges[:-1]) / 2
        nearest = np.interp(pixels[dim], centres, np.arange(centres.size))
        cells = cells.take(nearest.round().astype(int) // step, axis)
    return image(pixels[x], pixels[y], cells), f"means of {step} x {step} cells" if step > 1 else ""


def _polygons(shapes: np.ndarray, values: np.ndarray) -> hv.Polygons:
    """Made without hvPlot, whose polygons need GeoViews and Cartopy."""
    import shapely

    west, south, east, north = shapely.total_bounds(shapes)
    detail = max(east - west, north - south) / 2000
    parts, rows = shapely.get_parts(shapely.simplify(shapes, detail), return_index=True)
    outlines = []
    for part, value in zip(parts, values[rows], strict=True):
        x, y = shapely.get_coordinates(part.exterior).T
        holes = [shapely.get_coordinates(hole) for hole in part.interiors]
        outlines.append({"x": x, "y": y, "holes": [holes], "value": value})
    layer = hv.Polygons(outlines, vdims="value")
    layer.opts(color="value", line_color="grey", line_width=0.3, tools=["hover"], backend="bokeh")
    return layer.opts(color="value", edgecolor="grey", linewidth=0.2, backend="matplotlib")


def _table(places: Layout, values: np.ndarray) -> tuple[Any, str]:
    x, y = places.xy.T
    if values.size > MAX_POINTS:
        known, extent = np.isfinite(values), (limits(x, margin=0), limits(y, margin=0))
        means = binned_statistic_2d(x[known], y[known], values[known], bins=_BINS, range=extent)
        x, y = ((edges[1:] + edges[:-1]) / 2 for edges in (means.x_edge, means.y_edge))
        return image(x, y, means.statistic.T), f"means on a {_BINS} x {_BINS} grid"
    if places.shapes is not None:
        return _polygons(places.shapes, values), ""
    size = float(np.clip(220 / np.sqrt(values.size), 4, 10))
    return dots(x, y, "value", size, {"value": values}), ""


def residual_map(result: xr.Dataset) -> Figure:
    cause, effect = text.predicted_link(result)
    dims = [dim for dim in result.residual.dims if dim not in result.rho.dims]
    places = read_layout(result, dims[0]) if len(dims) == 1 else None
    if places:
        geographic = places.geographic
        labels = ["longitude", "latitude"] if geographic else ["x", "y"]
    elif len(dims) > 1:
        y, x = spatial_dims(result.residual.isel(dict.fromkeys(result.rho.dims, 0)))
        geographic = is_geographic(result[x])
        labels = [text.with_units(dim, result[dim]) for dim in (x, y)]
    else:
        raise NothingToDraw('this result has no geometry or coordinates to map; use kind="scatter"')
    sizes = np.abs(result.residual.to_numpy())
    sizes = sizes[sizes > 0]
    reach = float(np.quantile(sizes, 0.98)) if sizes.size else 1.0  # outliers would pale the rest
    quantity = text.with_units(f"observed \N{MINUS SIGN} predicted {cause}", result.residual)

    def draw(where: str, part: xr.Dataset) -> Figure:
        layer, note = _table(places, part.residual.to_numpy()) if places else _raster(part.residual)
        margin = 0 if isinstance(layer, hv.Image) else 0.03
        xlim, ylim = (limits(layer.range(axis), margin=margin) for axis in "xy")
        squeeze = np.cos(np.radians(np.mean(ylim))) if geographic else 1
        extent = np.array([np.ptp(xlim) * squeeze, np.ptp(ylim)])
        size = (380 * extent / extent.max()).clip(60)
        layers = [colored(layer, quantity, (-reach, reach), "RdBu_r")]
        title = [text.direction(cause, effect), where, note]
        return panel(layers, title, labels, size, xlim=xlim, ylim=ylim, bgcolor=_NO_DATA)

    return layout(draw, slices(result, "rho"))
