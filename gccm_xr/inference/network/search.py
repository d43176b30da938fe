"""One slice's network: its direct links, their arrows, and then their signs and slopes."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gccm_xr.data.reader import Reader, UnitSet
from gccm_xr.data.space import Tile
from gccm_xr.inference.network.arrows import Arrow, Orientation, arrows, pair_of
from gccm_xr.inference.network.candidates import Given
from gccm_xr.inference.network.sampled import SAMPLE, Sampled, own_sample, sampled
from gccm_xr.inference.network.skeleton import Finding, neighbours, skeleton
from gccm_xr.inference.network.tests import Pair, Question, Tests
from gccm_xr.inference.slopes.design import FEWEST_UNITS, Design
from gccm_xr.inference.slopes.fitting import Study, responses
from gccm_xr.inference.slopes.jackknife import Blocks
from gccm_xr.run import SAMPLES, Steps, kept, together, values_of
from gccm_xr.tasks import task


class Effect(NamedTuple):
    given: Given  # the effect's other possible causes
    sign: str
    slope: np.ndarray  # with its limits


class Network(NamedTuple):
    findings: Mapping[Pair, Finding]
    orientations: Mapping[Pair, Orientation]  # of the direct links
    effects: Mapping[Arrow, Effect]  # of those that may run this way


def network(
    reader: Reader, maps: Sequence[UnitSet], forbidden: Collection[Arrow], seed: int
) -> Steps[Network]:
    """Each of `maps` is one layer with its valid units."""
    layers = [units.layers[0] for units in maps]
    owns = yield from values_of(
        {i: own_sample(reader, units, seed) for i, units in enumerate(maps)}, SAMPLES
    )
    # Kept where the tasks run, so that the many rounds of tests read the data only once.
    read = sampled(reader, layers, [owns[i] for i in range(len(maps))])
    tests = Tests(reader.space, (yield from kept(read)), [units.digest for units in maps], seed)
    findings = yield from skeleton(tests, len(maps))
    orientations = yield from arrows(tests, findings, forbidden)

    controls = _controls(findings, orientations, forbidden)
    questions = {arrow: Question(pair_of(arrow), given) for arrow, given in controls.items()}
    _, slopes = yield from together(
        tests.ask(questions.values()), _slopes(reader, maps, tests, controls, seed)
    )
    effects = {}
    for arrow, question in questions.items():
        # Where the map is too small for all controls, the sign is that of the link's own test.
        decisive = question._replace(given=findings[question.pair].given)
        sign = tests.answers[question].sign.item() or tests.answers[decisive].sign.item()
        effects[arrow] = Effect(question.given, sign, slopes.get(arrow, np.full(3, np.nan)))
    return Network(findings, orientations, effects)


def _controls(
    findings: Mapping[Pair, Finding],
    orientations: Mapping[Pair, Orientation],
    forbidden: Collection[Arrow],
) -> dict[Arrow, Given]:
    """For each arrow that is drawn or left open, the effect's other possible causes."""

    def may_drive_too(other: int, cause: int, effect: int) -> bool:
        if arrow := orientations[pair_of((other, effect))].arrow:
            return arrow == (other, effect)
        # An effect that separates its cause from another map must be passing its influence on.
        with_cause = findings[pair_of((other, cause))]
        is_downstream = not with_cause.direct and effect in with_cause.given
        return not is_downstream and (other, effect) not in forbidden

    controls = {}
    for cause, effect in (arrow for pair in orientations for arrow in (pair, pair[::-1])):
        if orientations[pair_of((cause, effect))].arrow != (effect, cause):
            others = (other for other in neighbours(orientations, effect) if other != cause)
            controls[cause, effect] = tuple(o for o in others if may_drive_too(o, cause, effect))
    return controls


def _slopes(
    reader: Reader,
    maps: Sequence[UnitSet],
    tests: Tests,
    controls: Mapping[Arrow, Given],
    seed: int,
) -> Steps[dict[Arrow, np.ndarray]]:
    groups, tasks, studies = {a: (*a, *given) for a, given in controls.items()}, {}, {}
    for arrow, group in groups.items():
        fewest = min(maps[variable].n for variable in group)
        tasks[arrow] = task(
            _design, tests.sampled, tests.whole, group=group, most=fewest, seed=seed
        )
    for arrow, design in (yield from values_of(tasks, SAMPLES)).items():
        if design and not design.problem:
            layers = [maps[variable].layers[0] for variable in groups[arrow]]
            studies[arrow] = Study(layers, maps[0].zone, design, Blocks(design.places))
    fitted = yield from responses(reader, studies)
    return {arrow: each.slope.interval() for arrow, each in fitted.items()}


def _design(sampled: Sampled, whole: Tile, *, group: Given, most: int, seed: int) -> Design | None:
    if len(units := sampled.shared(group)) < FEWEST_UNITS:
        return None
    values = np.array([sampled.maps[variable].values[units] for variable in group])
    xy = np.array(whole.covariates(sampled.ids[units])[:2])
    n = most if most > SAMPLE else len(units)  # of a large map, a bound is enough
    return Design(values, xy, [False] * (len(group) - 2), n, seed)
