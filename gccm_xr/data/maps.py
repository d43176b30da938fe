"""A call's maps: checked without reading them, as `Inputs`, and then surveyed, as `Maps`."""

import contextlib
import hashlib
import itertools
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Self

import numpy as np
import xarray as xr

from gccm_xr.data import fill_codes, screening, variables, zones
from gccm_xr.data.embedding import Embedding
from gccm_xr.data.locate import locate
from gccm_xr.data.reader import Layer, Reader, UnitSet, Zone
from gccm_xr.data.space import Space
from gccm_xr.data.survey import Overlap, Profile
from gccm_xr.data.trend import Trend
from gccm_xr.data.zones import CODES, ZONE, Zones
from gccm_xr.run import SURVEY, Steps, memory_share, together, values_of
from gccm_xr.tasks import persisted

_DEEPEST_E = 10
MAX_LAGS = 1_000
MAX_CASES = 20_000
MAX_CELLS = 10**11

Group = tuple[Hashable, ...]  # variables that are analysed on the units that they share


@dataclass(frozen=True, eq=False)
class Inputs:
    ds: xr.Dataset
    space: Space
    names: Sequence[Hashable]  # of the variables, as they were given
    arrays: Mapping[Hashable, Any]  # by name, or by ("mask", keyword)
    slice_sizes: Mapping[Hashable, int]  # of the dimensions beyond the map's
    reader: Reader
    controls: Sequence[Hashable]  # the names that are only ever controls
    categorical: Sequence[Hashable]  # those of them that hold classes
    zones: Zones | None  # the survey makes them the last dimension of the slices

    @classmethod
    def of(
        cls,
        ds: xr.Dataset,
        names: Sequence[Hashable],
        masks: Mapping[str, Any],
        graph: Any,
        controls: Sequence[Hashable] = (),
        by: Any = None,
    ) -> Inputs:
        # A control may be a coordinate, so it has no say in what the map is.
        analysed = [name for name in names if name not in controls]
        space, ds = locate(ds, [variables.find(ds, name) for name in analysed], graph)
        arrays: dict[Hashable, Any] = {
            name: (variables.control if name in controls else variables.numeric)(ds, name, space)
            for name in names
        }
        categorical = [name for name in controls if variables.holds_classes(ds, name, arrays[name])]
        for keyword, mask in masks.items():
            arrays["mask", keyword] = variables.selection(
                ds, mask, keyword, space, arrays[names[0]]
            )
        zoned = None
        if by is not None:
            arrays[CODES], zoned = zones.zoning(ds, by, space, arrays[names[0]])
        lazy = {name: array for name, array in arrays.items() if isinstance(array, xr.DataArray)}
        dims = [dim for array in lazy.values() for dim in array.dims if dim not in space.dims]
        slice_sizes = {dim: ds.sizes[dim] for dim in dims}
        _check_size(space, slice_sizes, groups=1)
        arranged = {name: space.arrange(array) for name, array in lazy.items()}
        reader = Reader(space, arrays | arranged)
        return Inputs(ds, space, names, arrays, slice_sizes, reader, controls, categorical, zoned)

    def with_halo(self, halo: int) -> Self:
        """Work that starts from one such copy shares the blocks that it reads."""
        return replace(self, reader=self.reader.with_halo(halo))

    @property
    def slices(self) -> list[tuple[int, ...]]:
        return list(itertools.product(*map(range, self.slice_sizes.values())))

    @property
    def slices_apart(self) -> bool:
        """Whether one slice can be read without reading others."""
        lazy = [array for array in self.arrays.values() if isinstance(array, xr.DataArray)]
        if self.zones:
            return False
        return all(max(a.chunksizes.get(dim, [1])) == 1 for a in lazy for dim in self.slice_sizes)

    @property
    def slice_coords(self) -> dict[Hashable, xr.Variable]:
        coords = self.ds.coords.variables.items()
        own = {n: c for n, c in coords if c.dims and set(c.dims) <= set(self.slice_sizes)}
        if self.zones and ZONE in self.slice_sizes:
            own[ZONE] = xr.Variable(ZONE, self.zones.labels)
        # Zarr 3 specifies no text of fixed width, and warns of it.
        return {n: c.astype(object) if c.dtype.kind == "U" else c for n, c in own.items()}

    def by_slice(self, values: Any, *dims: Hashable) -> xr.Variable:
        """A variable from values whose first axis counts through the slices."""
        shape = *self.slice_sizes.values(), *np.shape(values)[1:]
        return xr.Variable((*self.slice_sizes, *dims), np.reshape(values, shape))

    def layer(self, name: Hashable, at: tuple[int, ...]) -> Layer:
        position = dict(zip(self.slice_sizes, at, strict=True))
        dims = getattr(self.arrays[name], "dims", ())
        return Layer(name, tuple(position[dim] for dim in dims if dim in position))

    def zone(self, at: tuple[int, ...]) -> Zone | None:
        if self.zones is None or self.zones.codes is None:
            return None
        return Zone(self.layer(CODES, at), self.zones.codes[at[-1]].item())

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


