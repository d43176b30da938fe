"""The `ds.gccm` accessor. Each method imports its analysis when first called."""

from collections.abc import Hashable, Iterable
from os import PathLike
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
            Rings in a state, steps between them, and nearest neighbours. ``E="auto"`` takes the
            best E of `tune`.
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
        algorithm : {"simplex", "smap"}
            Predict by a weighted mean of the k nearest, or by a weighted linear fit on them. An
            S-map's k is the whole library by default, and it skips incomplete states.
        theta : float, default 1
            How fast an S-map's weights fall with distance; 0 is one global fit.
        exclusion : int or "auto"
            Units within so many steps are no candidates. "auto" is twice the pair's outermost
            ring plus 2, lowered until the median unit keeps half the library.
        sampling : {"random", "window", "run"}
            Libraries are random draws, sliding windows of a raster, or runs of units.
        lib_sizes : list, default about ten sizes
            Numbers of units; for windows, sides or (rows, columns).
        samples : int, default 100, or fewer above 2,500 units
            Random libraries of each size.
        stride_ratio : float, default 0
            Windows start every ``floor(1.5 + stride_ratio * side)`` cells.
        lib, pred : mask, variable name, positions or (row, column) pairs
            The units that may join a library, and those to predict. By default `pred` is `lib`,
            or a seeded 20,000 of it; it may also be a count, or "all".
        graph : libpysal Graph or W, GAL path, or SciPy sparse matrix
            A table's neighbours, by default from its geometry.
        surrogates : int, default 199, and more for a pair that needs them among many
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
        from gccm_xr.analyses.xmap import CrossMapping

        return CrossMapping(self._ds, cause, effect, options).run()

    def partial(self, cause: Names, effect: Names, *, given: Names, **options: Any) -> xr.Dataset:
        """Cross-map pairs of variables, and test whether their links survive other variables.

        ``rho_partial`` is the correlation of the cause with its prediction from the effect, given
        its predictions through each control. The verdict is that of the link test on what the
        controls leave of both maps. Units where any of the variables is missing are left out.

        Parameters
        ----------
        cause, effect : name or list of names
        given : name or list of names
            The controls. A pair ignores any that is its own cause or effect.
        chained : bool, default False
            Predict through the controls in turn, as a path that `given` lists from the cause to
            the effect, rather than through each alone.
        **options
            The keywords of `xmap`. Mappings for E, tau and k may name controls.

        Returns
        -------
        xarray.Dataset
            The result of `xmap`, plus ``rho_partial`` and ``rho_partial_full``.

        Examples
        --------
        >>> import gccm_xr
        >>> chain = gccm_xr.simulate.chain((32, 32))
        >>> result = chain.gccm.partial("cause", "effect", given="mediator", samples=5)
        >>> result.verdict.sel(link="cause->effect").item()
        'no link detected'
        """
        from gccm_xr.analyses.partial import PartialCrossMapping

        return PartialCrossMapping(self._ds, cause, effect, given, options).run()

    def false_neighbors(self, name: Hashable, **options: Any) -> xr.Dataset:
        """Find, for each E, the share of nearest neighbours that one more ring pulls apart.

        Parameters
        ----------
        name : variable name
        E : int, default 10, or as far as the map allows
            The most rings; shares are given for 1 to E - 1.
        ratio : float, default 10
            A neighbour is false if its gap in the next ring is this many times its distance,
        spread : float, default 2
            or this many standard deviations of the variable.
        tau, focal, directions, metric, detrend, exclusion, lib, pred, graph, seed, progress
        store, storage_options, overwrite, preset
            As for `xmap`. Distances are not averaged.

        Returns
        -------
        xarray.Dataset
            ``false_share`` on ``E``, among the ``n_judged`` units whose neighbour is at a
            distance above 0 and has the next ring.

        Examples
        --------
        >>> import gccm_xr
        >>> gccm_xr.simulate.static().gccm.false_neighbors("effect", E=5).E.values
        array([1, 2, 3, 4])
        """
        from gccm_xr.analyses.false_neighbors import false_neighbors

        return false_neighbors(self._ds, name, options)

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

    def tune(self, name: Hashable, *, target: Hashable = None, **options: Any) -> xr.Dataset:
        """Score combinations of E, tau and k by how well a variable's states predict.

        Each combination with k >= E uses the full library. When a variable predicts itself, its
        own value is left out of its state, so E starts at 2 under ``focal=True``.

        Parameters
        ----------
        name : variable name
            The variable to embed.
        target : variable name, optional
            The variable to predict; by default `name` itself.
        E, tau, k : int or list, default 2 to 10 as far as the map allows, 1, and each E's default k
        theta : float or list, optional
            Tune an S-map, with ``theta`` as a fourth axis; ``algorithm="smap"`` alone tries 0 to
            8. E is then 3 by default, and k every unit.
        focal, stack, directions, metric, average_distance, detrend, exclusion, lib, pred, graph
        seed, progress, store, storage_options, overwrite, preset
            As for `xmap`. One exclusion radius serves every combination.

        Returns
        -------
        xarray.Dataset
            ``rho``, ``mae`` and ``rmse`` on (``E``, ``tau``, ``k``), and ``best_E``,
            ``best_tau`` and ``best_k``.

        Examples
        --------
        >>> import gccm_xr
        >>> gccm_xr.simulate.static().gccm.tune("effect", E=[2, 3], k=[4, 5, 6]).rho.shape
        (2, 1, 3)
        """
        from gccm_xr.analyses.tune import tune

        return tune(self._ds, name, target, options)

    def predict(self, cause: Hashable, effect: Hashable, **options: Any) -> xr.Dataset:
        """Map the cause as the effect's states predict it, from the full library.

        Parameters
        ----------
        cause, effect : variable name
        E, tau, k, focal, stack, directions, metric, average_distance, detrend, exclusion, lib
        algorithm, theta, pred, graph, seed, progress, preset
            As for `xmap`, except that every unit of `lib` is predicted by default.

        Returns
        -------
        xarray.Dataset
            On the input's coordinates and in the cause's units: ``observed``, ``predicted`` and
            ``residual`` (observed - predicted), all less ``trend``, the plane that detrending
            removed. ``rho``, ``mae`` and ``rmse`` score them.

        Examples
        --------
        >>> import gccm_xr
        >>> gccm_xr.simulate.static().gccm.predict("cause", "effect").residual.shape
        (64, 64)
        """
        from gccm_xr.analyses.predict import predict

        return predict(self._ds, cause, effect, options)

    def summary(self) -> pd.DataFrame:
        """Tabulate a result: one row a link, or a combination that was tuned, and slice.

        For `xmap`, ``verdict``, ``p_value`` and ``q_value`` are the calibrated test of the pair.
        ``rho_full`` to ``leads`` are GCCM's own reading, and ``pearson`` the plain correlation.
        Each column is the result's variable of that name. For `partial`, the added column ``test``
        says what the verdict is about: a direct link given the pair's controls.
        """
        from gccm_xr.analyses.summary import summary

        return summary(self._ds)

    def plot(self, kind: str | None = None, *, path: str | PathLike | None = None) -> Any:
        """Draw a result, with one panel for each slice of any further dimension.

        Parameters
        ----------
        kind : str, default the first that fits
            "curves", "asymmetry" or "matrix" for `xmap`; "surface" for `tune`; "scatter" or
            "map" for `predict`; "share" for false neighbours.
        path : path ending in .png, .svg, .pdf or .html, optional
            Also save the figure there. No browser is needed.

        Returns
        -------
        holoviews.Overlay or holoviews.Layout
            Interactive in a notebook, and styled for both Bokeh and Matplotlib.
        """
        from gccm_xr.analyses.figures import plot

        return plot(self._ds, kind, path)

    def plot_states(
        self,
        name: Hashable,
        *,
        color: Hashable = None,
        path: str | PathLike | None = None,
        **options: Any,
    ) -> Any:
        """Draw a variable's reconstructed state space, on its first three rings.

        Parameters
        ----------
        name : variable name
            The variable to embed.
        color : variable name, optional
            Colours the states. If it varies smoothly among them, they predict it.
        path
            As for `plot`.
        E, tau, focal, stack, directions, detrend, graph, preset
            As for `embed`. Stacked rings are drawn by their means.
        """
        from gccm_xr.analyses.figures import plot_states

        return plot_states(self._ds, name, color, path, options)

    def report(self, path: str | PathLike) -> None:
        """Write a result's table, figures and settings as one self-contained HTML page."""
        from gccm_xr.analyses.report import report

        report(self._ds, path)
