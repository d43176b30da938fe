"""Exact nearest neighbours, for many libraries at once, as Dask tasks."""
