"""Where a raster's cells lie, and how two rasters' cells differ."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr
from affine import Affine

from gccm_xr.data.axes import (
    axis_order,
    is_geographic,
    marked_axis,
    rounding_of,
    spatial_dims,
    unwrap_longitudes,
)


class Footprint:
    """A raster put in canonical order (north first, west first), with its place on the ground."""

    def __init__(self, dataset: xr.Dataset) -> None:
        from pyproj import CRS

        self.dims = y_dim, x_dim = spatial_dims(dataset)
        self.shape = dataset.sizes[y_dim], dataset.sizes[x_dim]
        self.order = {dim: axis_order(dataset, dim, descending=dim == y_dim) for dim in self.dims}
        self.dataset = dataset.isel(self.order)
        crs = dataset.rio.crs or ("EPSG:4326" if is_geographic(dataset[x_dim]) else None)
        self.crs = CRS(crs) if crs else None
        self.in_degrees = self.crs is not None and self.crs.is_geographic
        self.centres = None  # the cells' y and x, where the axes have coordinates
        if y_dim in dataset.coords and x_dim in dataset.coords:
            y, x = (self.dataset[dim].to_numpy().astype(float) for dim in self.dims)
            wraps = self.in_degrees and (np.diff(x) < 0).any()
            self.centres = y, unwrap_longitudes(x) if wraps else x
        self.transform = self._transform()

    def _transform(self) -> Any:
        """The affine map from (column, row) to (x, y), or None if the cells are irregular."""
        if self.centres is None:
            mapping = self.dataset.coords.get(self.dataset.rio.grid_mapping)
            stored = None if mapping is None else mapping.attrs.get("GeoTransform")
            return Affine.from_gdal(*map(float, stored.split())) if stored else None
        for axis in self.centres:
            if axis.size < 2 or not _same_centres(axis, np.linspace(axis[0], axis[-1], axis.size)):
                return None
        y, x = self.centres
        return Affine(_step(x), 0, x[0] - _step(x) / 2, 0, _step(y), y[0] - _step(y) / 2)

    def in_stored_order(self, dataset: xr.Dataset, dims: tuple[Hashable, Hashable]) -> xr.Dataset:
        """Undo the canonical order, for any Dataset whose ``dims`` are these cells' y and x."""
        inverse = [at if isinstance(at, slice) else np.argsort(at) for at in self.order.values()]
        return dataset.isel(dict(zip(dims, inverse, strict=True)))

    def differences(self, other: Footprint) -> list[str]:
        """How ``other`` lies on other cells than these; empty if only rounding differs."""
        found = []
        if self.crs and other.crs and not _same_crs(self.crs, other.crs):
            names = [self.crs.name, other.crs.name]
            if names[0] == names[1]:
                names = [self.crs.to_wkt(), other.crs.to_wkt()]
            found.append(f"CRS {names[0]!r} against {names[1]!r}")
        if self.shape != other.shape:
            found.append("{} x {} cells against {} x {}".format(*self.shape, *other.shape))
        if self.centres is not None and other.centres is not None:
            for axis, ours, theirs in zip("yx", self.centres, other.centres, strict=True):
                if axis == "x" and self.in_degrees and other.in_degrees:
                    theirs = theirs + 360 * round((ours[0] - theirs[0]) / 360)
                found += _axis_differences(axis, ours, theirs)
        elif self.centres is not None or other.centres is not None:
            found.append("only one of them has x and y coordinates")
        elif self.transform != other.transform:
            found.append("their rotated grids have different transforms")
        elif not found and not all(
            ours.shape == theirs.shape and np.allclose(ours, theirs, 1e-6, 1e-6, equal_nan=True)
            for ours, theirs in zip(self._curvilinear(), other._curvilinear(), strict=False)
        ):
            found.append("their latitudes and longitudes differ")
        return found

    def _curvilinear(self) -> list[np.ndarray]:
        by_axis = {marked_axis(array): array for array in self.dataset.coords.values()}
        return [
            by_axis[axis].transpose(*self.dims, ..., missing_dims="ignore").to_numpy()
            for axis in "yx"
            if axis in by_axis
        ]


def _same_crs(first: Any, second: Any) -> bool:
    if first.equals(second, ignore_axis_order=True):
        return True
    code = first.to_epsg()  # one system in two dialects of WKT
    return code is not None and code == second.to_epsg()


def _step(centres: np.ndarray) -> float:
    return float(centres[-1] - centres[0]) / max(1, centres.size - 1)


def _same_centres(first: np.ndarray, second: np.ndarray) -> bool:
    return bool((abs(first - second) <= rounding_of(first, abs(_step(first)))).all())


def _axis_differences(axis: str, ours: np.ndarray, theirs: np.ndarray) -> list[str]:
    shared = min(ours.size, theirs.size)
    ours, theirs = ours[:shared], theirs[:shared]
    if _same_centres(ours, theirs):
        return []
    step, shift = abs(_step(ours)), theirs[0] - ours[0]
    if _same_centres(ours, theirs - shift):
        return [f"{axis} shifted by {shift:.6g} ({abs(shift) / (step or np.nan):.3g} cells)"]
    if np.isclose(step, abs(_step(theirs)), rtol=1e-7):
        return [f"{axis} spaced differently"]
    return [f"{axis} step {step:.8g} against {abs(_step(theirs)):.8g}"]
