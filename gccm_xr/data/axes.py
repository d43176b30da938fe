"""Which dimensions of a raster are y and x, and the canonical order along each."""

from collections.abc import Hashable

import numpy as np
import xarray as xr

_LATITUDE = {"lat", "lats", "latitude", "nav_lat", "xlat", "degrees_north", "degree_north"}
_LONGITUDE = {"lon", "lons", "long", "lng", "longitude", "nav_lon", "xlong"}
_LONGITUDE |= {"degrees_east", "degree_east"}
_ROWS = {"row", "rows"}
# Lower-case names, and values of the CF attributes, that mark each axis.
_MARKS = {
    "y": _LATITUDE
    | _ROWS
    | {"y", "rlat", "northing", "south_north", "grid_latitude", "projection_y_coordinate"},
    "x": _LONGITUDE
    | {"col", "cols", "column", "columns"}
    | {"x", "rlon", "easting", "west_east", "grid_longitude", "projection_x_coordinate"},
}
_NOT_SPATIAL = (
    {"t", "time", "year", "month", "day", "date", "season", "step"}
    | {"z", "lev", "level", "plev", "depth", "layer"}
    | {"band", "variable", "scenario", "model", "member", "ensemble", "realization"}
    | {"bnds", "bounds", "nv"}
)
# Neighbouring steps of Gaussian and Mercator axes stay under this ratio; one lost cell gives 2.
_STEP_RATIO = 1.6
# Degrees: float32 rounding must not move the 180th meridian to the other side of the map.
_DATE_LINE_SLACK = 1e-4
_ROUNDING_IN_CELLS = 1e-3  # what a label may be off by, beyond float32's own rounding


def spatial_dims(obj: xr.Dataset | xr.DataArray) -> tuple[Hashable, Hashable]:
    """The north-south and the west-east dimension of a raster.

    Names and CF attributes decide first, then 2-D latitudes, then elimination of the dimensions
    that are plainly not spatial. Two dimensions that nothing tells apart are taken as stored.
    """
    marked = {dim: _axes_of(obj, dim) for dim in obj.dims}
    ys = [dim for dim in marked if marked[dim] == {"y"}]
    xs = [dim for dim in marked if marked[dim] == {"x"}]
    ys = [dim for dim in ys if obj.sizes[dim] > 1] or ys
    xs = [dim for dim in xs if obj.sizes[dim] > 1] or xs
    if len(ys) == len(xs) == 1:
        return ys[0], xs[0]
    if curvilinear := _curvilinear_dims(obj, ys, xs):
        return curvilinear

    lacking = [ys, xs].count([])
    others = [dim for dim in _stored_order(obj) if not marked[dim] and _may_be_spatial(obj, dim)]
    if len(others) > lacking:
        others = [dim for dim in others if obj[dim].dtype.kind in "iuf"] or others
    if len(ys) <= 1 and len(xs) <= 1 and len(others) == lacking:
        return (ys or others)[0], (xs or others)[-1]
    raise ValueError(
        f"cannot tell which two of the dimensions {dict(obj.sizes)} span the map (candidates: "
        f"{ys + xs + others}); keep one grid and name its dimensions, as in "
        "ds.rename({north_south: 'y', west_east: 'x'})"
    )


def axis_order(
    obj: xr.Dataset | xr.DataArray, dim: Hashable, *, descending: bool
) -> slice | np.ndarray:
    """The indexer that puts an axis in canonical order: a slice, if it is in order or reversed.

    y is `descending`, except that integer row numbers already count from the north. Longitudes are
    unwrapped first, and a global axis starts at the date line however it is labelled. An axis
    without a numeric coordinate keeps its order.
    """
    marked = filter(marked_axis, _coordinates_on(obj, dim))
    coordinate = obj[dim] if dim in obj.coords else next(marked, None)
    if coordinate is None or coordinate.dtype.kind not in "iuf" or coordinate.size < 2:
        return slice(None)
    labels = coordinate.to_numpy()
    if not np.isfinite(labels).all():
        raise ValueError(
            f"coordinate {coordinate.name!r} is not finite at position "
            f"{np.argmin(np.isfinite(labels))}; give every cell a coordinate, or use index order "
            f"with ds.drop_vars({coordinate.name!r})"
        )

    positions = labels.astype(np.float64)
    rounding = float(np.spacing(np.abs(labels).max())) if labels.dtype.kind == "f" else 0.0
    if not descending and np.ptp(positions) <= 360 + _DATE_LINE_SLACK:
        # An x of unknown units is taken for longitude only if it makes no sense otherwise.
        broken = _step_jumps(np.diff(np.sort(positions)), rounding).size > 0
        if is_geographic(coordinate) or (broken and np.abs(positions).max() <= 360):
            positions = unwrap_longitudes(positions)
    order = np.argsort(positions, kind="stable")
    _check_steps(coordinate.name, labels[order], np.diff(positions[order]), rounding)

    row_numbers = _marks(coordinate) & _ROWS and labels.dtype.kind in "iu"
    if descending and not row_numbers:
        order = order[::-1]
    for step in (None, -1):
        if np.array_equal(order, np.arange(order.size)[::step]):
            return slice(None, None, step)
    return order


def rounding_of(labels: np.ndarray, cell: float) -> float:
    """The most by which rounding moves the labels of cells of this size, which is 0 if unknown."""
    float32_rounding = float(np.spacing(np.float32(abs(labels).max())))
    if not cell:
        return float32_rounding
    return min(float32_rounding, cell / 4) + _ROUNDING_IN_CELLS * cell


def marked_axis(array: xr.DataArray) -> str | None:
    """Give "y" or "x" if the name or the CF attributes of a coordinate say so."""
    axes = [axis for axis, marks in _MARKS.items() if marks & _marks(array)]
    return axes[0] if len(axes) == 1 else None


