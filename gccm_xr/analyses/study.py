"""A call's data, surveyed: for each group of variables and each slice, the units to work on."""

import contextlib
import hashlib
import itertools
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from gccm_xr._version import __version__
from gccm_xr.analyses import inputs, screening
from gccm_xr.analyses.fill_codes import (
    Coding,
    extremes_before_resampling,
    refuse_fill_codes,
    within_declared_range,
)
from gccm_xr.analyses.sampling import check_pred, check_whole_map
from gccm_xr.analyses.settings import Settings
from gccm_xr.engine.atlas import Atlas, Domain, Layer
from gccm_xr.engine.survey import Overlap, Profile
from gccm_xr.engine.tasks import keep, run
from gccm_xr.engine.trend import Trend
from gccm_xr.io.graphs import read_graph
from gccm_xr.io.store import FORMAT, ResultStore, check_labels
from gccm_xr.space.embedding import Embedding
from gccm_xr.space.locate import locate

_DEEPEST_E = 10
MAX_LAGS = 1_000
MAX_CASES = 20_000
MAX_CELLS = 10**11
_KEPT_VALUES = 1 << 24

Group = tuple[Hashable, ...]


@dataclass(frozen=True, eq=False)
class Case:
    """Some variables at one slice."""

    layers: Mapping[Hashable, Layer]
    valid: Domain
    lib: Domain
    pred: Domain
    overlap: Overlap
    problem: str | None


