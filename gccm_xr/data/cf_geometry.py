"""Shapes that a NetCDF file or Zarr store holds as CF geometries, as xvec saves them."""

from collections.abc import Hashable, Sequence

import numpy as np
import xarray as xr

from gccm_xr.data.geometry import holds_geometry

_NEEDED = ("node_coordinates", "node_count", "part_node_count", "interior_ring")


def with_decoded_geometry(ds: xr.Dataset, names: Sequence[Hashable]) -> xr.Dataset:
    """Give the named variables their shapes as the coordinate ``geometry``.

    Left encoded, polygons would pass for points: the file lists each one's first vertex as its
    longitude and latitude.
    """
    containers = [name for name, v in ds.variables.items() if "geometry_type" in v.attrs]
    named = [_attributes(ds[name]).get("geometry") for name in names]
    container = next(filter(None, [*named, *containers]), None)
    if container is None or any(map(holds_geometry, ds.variables.values())):
        return ds
    try:
        shapes, crs = _decoded(ds, container)
    except (KeyError, IndexError, ValueError) as error:
        if container in containers and ds[container].attrs["geometry_type"] == "point":
            return ds  # their longitudes and latitudes are the points themselves
        raise ValueError(
            f"the shapes in {container!r} are incomplete, as after selecting or sorting; analyse "
            "the whole file. In Python, call ds.xvec.decode_cf() on xarray's Dataset first"
        ) from error
    import xvec

    ds = ds.assign_coords(xr.Coordinates({"geometry": shapes}, indexes={}))
    return ds.set_xindex("geometry", xvec.GeometryIndex, crs=crs)


def _attributes(array: xr.DataArray) -> dict:
    """xarray moves some attributes to the encoding, depending on ``decode_coords``."""
    return {**array.encoding, **array.attrs}


def _decoded(ds: xr.Dataset, container: Hashable) -> tuple[xr.Variable, object]:
    import shapely
    from cf_xarray.geometry import cf_to_shapely
    from pyproj import CRS

    attrs = _attributes(ds[container])
    links = {key: attrs[key] for key in ("geometry_type", *_NEEDED) if key in attrs}
    parts = [name for key in _NEEDED for name in links.get(key, "").split()]
    encoded = xr.Dataset({name: (ds[name].dims, ds[name].to_numpy()) for name in parts})
    x = ds[parts[0]]
    if "node_count" in links and encoded[links["node_count"]].sum() != x.size:
        raise ValueError("the nodes are not those of these shapes")
    shapes = cf_to_shapely(encoded.assign(shapes=((), 0, links)), container="shapes")

    rows = links.get("node_count") or attrs.get("coordinates", parts[0]).split()[0]
    (dim,) = ds[rows].dims
    if shapes.size != ds.sizes[dim]:
        raise ValueError("the shapes are not those of these rows")
    # Sorting moves a row's own point, but not its nodes.
    bounds, slack = shapely.bounds(shapes.to_numpy()), 1e-6 * np.abs(x.to_numpy()).max()
    for axis, nodes in enumerate(parts[:2]):
        low, high = bounds[:, axis] - slack, bounds[:, axis + 2] + slack
        for point in ds.variables.values():
            if point.attrs.get("nodes") == nodes and ((point < low) | (point > high)).any():
                raise ValueError("the shapes are not in the order of these rows")

    mapping = attrs.get("grid_mapping")
    in_degrees = x.attrs.get("units") == "degrees_east"
    crs = CRS.from_cf(ds[mapping].attrs) if mapping in ds else 4326 if in_degrees else None
    return xr.Variable(dim, shapes.to_numpy()), crs