def is_geographic(array: xr.DataArray) -> bool:
    """Tell whether a coordinate is in degrees, by its name, attributes or CF grid mapping."""
    return bool(_marks(array) & (_LATITUDE | _LONGITUDE)) or any(
        other.attrs.get("grid_mapping_name") == "latitude_longitude"
        for other in array.coords.values()
    )


def unwrap_longitudes(longitudes: np.ndarray) -> np.ndarray:
    """Shift longitudes by whole turns so that the region they cover is in one piece.

    The circle is cut in its widest empty stretch, or at the date line if none stands out.
    Longitudes that are already in one piece are returned as they are.
    """
    circle = np.sort((longitudes + 180 + _DATE_LINE_SLACK) % 360 - 180 - _DATE_LINE_SLACK)
    gaps = np.diff(circle, prepend=circle[-1] - 360)
    west = gaps.argmax() if gaps.max() > _STEP_RATIO * gaps[0] else 0
    turns = np.floor((longitudes - circle[west] + gaps[west] / 2) / 360)
    return longitudes - 360 * turns if np.ptp(turns) else longitudes


def _marks(array: xr.DataArray) -> set[str]:
    attributes = (array.attrs.get(key) for key in ("axis", "standard_name", "units"))
    return {str(mark).lower() for mark in (array.name, *attributes)}


def _coordinates_on(obj: xr.Dataset | xr.DataArray, dim: Hashable) -> list[xr.DataArray]:
    return [coordinate for coordinate in obj.coords.values() if coordinate.dims == (dim,)]


def _axes_of(obj: xr.Dataset | xr.DataArray, dim: Hashable) -> set[str]:
    """The axes that a dimension is marked as: both, for the rows of a table of points."""
    if axis := marked_axis(obj[dim]):
        return {axis}
    return {axis for other in _coordinates_on(obj, dim) if (axis := marked_axis(other))}


def _stored_order(obj: xr.Dataset | xr.DataArray) -> list[Hashable]:
    """The dimensions that hold data, as the arrays order them, which Dataset.dims need not."""
    arrays = obj.data_vars.values() if isinstance(obj, xr.Dataset) else [obj]
    widest_first = sorted(arrays, key=lambda array: -array.ndim)
    return list(dict.fromkeys(dim for array in widest_first for dim in array.dims))


def _may_be_spatial(obj: xr.Dataset | xr.DataArray, dim: Hashable) -> bool:
    coordinate = obj[dim]
    return not (
        coordinate.size == 1 or coordinate.dtype.kind in "mM" or _marks(coordinate) & _NOT_SPATIAL
    )


def _curvilinear_dims(
    obj: xr.Dataset | xr.DataArray, ys: list[Hashable], xs: list[Hashable]
) -> tuple[Hashable, Hashable] | None:
    """The dimensions of the 2-D latitudes, if there is one such grid."""
    grids = {
        frozenset(array.dims): array
        for array in obj.coords.values()
        if array.ndim == 2 and _marks(array) & _LATITUDE
        if all(_may_be_spatial(obj, dim) for dim in array.dims)
    }
    if len(grids) != 1:
        return None
    (latitude,) = grids.values()
    first, second = latitude.dims
    if {first, second} & {*ys, *xs}:
        transposed = first in xs or second in ys
    else:
        # y is the way latitude changes faster; four central cells tell without reading the rest.
        row, column = ((size - 1) // 2 for size in latitude.shape)
        centre = latitude[row : row + 2, column : column + 2].to_numpy()
        transposed = abs(centre[0, 1] - centre[0, 0]) > abs(centre[1, 0] - centre[0, 0])
    return (second, first) if transposed else (first, second)


def _step_jumps(steps: np.ndarray, rounding: float) -> np.ndarray:
    """The position of the longer step, wherever two in a row differ abruptly."""
    before, after = steps[:-1], steps[1:]
    abrupt = np.maximum(before, after) - rounding > _STEP_RATIO * np.minimum(before, after)
    return np.flatnonzero(abrupt) + (after > before)[abrupt]


def _check_steps(name: Hashable, labels: np.ndarray, steps: np.ndarray, rounding: float) -> None:
    """Refuse a sorted axis on which adjacent cells would not be adjacent on the ground."""
    shortest = steps.argmin()
    closest = f"{labels[shortest]} and {labels[shortest + 1]}"
    if steps[shortest] == 0:
        raise ValueError(
            f"coordinate {name!r} has duplicates: {closest} are the same place; keep one, with "
            f"ds.drop_duplicates({name!r}) or, for a repeated meridian, ds.drop_sel"
        )
    jumps = _step_jumps(steps, rounding)
    if not jumps.size:
        return
    # A gap is a rare long step between short ones; interleaved grids give many, or runs of them.
    at = jumps[steps[jumps].argmax()]
    usual = np.quantile(steps, 0.75, method="lower")
    sides = 2 if 0 < at < steps.size - 1 else 1
    alone = np.count_nonzero(jumps == at) == sides
    if alone and steps[at] > _STEP_RATIO * usual:
        raise ValueError(
            f"coordinate {name!r} has a gap between {labels[at]} and {labels[at + 1]}, where the "
            f"usual step is {usual:.6g}; restore the absent cells as missing values with "
            "ds.reindex, or analyse each side on its own"
        )
    raise ValueError(
        f"coordinate {name!r} has near-duplicates: {closest} are {steps[shortest]:.3g} apart and "
        f"other cells {steps[at]:.3g}, as after an outer join of layers on misaligned grids. If "
        "they differ only by rounding, merge them with join='override'; otherwise put them on one "
        "grid with gccm_xr.open_dataset([...], resampling='bilinear')"
    )