@dataclass(frozen=True, eq=False)
class Case:
    """A group at one slice."""

    layers: Mapping[Hashable, Layer]
    valid: UnitSet
    lib: UnitSet
    pred: UnitSet
    overlap: Overlap
    problem: str | None  # why it cannot be analysed


@dataclass(frozen=True, eq=False)
class Maps(Inputs):
    cases: Mapping[Group, list[Case]]  # by slice
    profiles: Mapping[Layer, Profile]
    detrend: bool | str
    fingerprint: str

    def usable(self, groups: Iterable[Group]) -> list[Case]:
        """The cases that can be analysed, once each. If there is none, that is an error."""
        cases = list(dict.fromkeys(case for group in groups for case in self.cases[group]))
        if all(case.problem for case in cases):
            raise ValueError(cases[0].problem)
        return [case for case in cases if not case.problem]

    def needing(self, fewest: int) -> Self:
        """With a problem for each case whose library has no more than `fewest` units."""

        @cache
        def checked(case: Case) -> Case:
            problem = case.problem or screening.shared_problem(
                list(case.layers), case.overlap, fewest
            )
            return replace(case, problem=problem)

        return replace(
            self, cases={group: list(map(checked, some)) for group, some in self.cases.items()}
        )

    def trend(self, layer: Layer) -> Trend:
        profile, dtype = self.profiles[layer], self.arrays[layer.name].dtype
        coordinate = layer.name in self.controls and screening.is_plane(profile, dtype)
        return screening.trend(profile, False if coordinate else self.detrend)

    def spread(self, layer: Layer) -> float:
        """The standard deviation of the values that are analysed."""
        sums, trend = self.profiles[layer].sums, self.trend(layer)
        squares = sums.unexplained() if trend.sloped else sums.products[0, 0]
        return trend.scale * math.sqrt(squares / sums.n)


