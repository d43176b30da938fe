"""Values on a raster, on polygons or at points, in a panel with map axes."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr
from scipy.stats import binned_statistic_2d

from gccm_xr.data.axes import axis_order, is_geographic, spatial_dims, unwrap_longitudes
from gccm_xr.data.geometry import Layout, read_layout
from gccm_xr.plot import style
from gccm_xr.plot.panels import (
    MAX_POINTS,
    Unavailable,
    limits,
    with_units,
)
from gccm_xr.plot.style import dots, panel

MAX_PIXELS = 500  # along a side of an image
_BINS = 150  # along a side, for tables too long to draw row by row
_NO_DATA = "#C8C8C8"  # well apart from the white of a zero residual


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
    return style.image(
        pixels[x], pixels[y], cells
    ), f"means of {step} x {step} cells" if step > 1 else ""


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
    layer.opts(color="value", line_color="grey", line_width=0.3, backend="bokeh")
    return layer.opts(color="value", edgecolor="grey", linewidth=0.2, backend="matplotlib")


def _table(places: Layout, values: np.ndarray) -> tuple[Any, str]:
    x, y = places.xy.T
    if values.size > MAX_POINTS:
        known, extent = np.isfinite(values), (limits(x, margin=0), limits(y, margin=0))
        means = binned_statistic_2d(x[known], y[known], values[known], bins=_BINS, range=extent)
        x, y = ((edges[1:] + edges[:-1]) / 2 for edges in (means.x_edge, means.y_edge))
        return style.image(x, y, means.statistic.T), f"means on a {_BINS} x {_BINS} grid"
    if places.shapes is not None:
        return _polygons(places.shapes, values), ""
    size = float(np.clip(220 / np.sqrt(values.size), 4, 10))
    return dots(x, y, "value", size, {"value": values}), ""


def reach(values: xr.DataArray) -> float:
    """The end of a scale of colours about 0. Outliers would pale the rest."""
    sizes = np.abs(values.to_numpy())
    sizes = sizes[sizes > 0]
    return float(np.quantile(sizes, 0.98)) if sizes.size else 1.0


def diverging(
    result: xr.Dataset,
    values: xr.DataArray,
    quantity: str,
    reach: float,
    title: list[str],
    under: xr.DataArray | None = None,
) -> hv.Overlay:
    """One map of a result. Grey shows where `under` has a value or, without it, everywhere."""

    def layers(drawn: Callable[[xr.DataArray], Any]) -> list:
        on_top = style.colored(drawn(values), quantity, (-reach, reach), "RdBu_r")
        if under is None or under.isnull().all():
            return [on_top]
        return [style.filled(drawn(under), _NO_DATA), on_top]

    return _mapped(result, values, layers, title, _NO_DATA if under is None else "white")


def classes(
    result: xr.Dataset, codes: xr.DataArray, colors: Mapping[str, str], title: list[str]
) -> hv.Overlay:
    """One map of codes, which count through the names of the `colors`."""
    if codes.ndim > 1:  # a mean of codes would be no code
        codes = codes.thin(math.ceil(max(codes.shape) / MAX_PIXELS))

    def layers(drawn: Callable[[xr.DataArray], Any]) -> list:
        present = [(i, color) for i, color in enumerate(colors.values()) if (codes == i).any()]
        key = [
            dots([np.nan], [np.nan], color, 8, label=name, marker="s")
            for name, color in colors.items()
        ]
        return [
            *(style.filled(drawn(codes.where(codes == i)), color) for i, color in present),
            *key,
        ]

    return _mapped(result, codes, layers, title, "white", beside=0.4)


def _mapped(
    result: xr.Dataset,
    values: xr.DataArray,
    layers: Callable[..., list],
    title: list[str],
    ground: str,
    beside: float = 0,
) -> hv.Overlay:
    """`layers` makes them with a function that draws values. A legend may need room `beside`."""
    places = read_layout(result, values.dims[0]) if values.ndim == 1 else None
    if places:
        geographic = places.geographic
        labels = ["longitude", "latitude"] if geographic else ["x", "y"]
    elif values.ndim > 1:
        y, x = spatial_dims(values)
        geographic = is_geographic(result[x])
        labels = [with_units(dim, result[dim]) for dim in (x, y)]
    else:
        raise Unavailable('this result has no geometry or coordinates to map; use kind="scatter"')

    def drawn(values: xr.DataArray) -> tuple[Any, str]:
        return _table(places, values.to_numpy()) if places else _raster(values)

    layer, note = drawn(values)
    margin = 0 if isinstance(layer, hv.Image) else 0.03
    xlim, ylim = (limits(layer.range(axis), margin=margin) for axis in "xy")
    squeeze = np.cos(np.radians(np.mean(ylim))) if geographic else 1
    extent = np.array([np.ptp(xlim) * squeeze, np.ptp(ylim)])
    xlim = xlim[0] - beside * np.ptp(xlim), xlim[1]
    size = (380 * extent / extent.max()).clip(60) * [1 + beside, 1]
    shown = layers(lambda values: drawn(values)[0])
    return panel(shown, [*title, note], labels, size, xlim=xlim, ylim=ylim, bgcolor=ground)
