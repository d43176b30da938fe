"""The `ds.gccm` accessor. Each method imports its analysis when first called."""

import functools
import inspect
import textwrap
from collections.abc import Callable, Hashable, Iterable, Mapping
from os import PathLike
from typing import Any, Literal, cast

import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from gccm_xr.checks import suggestion
from gccm_xr.options import (
    KEYWORDS,
    FalseNeighborOptions,
    MultiviewOptions,
    Options,
    PartialOptions,
    PatternOptions,
    SensitivityOptions,
    TuneOptions,
    preset_defaults,
)

Names = Hashable | Iterable[Hashable]
Auto = Literal["auto"]
ByVariable = int | Mapping[Any, int]
Rings = int | Auto | Mapping[Any, int | Auto]
Wholes = int | Iterable[int] | None
Metric = Literal["euclidean", "manhattan"]
Units = ArrayLike | None
Path = str | PathLike
Graph = Any  # a path, or a class of libpysal or SciPy, which are slow to import
Zones = Any  # a name, an array, or a class of GeoPandas, which is optional
Preset = Literal["spedm", "paper"] | None


def _analysis[Method: Callable[..., Any]](method: Method) -> Method:
    """Add its keywords' help to a method, and let a preset's defaults replace its own."""
    name, known = method.__name__, inspect.signature(method).parameters

    @functools.wraps(method)
    def call(*args: Any, **given: Any) -> Any:
        for keyword in given.keys() - known.keys():
            raise TypeError(
                f"{name} has no keyword {keyword!r}; {suggestion(keyword, list(known)[1:])}"
            )
        preset = preset_defaults(given.get("preset"), name)
        return method(*args, **{key: preset[key] for key in preset if key in known} | given)

    entries = [
        f"{keyword}\n" + textwrap.indent(textwrap.fill(declared.help, 88), "    ")
        for keyword, declared in KEYWORDS[name].items()
    ]
    call.__doc__ = (inspect.getdoc(method) or "").replace("{keywords}", "\n".join(entries))
    return cast(Method, call)