class Study:
    """Checks the arguments when made; `survey` then reads the data once and checks that."""

    def __init__(self, ds: xr.Dataset, names: Sequence[Hashable], options: Mapping[str, Any]):
        graph = options.get("graph")
        given = None if graph is None else partial(read_graph, graph)
        self.space, ds = locate(ds, [inputs.find(ds, name) for name in names], given)
        self.ds = ds
        self.settings = Settings.of(options, self.space.regular)
        for keyword in "E", "tau", "k":
            if isinstance(values := getattr(self.settings, keyword), dict):
                typed = {inputs.find(ds, name): name for name in names}
                found = {inputs.find(ds, name): value for name, value in values.items()}
                setattr(self.settings, keyword, {typed[n]: found[n] for n in typed if n in found})

        self.arrays: dict[Hashable, Any] = {n: inputs.numeric(ds, n, self.space) for n in names}
        self._masks = {argument: ("mask", argument) for argument in self.settings.masks()}
        for argument, value in self.settings.masks().items():
            mask = inputs.selection(ds, value, argument, self.space, self.arrays[names[0]])
            self.arrays[self._masks[argument]] = mask
        lazy = {n: a for n, a in self.arrays.items() if isinstance(a, xr.DataArray)}
        dims = dict.fromkeys(dim for array in lazy.values() for dim in array.dims)
        self.extra = {dim: ds.sizes[dim] for dim in dims if dim not in self.space.dims}
        self._size = sum(array.size for array in lazy.values())
        self._check_size()
        arranged = {n: self.space.arrange(a) for n, a in lazy.items()}
        self.atlas = Atlas(self.space, self.arrays | arranged)
        self.profiles: dict[Layer, Profile] = {}
        self.fingerprint = ""
        settings, self.store = self.settings, None
        if settings.algorithm == "smap":
            check_whole_map("algorithm='smap'", self.space.shape)
        if settings.store is not None:
            check_labels(self.slice_coords)
            self.store = ResultStore(settings.store, settings.storage_options, settings.overwrite)

    def _check_size(self, groups: int = 1) -> None:
        slices = math.prod(self.extra.values())
        if not 0 < slices * groups <= MAX_CASES:
            raise ValueError(
                f"{groups:,} pairs or variables in {slices:,} slices along {list(self.extra)} "
                f"make {slices * groups:,} analyses, and the limit is 1 to {MAX_CASES:,}; "
                "select or average the slices, or ask for fewer variables"
            )
        if slices * math.prod(self.space.shape) > MAX_CELLS:
            raise ValueError(
                f"{slices:,} maps of {self.space.shape} are above the limit of {MAX_CELLS:,} "
                "cells; analyse a region or fewer slices at a time"
            )

    @property
    def slices(self) -> list[tuple[int, ...]]:
        return list(itertools.product(*map(range, self.extra.values())))

    @property
    def slice_coords(self) -> dict[Hashable, xr.Variable]:
        coords = self.ds.coords.variables.items()
        own = {n: c for n, c in coords if c.dims and set(c.dims) <= set(self.extra)}
        # Zarr 3 specifies no text of fixed width, and warns of it.
        return {n: c.astype(object) if c.dtype.kind == "U" else c for n, c in own.items()}

    def layer(self, name: Hashable, at: tuple[int, ...]) -> Layer:
        position = dict(zip(self.extra, at, strict=True))
        dims = getattr(self.arrays[name], "dims", ())
        return Layer(name, tuple(position[dim] for dim in dims if dim in position))

    def check(self, embedding: Embedding, name: Hashable) -> None:
        self.space.check(embedding, name)
        if (lags := len(embedding.lag_orders)) > MAX_LAGS:
            raise ValueError(
                f"stacked states of {name!r} would have {lags:,} components, above the limit of "
                f"{MAX_LAGS:,}; lower E or tau, or pass stack=False"
            )

    def deepest(self, embedding: Embedding, name: Hashable) -> int:
        """The largest E worth trying that the map can hold; 2 if it holds none."""
        for E in range(_DEEPEST_E, 2, -1):
            with contextlib.suppress(ValueError):
                self.check(replace(embedding, E=E), name)
                return E
        return 2

    def reserve(self, names: Iterable[Hashable]) -> None:
        """Refuse slice labels that would collide with a result's own names."""
        if clash := {*self.extra, *self.slice_coords}.intersection(names):
            raise ValueError(f"the result needs the name {clash.pop()!r}; rename it in the Dataset")

    def trend(self, layer: Layer) -> Trend:
        return screening.trend(self.profiles[layer], self.settings.detrend)

    def spread(self, layer: Layer) -> float:
        """The standard deviation of the values that are analysed."""
        scatter, trend = self.profiles[layer].scatter, self.trend(layer)
        squares = scatter.unexplained() if trend.sloped else scatter.products[0, 0]
        return trend.scale * math.sqrt(squares / scatter.n)

    def survey(self, fewest: Mapping[Group, int]) -> dict[Group, list[Case]]:
        """By group, a case for each slice; its library needs more than `fewest` units."""
        self._check_size(len(fewest))
        check_pred(self.settings, self.space.shape)
        if self._size <= _KEPT_VALUES and not self.profiles:
            sources = self.atlas.sources
            self.atlas = Atlas(self.space, dict(zip(sources, keep(*sources.values()), strict=True)))
        keys = {group: [self._key(group, at) for at in self.slices] for group in fewest}
        distinct = {key: group for group, some in keys.items() for key in some}
        layers = dict.fromkeys(layer for layers, _ in distinct for layer in layers)
        tasks: dict[Any, Any] = {layer: self.atlas.profile(layer) for layer in layers}
        tasks |= {key: self.atlas.overlap(*key) for key in distinct}
        names = dict.fromkeys(layer.name for layer in layers)
        for name in names:
            source = extremes_before_resampling(self.ds[inputs.find(self.ds, name)])
            tasks |= {} if source is None else {("unresampled", name): source}
        found = run("survey", tasks, self.settings.progress)

        self.profiles |= {layer: found[layer] for layer in layers}
        codings = {name: Coding.of(name, self.arrays[name]) for name in names}
        extremes = [
            (codings[layer.name], found.get(("unresampled", layer.name), found[layer].extremes))
            for layer in layers
        ]
        if in_force := {coding.name for coding, ends in extremes if coding.excludes_codes(ends)}:
            for name in in_force:
                self.arrays[name] = within_declared_range(self.arrays[name])
            arranged = {name: self.space.arrange(self.arrays[name]) for name in in_force}
            self.atlas = Atlas(self.space, {**self.atlas.sources, **arranged})
            return self.survey(fewest)
        refuse_fill_codes(extremes)
        digests = [self.space.digest(), repr(self.extra).encode()]
        digests += [*(found[layer].digest for layer in layers)]
        digests += [census.digest for key in distinct for census in found[key].censuses]
        digests += [repr((n, c.values.tolist())).encode() for n, c in self.slice_coords.items()]
        self.fingerprint = hashlib.sha256(b"".join(digests)).hexdigest()

        made = {key: self._case(*key, found[key], fewest[group]) for key, group in distinct.items()}
        cases = {group: [made[key] for key in some] for group, some in keys.items()}
        for some in cases.values():
            if all(case.problem for case in some):
                raise ValueError(some[0].problem)
        return cases

    def provenance(self, analysis: str, **asked: Any) -> dict[str, Any]:
        """A result's attributes; call after `survey`."""
        return {
            "analysis": analysis,
            "settings": self.settings.as_json(**asked),
            "fingerprint": self.fingerprint,
            "gccm_xr_version": __version__,
            "gccm_xr_format": FORMAT,
        }

    def _key(self, group: Group, at: tuple[int, ...]) -> tuple[tuple, tuple]:
        masks = {argument: self.layer(name, at) for argument, name in self._masks.items()}
        lib = masks.get("lib")
        return tuple(self.layer(name, at) for name in group), (None, lib, masks.get("pred", lib))

    def _case(self, layers: tuple[Layer, ...], masks: tuple, overlap: Overlap, fewest: int) -> Case:
        valid, lib, pred = map(partial(Domain, layers), masks, overlap.censuses)
        problem = self._problem(layers, overlap, fewest)
        return Case({layer.name: layer for layer in layers}, valid, lib, pred, overlap, problem)

    def _problem(self, layers: tuple[Layer, ...], overlap: Overlap, fewest: int) -> str | None:
        for layer in layers:
            dtype, profile = self.arrays[layer.name].dtype, self.profiles[layer]
            if problem := screening.problem(layer.name, profile, dtype, self.settings.detrend):
                return problem
        names = " and ".join(repr(layer.name) for layer in layers)
        valid, lib, pred = (census.n for census in overlap.censuses)
        if not valid:
            return (
                f"{names} share no valid unit: their grids may be misaligned. Put them on one, as "
                "gccm_xr.open_dataset([...], resampling='bilinear') does"
            )
        if lib <= fewest:
            return (
                f"the library of {names} has {lib} valid units, and needs more than k={fewest}; "
                "widen lib, or lower E or k"
            )
        if pred < 3:
            return f"pred holds {pred} valid units of {names}, and needs at least 3"
        spreads = np.sqrt(np.diag(overlap.scatter.products) / valid)
        for layer, spread, mean in zip(layers, spreads, overlap.scatter.mean, strict=True):
            if spread <= 1e-14 * abs(mean):
                return f"{layer.name!r} is constant ({mean:g}) on the units that {names} share"
        return None
