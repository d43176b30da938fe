"""Which links are direct: each pair is given ever more controls, until some explain it away."""

import itertools
from collections.abc import Collection, Mapping
from typing import NamedTuple

import networkx as nx
import numpy as np

from gccm_xr.inference.network.candidates import Given, dependence, detail_products, most_promising
from gccm_xr.inference.network.tests import Pair, Question, Tests
from gccm_xr.inference.verdict import ALPHA, step_up
from gccm_xr.run import SAMPLES, Steps, together, values_of
from gccm_xr.tasks import task

MOST_CONTROLS = 5
_UNRESOLVED = "the maps are linked, but the data cannot tell by which direct links"
_WORTH_A_TEST = 0.9  # the most that a set may leave of what the last one did


class Finding(NamedTuple):
    """On one pair. Its p is the largest of its tests."""

    p_value: float
    given: Given = ()  # in that test
    untried: Given | None = None  # the first controls that could not be tested
    problem: str = ""  # why not, or another doubt
    q_value: float = np.nan

    @property
    def direct(self) -> bool:
        return bool(self.q_value <= ALPHA)


def neighbours(pairs: Collection[Pair], variable: int) -> list[int]:
    return sorted(a + b - variable for a, b in pairs if variable in (a, b))


def skeleton(tests: Tests, count: int) -> Steps[dict[Pair, Finding]]:
    pairs = list(itertools.combinations(range(count), 2))
    quick = values_of({"products": task(detail_products, tests.sampled, tests.whole)}, SAMPLES)
    found, _ = yield from together(quick, tests.ask(map(Question, pairs)))
    products = found["products"]
    tried: dict[Pair, list[Given]] = {pair: [()] for pair in pairs}

    for size in range(1, MOST_CONTROLS + 1):
        # The pairs of a round all see the same neighbours, so their order does not matter.
        linked = [pair for pair in pairs if _finding(tests, pair, tried[pair]).p_value <= ALPHA]
        for pair in linked:
            among = {*neighbours(linked, pair[0]), *neighbours(linked, pair[1])} - {*pair}
            if len(among) >= size:
                given = most_promising(products, pair, among, size)
                before = dependence(products, pair, tried[pair][-1])
                if dependence(products, pair, given) < _WORTH_A_TEST * before:
                    tried[pair].append(given)
        yield from tests.ask(Question(pair, tried[pair][-1]) for pair in linked)
    return _with_doubts(_corrected({pair: _finding(tests, pair, tried[pair]) for pair in pairs}))


def _with_doubts(findings: dict[Pair, Finding]) -> dict[Pair, Finding]:
    """Maps that are much alike can explain away each other's links, until none is left."""
    direct = nx.empty_graph(itertools.chain(*findings))
    direct.add_edges_from(pair for pair, finding in findings.items() if finding.direct)
    return {
        pair: finding._replace(problem=finding.problem or _UNRESOLVED)
        if finding.given and not nx.has_path(direct, *pair)
        else finding
        for pair, finding in findings.items()
    }


def _finding(tests: Tests, pair: Pair, tried: list[Given]) -> Finding:
    answers = {given: tests.answers[Question(pair, given)] for given in tried}
    done = {given: each.p_value for given, each in answers.items() if not each.reason.item()}
    weakest = max(done, key=done.__getitem__, default=())
    finding = Finding(done.get(weakest, np.nan), weakest)
    untried = next((given for given in tried if given not in done), None)
    if untried is None or finding.p_value > ALPHA:
        return finding
    finding = finding._replace(untried=untried, problem=answers[untried].reason.item())
    # A link that has survived no control, where one might explain it, is not called direct.
    return finding if len(done) > 1 else finding._replace(p_value=np.nan)


def _corrected(findings: Mapping[Pair, Finding]) -> dict[Pair, Finding]:
    tested = [pair for pair in findings if np.isfinite(findings[pair].p_value)]
    p = np.array([findings[pair].p_value for pair in tested])
    q = dict(zip(tested, step_up(p, np.ones(len(p))), strict=True))
    return {pair: each._replace(q_value=q.get(pair, np.nan)) for pair, each in findings.items()}