@xr.register_dataset_accessor("gccm")
class GccmAccessor:
    """Analyses of a Dataset of maps, and views of their results."""

    def __init__(self, ds: xr.Dataset) -> None:
        self._ds = ds

    @_analysis
    def xmap(
        self,
        cause: Names,
        effect: Names,
        *,
        E: Rings = Options.E,
        tau: ByVariable = Options.tau,
        k: ByVariable | None = Options.k,
        focal: bool = Options.focal,
        stack: bool = Options.stack,
        directions: str | Iterable[str] | None = Options.directions,
        metric: Metric = Options.metric,
        average_distance: bool = Options.average_distance,
        detrend: bool | Auto = Options.detrend,
        algorithm: str = Options.algorithm,
        theta: float = Options.theta,
        exclusion: int | Auto = Options.exclusion,
        sampling: Literal["random", "window", "run"] = Options.sampling,
        lib_sizes: int | Iterable[int | tuple[int, int]] | None = Options.lib_sizes,
        samples: int | None = Options.samples,
        stride_ratio: float = Options.stride_ratio,
        lib: Units = Options.lib,
        pred: Units | int = Options.pred,
        graph: Graph = Options.graph,
        by: Zones = Options.by,
        surrogates: int | None = Options.surrogates,
        bidirectional: bool = Options.bidirectional,
        seed: int = Options.seed,
        progress: bool | None = Options.progress,
        store: Path | None = Options.store,
        storage_options: Mapping[str, Any] | None = Options.storage_options,
        overwrite: bool = Options.overwrite,
        preset: Preset = Options.preset,
    ) -> xr.Dataset:
        """Cross-map pairs of variables, and test whether they are linked.

        The link ``cause->effect`` is scored by embedding the **effect** and predicting the
        **cause** (Gao et al. 2023, doi:10.1038/s41467-023-41619-6). Units where either variable
        is missing are left out. The work runs at once: on threads, or on the active
        ``distributed`` client.

        Parameters
        ----------
        cause, effect : name or list of names
            Every cause is paired with every effect; self-pairs and repeats are skipped.
        {keywords}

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

        return xmap(self._ds, cause, effect, Options.of(locals()))

    @_analysis
    def partial(
        self,
        cause: Names,
        effect: Names,
        *,
        given: Names,
        E: Rings = Options.E,
        tau: ByVariable = Options.tau,
        k: ByVariable | None = Options.k,
        focal: bool = Options.focal,
        stack: bool = Options.stack,
        directions: str | Iterable[str] | None = Options.directions,
        metric: Metric = Options.metric,
        average_distance: bool = Options.average_distance,
        detrend: bool | Auto = Options.detrend,
        algorithm: str = Options.algorithm,
        theta: float = Options.theta,
        exclusion: int | Auto = Options.exclusion,
        sampling: Literal["random", "window", "run"] = Options.sampling,
        lib_sizes: int | Iterable[int | tuple[int, int]] | None = Options.lib_sizes,
        samples: int | None = Options.samples,
        stride_ratio: float = Options.stride_ratio,
        lib: Units = Options.lib,
        pred: Units | int = Options.pred,
        graph: Graph = Options.graph,
        by: Zones = Options.by,
        surrogates: int | None = Options.surrogates,
        bidirectional: bool = Options.bidirectional,
        seed: int = Options.seed,
        progress: bool | None = Options.progress,
        store: Path | None = Options.store,
        storage_options: Mapping[str, Any] | None = Options.storage_options,
        overwrite: bool = Options.overwrite,
        preset: Preset = Options.preset,
        chained: bool = PartialOptions.chained,
    ) -> xr.Dataset:
        """Cross-map pairs of variables, and test whether their links survive other variables.

        ``rho_partial`` is the correlation of the cause with its prediction from the effect, given
        its predictions through each control. The verdict is that of the link test on what the
        controls leave of both maps. Units where any of the variables is missing are left out.

        Parameters
        ----------
        cause, effect : name or list of names
        given : name or list of names
            The controls: quantities, classes or coordinates. A pair ignores any that is its own
            cause or effect.
        {keywords}

        Returns
        -------
        xarray.Dataset
            The result of `xmap`, plus ``rho_partial`` and ``rho_partial_full``. Those two are
            missing if a control holds classes, or the map has over 4.2 million cells.

        Examples
        --------
        >>> import gccm_xr
        >>> chain = gccm_xr.simulate.chain((32, 32))
        >>> result = chain.gccm.partial("cause", "effect", given="mediator", samples=5)
        >>> result.verdict.sel(link="cause->effect").item()
        'no link detected'
        """
        from gccm_xr.analyses.partial import partial

        return partial(self._ds, cause, effect, given, *PartialOptions.with_the_rest(locals()))

    @_analysis
    def response(
        self,
        cause: Names,
        effect: Names,
        *,
        given: Names = (),
        by: Zones = Options.by,
        seed: int = Options.seed,
        progress: bool | None = Options.progress,
        store: Path | None = Options.store,
        storage_options: Mapping[str, Any] | None = Options.storage_options,
        overwrite: bool = Options.overwrite,
    ) -> xr.Dataset:
        """Estimate by how much an effect changes with its cause, and where.

        The effect's local details are regressed on the cause's, so broad hidden drivers have
        little say. That the cause drives the effect is assumed; `xmap` and `network` judge it.

        Parameters
        ----------
        cause, effect : name or list of names
        given : name or list of names, optional
            Controls to hold constant: quantities, classes or coordinates.
        {keywords}

        Returns
        -------
        xarray.Dataset
            In the data's units: ``slope`` on ``link``, ``curve`` on ``level`` and ``scale_slope``
            on ``scale``, each with 95% limits; and the maps ``local_slope`` and
            ``local_slope_error``, which are lazy if they are large. With zones or slices,
            ``p_difference`` tests whether their slopes differ.

        Examples
        --------
        >>> import gccm_xr
        >>> ds = gccm_xr.simulate.independent().rename(a="rain", b="other")
        >>> ds["growth"] = 3 * ds.rain + ds.other
        >>> round(ds.gccm.response("rain", "growth").slope.item())
        3
        """
        from gccm_xr.analyses.response import response

        return response(self._ds, cause, effect, given, Options.of(locals()))

    @_analysis
    def network(
        self,
        variables: Names = None,
        *,
        exogenous: Names = (),
        forbid: Iterable[str | tuple[Hashable, Hashable]] = (),
        by: Zones = Options.by,
        graph: Graph = Options.graph,
        seed: int = Options.seed,
        progress: bool | None = Options.progress,
        store: Path | None = Options.store,
        storage_options: Mapping[str, Any] | None = Options.storage_options,
        overwrite: bool = Options.overwrite,
    ) -> xr.Dataset:
        """Find the direct links among many maps, with their directions and slopes.

        A link is direct if no set of the other variables explains it away. A driver that is not
        among them can still link two that are.

        Parameters
        ----------
        variables : list of names, optional
            By default, every numeric map of the Dataset. Each may have its own gaps.
        exogenous : name or list of names, optional
            Variables that none of the others drives, such as elevation.
        forbid : list of (cause, effect) or of "cause->effect", optional
            Arrows that cannot be.
        {keywords}

        Returns
        -------
        xarray.Dataset
            On ``link``, for every ordered pair: ``direct``, ``q_value``, ``separated_by``,
            ``direction``, ``direction_support``, ``direction_basis``, ``sign`` and ``slope``.

        Examples
        --------
        >>> import gccm_xr
        >>> result = gccm_xr.simulate.chain((32, 32)).gccm.network()
        >>> result.separated_by.sel(link="cause->effect").item()
        'mediator'
        """
        from gccm_xr.analyses.network import network

        return network(self._ds, variables, exogenous, forbid, Options.of(locals()))

    @_analysis
    def sensitivity(
        self,
        cause: Hashable,
        effect: Hashable,
        *,
        E: Wholes = SensitivityOptions.E,
        tau: Wholes = SensitivityOptions.tau,
        k: Wholes = SensitivityOptions.k,
        exclusion: Wholes = SensitivityOptions.exclusion,
        detrend: bool | Iterable[bool] | None = SensitivityOptions.detrend,
        coarsen: Wholes = SensitivityOptions.coarsen,
        transform: str | Iterable[str] | None = SensitivityOptions.transform,
        graph: Graph = Options.graph,
        surrogates: int | None = Options.surrogates,
        seed: int = Options.seed,
        progress: bool | None = Options.progress,
        store: Path | None = Options.store,
        storage_options: Mapping[str, Any] | None = Options.storage_options,
        overwrite: bool = Options.overwrite,
        preset: Preset = Options.preset,
    ) -> xr.Dataset:
        """Show whether a pair's skill, verdict and direction survive other settings.

        The base is `xmap` with its defaults, or a preset's. Each variant changes one setting. If
        no values are given, a few of every setting are tried.

        Parameters
        ----------
        cause, effect : variable name
        {keywords}

        Returns
        -------
        xarray.Dataset
            ``rho_full`` on (``link``, ``variant``), with ``verdict``, ``direction`` and each
            setting as coordinates of ``variant``.

        Examples
        --------
        >>> import gccm_xr
        >>> result = gccm_xr.simulate.static((32, 32)).gccm.sensitivity("cause", "effect", E=[2])
        >>> result.verdict.to_series().to_dict()
        {'base': 'linked', 'E=2': 'linked'}
        """
        from gccm_xr.analyses.sensitivity import sensitivity

        return sensitivity(self._ds, cause, effect, *SensitivityOptions.with_the_rest(locals()))

    @_analysis
    def cardinality(
        self,
        cause: Names,
        effect: Names,
        *,
        E: ByVariable = Options.E,
        tau: ByVariable = Options.tau,
        k: ByVariable | None = Options.k,
        focal: bool = Options.focal,
        directions: str | Iterable[str] | None = Options.directions,
        metric: Metric = Options.metric,
        average_distance: bool = Options.average_distance,
        detrend: bool | Auto = Options.detrend,
        exclusion: int | Auto = Options.exclusion,
        sampling: Literal["random", "window", "run"] = Options.sampling,
        lib_sizes: int | Iterable[int | tuple[int, int]] | None = Options.lib_sizes,
        samples: int | None = Options.samples,
        stride_ratio: float = Options.stride_ratio,
        lib: Units = Options.lib,
        pred: Units | int = Options.pred,
        graph: Graph = Options.graph,
        by: Zones = Options.by,
        surrogates: int | None = Options.surrogates,
        bidirectional: bool = Options.bidirectional,
        seed: int = Options.seed,
        progress: bool | None = Options.progress,
        store: Path | None = Options.store,
        storage_options: Mapping[str, Any] | None = Options.storage_options,
        overwrite: bool = Options.overwrite,
        preset: Preset = Options.preset,
    ) -> xr.Dataset:
        """Score how far the neighbourhoods of two maps' states overlap.

        For ``cause->effect``, each unit's k nearest in the effect's states are ranked by their
        distance in the cause's (after Tao et al. 2023). By default k is E squared, and there is
        a curve only if `lib_sizes` is given.

        Parameters
        ----------
        cause, effect : name or list of names
        {keywords}

        Returns
        -------
        xarray.Dataset
            On ``link``: ``score``, from 0 for no overlap to 1 for a copy; ``score_null_high``,
            its level for unrelated maps; and the pair's ``p_value`` and ``q_value``.

        Examples
        --------
        >>> import gccm_xr
        >>> result = gccm_xr.simulate.static((32, 32)).gccm.cardinality("cause", "effect")
        >>> (result.score > result.score_null_high).all().item()
        True
        """
        from gccm_xr.analyses.cardinality import cardinality

        return cardinality(self._ds, cause, effect, Options.of(locals()))

    @_analysis
    def patterns(
        self,
        cause: Names,
        effect: Names,
        *,
        E: ByVariable = Options.E,
        tau: ByVariable = Options.tau,
        k: ByVariable | None = Options.k,
        focal: bool = Options.focal,
        directions: str | Iterable[str] | None = Options.directions,
        metric: Metric = Options.metric,
        average_distance: bool = Options.average_distance,
        detrend: bool | Auto = Options.detrend,
        exclusion: int | Auto = Options.exclusion,
        sampling: Literal["random", "window", "run"] = Options.sampling,
        lib_sizes: int | Iterable[int | tuple[int, int]] | None = Options.lib_sizes,
        samples: int | None = Options.samples,
        stride_ratio: float = Options.stride_ratio,
        lib: Units = Options.lib,
        pred: Units | int = Options.pred,
        graph: Graph = Options.graph,
        by: Zones = Options.by,
        surrogates: int | None = Options.surrogates,
        bidirectional: bool = Options.bidirectional,
        seed: int = Options.seed,
        progress: bool | None = Options.progress,
        store: Path | None = Options.store,
        storage_options: Mapping[str, Any] | None = Options.storage_options,
        overwrite: bool = Options.overwrite,
        preset: Preset = Options.preset,
        relative: bool = PatternOptions.relative,
        weighted: bool = PatternOptions.weighted,
    ) -> xr.Dataset:
        """Score whether a link is positive, negative or dark, and map where.

        A pattern is the rises and falls of a state from ring to ring. For ``cause->effect``, the
        nearest states of the cause foretell the effect's pattern. Where that is right, it is the
        cause's own pattern (positive), its opposite (negative) or another (dark). There is a
        curve only if `lib_sizes` is given.

        Parameters
        ----------
        cause, effect : name or list of names
        {keywords}

        Returns
        -------
        xarray.Dataset
            ``strength`` and ``strength_null_high`` on (``link``, ``kind``); the pair's ``p_value``
            and ``q_value``; and the maps ``local_kind`` and ``local_strength``.

        Examples
        --------
        >>> import gccm_xr
        >>> ds = gccm_xr.simulate.static((32, 32))
        >>> result = ds.assign(effect=-ds.cause).gccm.patterns("cause", "effect", surrogates=0)
        >>> result.strength.sel(link="cause->effect").idxmax().item()
        'negative'
        """
        from gccm_xr.analyses.patterns import patterns

        return patterns(self._ds, cause, effect, *PatternOptions.with_the_rest(locals()))

    @_analysis
    def multiview(
        self,
        variables: Names,
        target: Hashable,
        *,
        E: ByVariable = Options.E,
        tau: ByVariable = Options.tau,
        focal: bool = Options.focal,
        directions: str | Iterable[str] | None = Options.directions,
        metric: Metric = Options.metric,
        average_distance: bool = Options.average_distance,
        detrend: bool | Auto = Options.detrend,
        exclusion: int | Auto = Options.exclusion,
        lib: Units = Options.lib,
        pred: Units | int = Options.pred,
        graph: Graph = Options.graph,
        by: Zones = Options.by,
        surrogates: int | None = Options.surrogates,
        seed: int = Options.seed,
        progress: bool | None = Options.progress,
        store: Path | None = Options.store,
        storage_options: Mapping[str, Any] | None = Options.storage_options,
        overwrite: bool = Options.overwrite,
        preset: Preset = Options.preset,
        view_size: int | None = MultiviewOptions.view_size,
        top: int | None = MultiviewOptions.top,
        standardize: bool = MultiviewOptions.standardize,
    ) -> xr.Dataset:
        """Predict a map from the best views of several (after Ye and Sugihara 2016).

        A view is a few rings, from any of the variables. Views are ranked by their skill in the
        library, and the best each give the target's value at one nearest neighbour.

        Parameters
        ----------
        variables : name or list of names
            Their order does not matter. If the target is among them, its own value is left out.
        target : variable name
        {keywords}

        Returns
        -------
        xarray.Dataset
            The maps and scores of `predict`; ``rho_null_high`` and ``p_value``; and on ``view``,
            from best to worst, ``view_rings``, ``view_rho`` and ``view_used``.

        Examples
        --------
        >>> import gccm_xr
        >>> chain = gccm_xr.simulate.chain((32, 32))
        >>> chain.gccm.multiview(["mediator", "effect"], "cause", surrogates=0).sizes["view"]
        16
        """
        from gccm_xr.analyses.multiview import multiview

        return multiview(self._ds, variables, target, *MultiviewOptions.with_the_rest(locals()))

    @_analysis
    def false_neighbors(
        self,
        name: Hashable,
        *,
        E: int | None = FalseNeighborOptions.E,
        tau: ByVariable = Options.tau,
        focal: bool = Options.focal,
        directions: str | Iterable[str] | None = Options.directions,
        metric: Metric = Options.metric,
        detrend: bool | Auto = Options.detrend,
        exclusion: int | Auto = Options.exclusion,
        lib: Units = Options.lib,
        pred: Units | int = Options.pred,
        graph: Graph = Options.graph,
        seed: int = Options.seed,
        progress: bool | None = Options.progress,
        store: Path | None = Options.store,
        storage_options: Mapping[str, Any] | None = Options.storage_options,
        overwrite: bool = Options.overwrite,
        preset: Preset = Options.preset,
        ratio: float = FalseNeighborOptions.ratio,
        spread: float = FalseNeighborOptions.spread,
    ) -> xr.Dataset:
        """Find, for each E, the share of nearest neighbours that one more ring pulls apart.

        Distances are not averaged.

        Parameters
        ----------
        name : variable name
        {keywords}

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

        return false_neighbors(self._ds, name, *FalseNeighborOptions.with_the_rest(locals()))

    @_analysis
    def embed(
        self,
        name: Hashable,
        *,
        E: Rings = Options.E,
        tau: ByVariable = Options.tau,
        focal: bool = Options.focal,
        stack: bool = Options.stack,
        directions: str | Iterable[str] | None = Options.directions,
        detrend: bool | Auto = Options.detrend,
        graph: Graph = Options.graph,
        preset: Preset = Options.preset,
    ) -> xr.DataArray:
        """Build a variable's states as a lazy array with a last dimension ``lag``.

        States are in the variable's units, after any detrending. A ring without a finite value
        is NaN. The coordinate ``ring`` gives each component's ring.

        Parameters
        ----------
        name : variable name
        {keywords}

        Examples
        --------
        >>> import gccm_xr
        >>> gccm_xr.simulate.static().gccm.embed("effect", E=4).shape
        (64, 64, 4)
        """
        from gccm_xr.analyses.embed import embed

        return embed(self._ds, name, Options.of(locals()))

    @_analysis
    def tune(
        self,
        name: Hashable,
        *,
        target: Hashable = None,
        E: Wholes = TuneOptions.E,
        tau: Wholes = TuneOptions.tau,
        k: Wholes = TuneOptions.k,
        focal: bool = Options.focal,
        stack: bool = Options.stack,
        directions: str | Iterable[str] | None = Options.directions,
        metric: Metric = Options.metric,
        average_distance: bool = Options.average_distance,
        detrend: bool | Auto = Options.detrend,
        algorithm: str | None = TuneOptions.algorithm,
        theta: float | Iterable[float] | None = TuneOptions.theta,
        exclusion: int | Auto = Options.exclusion,
        lib: Units = Options.lib,
        pred: Units | int = Options.pred,
        graph: Graph = Options.graph,
        seed: int = Options.seed,
        progress: bool | None = Options.progress,
        store: Path | None = Options.store,
        storage_options: Mapping[str, Any] | None = Options.storage_options,
        overwrite: bool = Options.overwrite,
        preset: Preset = Options.preset,
    ) -> xr.Dataset:
        """Score combinations of E, tau and k by how well a variable's states predict.

        Each combination with k >= E uses the full library. When a variable predicts itself, its
        own value is left out of its state, so E starts at 2 under ``focal=True``. One exclusion
        radius serves every combination.

        Parameters
        ----------
        name : variable name
            The variable to embed.
        target : variable name, optional
            The variable to predict; by default `name` itself.
        {keywords}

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

        return tune(self._ds, name, target, *TuneOptions.with_the_rest(locals()))

    @_analysis
    def predict(
        self,
        cause: Hashable,
        effect: Hashable,
        *,
        E: Rings = Options.E,
        tau: ByVariable = Options.tau,
        k: ByVariable | None = Options.k,
        focal: bool = Options.focal,
        stack: bool = Options.stack,
        directions: str | Iterable[str] | None = Options.directions,
        metric: Metric = Options.metric,
        average_distance: bool = Options.average_distance,
        detrend: bool | Auto = Options.detrend,
        algorithm: str = Options.algorithm,
        theta: float = Options.theta,
        exclusion: int | Auto = Options.exclusion,
        lib: Units = Options.lib,
        pred: Units | int = Options.pred,
        graph: Graph = Options.graph,
        seed: int = Options.seed,
        progress: bool | None = Options.progress,
        preset: Preset = Options.preset,
    ) -> xr.Dataset:
        """Map the cause as the effect's states predict it, from the full library.

        Parameters
        ----------
        cause, effect : variable name
        {keywords}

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

        return predict(self._ds, cause, effect, Options.of(locals()))

    def summary(self) -> pd.DataFrame:
        """Tabulate a result: one row a link, or a combination that was tuned, and slice.

        For `xmap`, ``verdict``, ``p_value`` and ``q_value`` are the calibrated test of the pair.
        ``direction`` names the cause. The ``rho`` columns are GCCM's own reading, to which a preset
        adds ``converges`` and ``leads``; ``pearson`` is the plain correlation.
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
            "curves", "evidence", "direction", "asymmetry" or "matrix" for `xmap`;
            "response", "curve", "map", "slopes" or "scale" for `response`; "network";
            "variants" for `sensitivity`;
            "scores" or "curves" for `cardinality`, and "map" too for `patterns`; "views", "scatter"
            or "map" for `multiview`;
            "surface" for `tune`; "scatter" or "map" for `predict`; "share" for false neighbours.
        path : path ending in .png, .tif, .svg, .pdf or .html, optional
            Also save the figure there. No browser is needed.

        Returns
        -------
        holoviews.Overlay or holoviews.Layout
            Interactive in a notebook, and styled for both Bokeh and Matplotlib.
        """
        from gccm_xr.analyses.figures import plot

        return plot(self._ds, kind, path)

    @_analysis
    def plot_states(
        self,
        name: Hashable,
        *,
        color: Hashable = None,
        path: Path | None = None,
        E: Rings = Options.E,
        tau: ByVariable = Options.tau,
        focal: bool = Options.focal,
        stack: bool = Options.stack,
        directions: str | Iterable[str] | None = Options.directions,
        detrend: bool | Auto = Options.detrend,
        graph: Graph = Options.graph,
        preset: Preset = Options.preset,
    ) -> Any:
        """Draw a variable's reconstructed state space, on its first three rings.

        Parameters
        ----------
        name : variable name
            The variable to embed. Stacked rings are drawn by their means.
        color : variable name, optional
            Colours the states. If it varies smoothly among them, they predict it.
        path
            As for `plot`.
        {keywords}
        """
        from gccm_xr.analyses.figures import plot_states

        return plot_states(self._ds, name, color, path, Options.of(locals()))

    def to_file(self, path: str | PathLike) -> None:
        """Write a result's maps: a raster's as a GeoTIFF (.tif), and a table's as a GeoPackage.

        Each variable, link and slice is a band or a column. Lazy maps are written in parts.
        """
        from gccm_xr.analyses.exports import to_file

        to_file(self._ds, path)

    def to_networkx(self) -> Any:
        """Turn a network into a ``networkx.DiGraph``.

        Edges carry ``sign``, ``slope`` and the rest. A link without an arrow is an edge each way,
        with ``directed=False``. Choose one zone or slice first, with ``.sel``.
        """
        from gccm_xr.data.digraph import to_networkx

        return to_networkx(self._ds)

    def report(self, path: str | PathLike) -> None:
        """Write a result's table, figures and settings as one self-contained HTML page."""
        from gccm_xr.analyses.report import report

        report(self._ds, path)
