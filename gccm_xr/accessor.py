"""The `ds.gccm` accessor. Each method imports its analysis when first called."""

from collections.abc import Hashable, Iterable
from typing import Any

import pandas as pd
import xarray as xr

Names = Hashable | Iterable[Hashable]


@xr.register_dataset_accessor("gccm")
class GccmAccessor:
    """Analyses of a Dataset of maps, and views of their results."""

    def __init__(self, ds: xr.Dataset) -> None:
        self._ds = ds

    def xmap(self, cause: Names, effect: Names, **options: Any) -> xr.Dataset:
        """Cross-map pairs of variables, and test whether they are linked.

        The link ``cause->effect`` is scored by embedding the **effect** and predicting the
        **cause** (Gao et al. 2023, doi:10.1038/s41467-023-41619-6). Units where either variable
        is missing are left out. The work runs at once: on threads, or on the active
        ``distributed`` client.

        Parameters
        ----------
        cause, effect : name or list of names
            Every cause is paired with every effect; self-pairs and repeats are skipped.
        E, tau, k : int or mapping by embedded variable, default 3, 1, E + 2
            Rings in a state, steps between them, and nearest neighbours.
        focal : bool, default True
            Whether a state starts with the unit's own value.
        stack : bool, default False
            Keep every cell of a ring rather than their mean. Rasters only.
        directions : list of {"N", "NE", "E", "SE", "S", "SW", "W", "NW"}, default all
            The axes and open quadrants that rings keep. Rasters only.
        metric : {"euclidean", "manhattan"}
        average_distance : bool, default True
            Divide by the number of components that two states share.
        detrend : {"auto", True, False}
            Remove a plane. "auto" spares a variable in which one value fills over a fifth.
        exclusion : int or "auto"
            Units within so many steps are no candidates. "auto" is twice the pair's outermost
            ring plus 2, lowered until the median unit keeps half the library.
        sampling : {"random", "window", "run"}
            Libraries are random draws, sliding windows of a raster, or runs of units.
        lib_sizes : list, default about ten sizes
            Numbers of units; for windows, sides or (rows, columns).
        samples : int, default 100, or fewer above 10,000 units
            Random libraries of each size.
        stride_ratio : float, default 0
            Windows start every ``floor(1.5 + stride_ratio * side)`` cells.
        lib, pred : mask, variable name, positions or (row, column) pairs
            The units that may join a library, and those to predict. By default `pred` is `lib`,
            or a seeded 20,000 of it; it may also be a count, or "all".
        graph : libpysal Graph or W, GAL path, or SciPy sparse matrix
            A table's neighbours, by default from its geometry.
        surrogates : int, default 199, or more with many pairs
            Unrelated maps in the link test; 0 skips it.
        bidirectional : bool, default True
            Also score each reverse link.
        seed : int, default 0
        progress : bool, default on in terminals and notebooks
        store : path or URL, optional
            A Zarr store for the result. The same call resumes it, or reads it if complete.
        storage_options : mapping, optional
            fsspec options for `store`. They are never saved.
        overwrite : bool, default False
            Replace a stored result. Nothing else is ever replaced.
        preset : {"spedm", "paper"}, optional
            Other defaults, which explicit keywords override.

        Returns
        -------
        xarray.Dataset
            On ``link``, ``lib_size`` and any dimensions of the input beyond the map's.

        Examples
        --------
        >>> import gccm_xr
        >>> result = gccm_xr.simulate.static().gccm.xmap("cause", "effect")
        >>> result.verdict.sel(link="cause->effect").item()
        'linked'
        """
        from gccm_xr.analyses.xmap import xmap

        return xmap(self._ds, cause, effect, options)

    def embed(self, name: Hashable, **options: Any) -> xr.DataArray:
        """Build a variable's states as a lazy array with a last dimension ``lag``.

        States are in the variable's units, after any detrending. A ring without a finite value
        is NaN. The coordinate ``ring`` gives each component's ring.

        Parameters
        ----------
        name : variable name
        E, tau, focal, stack, directions, detrend, graph, preset
            As for `xmap`.

        Examples
        --------
        >>> import gccm_xr
        >>> gccm_xr.simulate.static().gccm.embed("effect", E=4).shape
        (64, 64, 4)
        """
        from gccm_xr.analyses.embed import embed

        return embed(self._ds, name, options)

    def summary(self) -> pd.DataFrame:
        """Tabulate a result, with one row a link."""
        from gccm_xr.analyses.summary import summary

        return summary(self._ds)
