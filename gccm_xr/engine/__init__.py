"""Libraries, Dask tasks and their reduction."""
