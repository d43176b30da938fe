"""The link tests of one network as Dask tasks, of which none is run twice."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from gccm_xr.data.space import Space, Tile
from gccm_xr.inference.cross_mapping import EXCLUSION
from gccm_xr.inference.direction import Direction, direction
from gccm_xr.inference.evidence import Sample, Side
from gccm_xr.inference.network.candidates import Given
from gccm_xr.inference.network.sampled import Sampled
from gccm_xr.inference.pair import FEWEST_UNITS, pair_evidence
from gccm_xr.inference.verdict import Evidence
from gccm_xr.options import USUAL_SURROGATES
from gccm_xr.run import TESTS, Steps, values_of
from gccm_xr.tasks import constant, task

Pair = tuple[int, int]  # ascending


class Question(NamedTuple):
    pair: Pair
    given: Given = ()


class Tests:
    """`gaps` is equal for maps that have the same valid units."""

    def __init__(self, space: Space, sampled: Delayed, gaps: Sequence[bytes], seed: int) -> None:
        self.sampled, self.whole = sampled, constant(space.whole())
        self._exclusion, self._gaps, self._seed = constant(space.exclusion(EXCLUSION)), gaps, seed
        self._samples: dict[frozenset[bytes], Delayed] = {}
        self._side = cache(self._side_of)
        self.answers: dict[Question, Evidence] = {}

    def _sample(self, *variables: int) -> Delayed:
        gaps = frozenset(self._gaps[variable] for variable in variables)
        if gaps not in self._samples:
            self._samples[gaps] = task(
                _sample, self.sampled, self.whole, self._exclusion, variables=variables
            )
        return self._samples[gaps]

    def _side_of(self, variable: int, other_gaps: bytes) -> Delayed:
        sample = self._sample(variable, self._gaps.index(other_gaps))
        return task(_side, self.sampled, sample, variable=variable)

    def ask(self, questions: Iterable[Question]) -> Steps[None]:
        tasks = {}
        for question in sorted(set(questions) - self.answers.keys()):
            (a, b), given = question
            sides = [] if given else [self._side(a, self._gaps[b]), self._side(b, self._gaps[a])]
            inputs = self.sampled, self._sample(a, b, *given), sides
            tasks[question] = task(_evidence, *inputs, question=question, seed=self._seed)
        found = yield from values_of(tasks, TESTS)
        self.answers |= {question: Evidence(*arrays) for question, arrays in found.items()}

    def directions(self, pairs: Iterable[Pair]) -> Steps[dict[Pair, Direction]]:
        tasks = {p: task(_direction, self.sampled, self._sample(*p), pair=p) for p in pairs}
        found = yield from values_of(tasks, TESTS)
        return {pair: Direction(*arrays) for pair, arrays in found.items()}


class _Shared(NamedTuple):
    units: np.ndarray  # among those that were sampled
    sample: Any  # None if they are too few


def _sample(sampled: Sampled, whole: Tile, exclusion: Any, *, variables: Sequence[int]) -> _Shared:
    units = sampled.shared(variables)
    enough = len(units) >= FEWEST_UNITS
    return _Shared(units, Sample(sampled.ids[units], whole, exclusion) if enough else None)


def _side(sampled: Sampled, shared: _Shared, *, variable: int) -> Side | None:
    return shared.sample and Side.alone(shared.sample, sampled.maps[variable].values[shared.units])


def _evidence(
    sampled: Sampled, shared: _Shared, sides: list[Side], *, question: Question, seed: int
) -> Evidence:
    if not shared.sample:
        count = len(shared.units)
        return Evidence.lacking(
            f"map too small: {count} shared units, and the test needs {FEWEST_UNITS}"
        )
    pair = [sampled.maps[variable].values[shared.units] for variable in question.pair]
    controls = [sampled.maps[variable].take(shared.units) for variable in question.given]
    settings: dict[str, Any] = {"surrogates": USUAL_SURROGATES, "seed": seed, "directed": False}
    return pair_evidence(shared.sample, pair, controls, sides, **settings)[0]


def _direction(sampled: Sampled, shared: _Shared, *, pair: Pair) -> Direction:
    a, b = (sampled.maps[variable].values[shared.units] for variable in pair)
    return direction(shared.sample.bands, a, b)
