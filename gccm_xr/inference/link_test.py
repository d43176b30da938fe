"""The link test as Dask tasks. Its settings are those it was calibrated with, and never vary."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from dask.delayed import Delayed

from gccm_xr.data.maps import Case, Maps
from gccm_xr.data.reader import Columns, Layer, Units, UnitSet
from gccm_xr.inference import controls
from gccm_xr.inference.cross_mapping import EXCLUSION
from gccm_xr.inference.direction import Direction
from gccm_xr.inference.evidence import Sample, Side
from gccm_xr.inference.pair import FEWEST_UNITS, pair_evidence
from gccm_xr.inference.verdict import Evidence, Verdict, step_up
from gccm_xr.options import USUAL_SURROGATES
from gccm_xr.run import SAMPLES, Piece, Steps, values_of
from gccm_xr.search.libraries import TEST_STREAM
from gccm_xr.tasks import constant, task

SAMPLE = 20_000

Pair = tuple[Hashable, Hashable, Sequence[Hashable]]  # two variables, and their controls


def link_test(
    maps: Maps,
    pairs: Sequence[Pair],
    surrogates: int = USUAL_SURROGATES,
    seed: int = 0,
    directed: bool = True,
) -> Steps[dict[Case, Verdict]]:
    """The verdict on each case of the surveyed groups (a, b, *controls), on its library units."""
    cases = [case for a, b, given in pairs for case in maps.cases[a, b, *given]]
    reasons = {case: _reason(maps, case, surrogates) for case in cases}
    testable = [case for case in reasons if not reasons[case]]
    tasks = _Tasks(maps, testable, surrogates, seed, directed)

    quantiles = yield from values_of(tasks.quantiles_of_controls(), SAMPLES)
    found = yield {case: Piece(partial(tasks.evidence, case, quantiles)) for case in testable}

    evidence = {case: Evidence.lacking(reason) for case, reason in reasons.items()}
    split = len(Evidence._fields)
    evidence |= {case: Evidence(*arrays[:split]) for case, arrays in found.items()}
    tested = [case for case in evidence if not evidence[case].reason.item()]
    p_values = np.array([evidence[case].p_value for case in tested])
    verdicts = {case: Verdict(each) for case, each in evidence.items()}
    for case, q in zip(tested, step_up(p_values, np.ones(len(tested))), strict=True):
        verdicts[case] = Verdict(evidence[case], q, surrogates, Direction(*found[case][split:]))
    return verdicts


def _reason(maps: Maps, case: Case, surrogates: int) -> str:
    """Why a case cannot be tested, as far as the survey tells; empty if it may be."""
    if case.problem:
        return case.problem
    if surrogates == 0:
        return "surrogates=0"
    if not maps.space.located:
        return "the table has no coordinates, which the test needs"
    if case.lib.n < FEWEST_UNITS:
        where = " in lib" if case.lib.n < case.valid.n else ""
        return f"map too small: {case.lib.n} valid units{where}, and the test needs {FEWEST_UNITS}"
    return ""


class _Tasks:
    """Makes the tasks of some cases. What depends on one layer and its units is made once."""

    def __init__(
        self, maps: Maps, cases: Sequence[Case], surrogates: int, seed: int, directed: bool
    ) -> None:
        self._controls = {case: list(case.layers.values())[2:] for case in cases}
        reach = controls.RINGS.reach if any(self._controls.values()) else 0
        self._reader, self._categorical = maps.reader.with_halo(reach), maps.categorical
        self._whole = constant(maps.space.whole())
        self._exclusion = constant(maps.space.exclusion(EXCLUSION))
        self._seed = seed
        self._settings = {"surrogates": surrogates, "seed": seed, "directed": directed}
        self._made: dict[Hashable, Delayed] = {}

    def _once(self, key: Hashable, make: Callable[[], Delayed]) -> Delayed:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def _read(self, units: UnitSet, columns: Columns) -> Delayed:
        return self._reader.sample(units, columns, SAMPLE, self._seed, TEST_STREAM)

    def _raw(self, units: UnitSet, layer: Layer) -> Delayed:
        return self._once((layer, units.digest), lambda: self._read(units, Columns.raw(layer)))

    def quantiles_of_controls(self) -> dict[Any, Delayed]:
        return {
            (layer, case.lib.digest): task(
                controls.quantiles, self._read(case.lib, Columns.raw(layer))
            )
            for case, layers in self._controls.items()
            for layer in layers
            if layer.name not in self._categorical
        }

    def _control(self, units: UnitSet, layer: Layer, quantiles: np.ndarray | None) -> Delayed:
        curves = [] if quantiles is None else controls.curves(quantiles)
        rings = [self._read(units, Columns(layer, controls.RINGS, (), {layer: c})) for c in curves]
        return task(controls.control, self._raw(units, layer), rings)

    def evidence(self, case: Case, quantiles: Mapping[Any, np.ndarray]) -> tuple[Delayed, tuple]:
        units, layers = case.lib, list(case.layers.values())[:2]
        pair = [self._raw(units, layer) for layer in layers]
        places = _sample, pair[0], self._whole, self._exclusion
        sample = self._once(units.digest, partial(task, *places))
        given, sides = [], []
        for layer in self._controls[case]:
            make = partial(self._control, units, layer, quantiles.get((layer, units.digest)))
            given.append(self._once(("control", layer, units.digest), make))
        for layer, read in zip(layers, pair, strict=True):
            if not given:
                make = partial(task, _side, sample, read)
                sides.append(self._once(("side", layer, units.digest), make))
        return task(_evidence, sample, pair, given, sides, **self._settings), ()


def _sample(units: Units, *place: Any) -> Sample:
    return Sample(units.ids, *place)


def _side(sample: Sample, units: Units) -> Side:
    return Side.alone(sample, units.states[:, 0])


def _evidence(sample: Sample, pair: list[Units], *more: Any, **settings: Any) -> tuple:
    values = [units.states[:, 0] for units in pair]
    evidence, direction = pair_evidence(sample, values, *more, **settings)
    return *evidence, *direction