def survey(inputs: Inputs, fewest: Mapping[Group, int], detrend: bool | str) -> Steps[Maps]:
    """Read every value once. A group's library needs more than `fewest` units."""
    if inputs.zones and inputs.zones.codes is None:
        found = yield from zones.found(inputs.zones, inputs.reader)
        sizes = {**inputs.slice_sizes, ZONE: len(found.labels)}
        inputs = replace(inputs, zones=found, slice_sizes=sizes)
    _check_size(inputs.space, inputs.slice_sizes, len(fewest))
    reader = inputs.reader
    if sum(source.size for source in reader.sources.values()) <= memory_share(0.09) / 8:
        reader = Reader(inputs.space, persisted(reader.sources))
    keys = {group: [_case_key(inputs, group, at) for at in inputs.slices] for group in fewest}
    groups = {key: group for group in keys for key in keys[group]}  # once, if none has slices
    layers = dict.fromkeys(layer for some, _ in groups for layer in some)
    originals = {name: inputs.ds[variables.find(inputs.ds, name)] for name in inputs.names}
    profiles, overlaps, unresampled = yield from together(
        values_of({layer: reader.profile(layer) for layer in layers}, SURVEY),
        values_of({key: reader.overlap(*key) for key in groups}, SURVEY),
        values_of(fill_codes.extremes_before_resampling(originals), SURVEY),
    )

    codings = {name: fill_codes.Coding.of(name, inputs.arrays[name]) for name in inputs.names}
    if masked := _within_ranges(inputs, codings, profiles):  # which changes all that was found
        return (yield from survey(masked, fewest, detrend))
    fill_codes.refuse_fill_codes(
        (codings[layer.name], unresampled.get(layer.name, profile.extremes))
        for layer, profile in profiles.items()
        if layer.name not in inputs.categorical
    )

    def problem_of(layer: Layer) -> str | None:
        may_be_plane = layer.name in inputs.controls
        return screening.problem(codings[layer.name], profiles[layer], not may_be_plane and detrend)

    cases = {}
    for (some, masks), group in groups.items():
        overlap = overlaps[some, masks]
        problem = next(filter(None, map(problem_of, some)), None)
        if inputs.zones and (n := overlap.subsets[0].n) <= max(fewest[group], 2):
            problem = problem or f"the zone is too small: it has {n} valid units"
        problem = problem or screening.shared_problem(group, overlap, fewest[group])
        valid, lib, pred = map(partial(UnitSet, some), masks, overlap.subsets, strict=True)
        by_name = dict(zip(group, some, strict=True))
        cases[some, masks] = Case(by_name, valid, lib, pred, overlap, problem)

    digests = [inputs.space.digest(), repr(inputs.slice_sizes).encode()]
    digests += [profile.digest for profile in profiles.values()]
    digests += [subset.digest for overlap in overlaps.values() for subset in overlap.subsets]
    digests += [repr((n, c.values.tolist())).encode() for n, c in inputs.slice_coords.items()]
    fingerprint = hashlib.sha256(b"".join(digests)).hexdigest()
    by_group = {group: [cases[key] for key in keys[group]] for group in keys}
    checked: dict[str, Any] = vars(inputs) | {"reader": reader}
    return Maps(
        **checked, cases=by_group, profiles=profiles, detrend=detrend, fingerprint=fingerprint
    )


def _case_key(inputs: Inputs, group: Group, at: tuple[int, ...]) -> tuple[tuple, tuple]:
    """The layers of a case, and the masks of its valid, library and predicted units."""
    lib, pred = (
        inputs.layer(mask, at) if mask in inputs.arrays else None
        for mask in (("mask", "lib"), ("mask", "pred"))
    )
    masks: tuple = None, lib, pred or lib
    if zone := inputs.zone(at):
        masks = tuple(replace(zone, within=mask) for mask in masks)
    return tuple(inputs.layer(name, at) for name in group), masks


def _within_ranges(
    inputs: Inputs, codings: Mapping[Hashable, fill_codes.Coding], profiles: Mapping[Layer, Profile]
) -> Inputs | None:
    """The inputs, masked by the ranges that were in doubt and that the values bear out, if any."""
    limits = set()
    for layer, profile in profiles.items():
        if (coding := codings[layer.name]).history.ranges:
            limits.add((layer.name, *coding.range_to_apply(profile.extremes, profile.sums.n)))
    masked: dict[Hashable, xr.DataArray] = {}
    for name, low, high in limits:
        if np.isfinite([low, high]).any():
            array = masked.get(name, inputs.arrays[name])
            inside = (array >= low - 1e-6 * abs(low)) & (array <= high + 1e-6 * abs(high))
            masked[name] = array.copy(data=array.where(inside).data)
    if not masked:
        return None
    arranged = {name: inputs.space.arrange(array) for name, array in masked.items()}
    reader = Reader(inputs.space, {**inputs.reader.sources, **arranged})
    return replace(inputs, arrays={**inputs.arrays, **masked}, reader=reader)


def _check_size(space: Space, slice_sizes: Mapping[Hashable, int], groups: int) -> None:
    slices = math.prod(slice_sizes.values())
    if not 0 < slices * groups <= MAX_CASES:
        raise ValueError(
            f"{groups:,} pairs or variables in {slices:,} slices along {list(slice_sizes)} "
            f"make {slices * groups:,} analyses, and the limit is 1 to {MAX_CASES:,}; "
            "select or average the slices, or ask for fewer variables"
        )
    if slices * math.prod(space.shape) > MAX_CELLS:
        raise ValueError(
            f"{slices:,} maps of {space.shape} are above the limit of {MAX_CELLS:,} "
            "cells; analyse a region or fewer slices at a time"
        )
