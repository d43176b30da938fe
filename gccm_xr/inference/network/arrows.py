"""Which way each direct link runs. All evidence is weighed together, as log odds."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy.special import expit

from gccm_xr.inference.direction import Direction
from gccm_xr.inference.network.skeleton import Finding, neighbours
from gccm_xr.inference.network.tests import Pair, Question, Tests
from gccm_xr.inference.verdict import ALPHA
from gccm_xr.run import Steps, together

SURE = 0.85  # the support that draws an arrow
KNOWN, CLUES, COLLIDER, IMPLIED = "knowledge", "clues", "collider", "other arrows"
_FIRMEST = 4  # log odds: any one pattern may rest on a wrong or missing link
_CERTAIN, _ROUNDS = 50, 60

Arrow = tuple[int, int]  # (cause, effect)


class Orientation(NamedTuple):
    support: float  # for the pair's first map as the cause
    arrow: Arrow | None = None
    basis: str = ""
    doubt: str = ""


class Pattern(NamedTuple):
    """Networks that have all of these arrows are so much more likely, or less."""

    arrows: Sequence[Arrow]
    log_odds: float


def pair_of(arrow: Arrow) -> Pair:
    return min(arrow), max(arrow)


def arrows(
    tests: Tests, findings: Mapping[Pair, Finding], forbidden: Collection[Arrow]
) -> Steps[dict[Pair, Orientation]]:
    direct = [pair for pair, finding in findings.items() if finding.direct]
    barred = [pair for pair in direct if pair in forbidden and pair[::-1] in forbidden]
    edges = [pair for pair in direct if pair not in barred]
    known = {p: _CERTAIN * ((p[::-1] in forbidden) - (p in forbidden)) for p in edges}
    meetings = dict(_meetings(findings, edges))
    clues, _ = yield from together(
        tests.directions(pair for pair in edges if not known[pair]), tests.ask(meetings.values())
    )

    patterns = list(_cycles(edges))
    for (a, middle, b), question in meetings.items():
        p = np.nan_to_num(tests.answers[question].p_value, nan=1)
        firmness = np.clip(np.log(ALPHA / p), 0, _FIRMEST)
        patterns.append(
            Pattern([(a, middle), (b, middle)], firmness if middle in question.given else -firmness)
        )
    own = {
        pair: {KNOWN: known[pair]} if known[pair] else {CLUES: _log_odds(clues[pair])}
        for pair in edges
    }
    doubt = "both arrows are ruled out, so a hidden driver may link them"
    return dict.fromkeys(barred, Orientation(np.nan, doubt=doubt)) | orient(own, patterns)


def _log_odds(clues: Direction) -> float:
    """Of a link that is direct, "neither, or both" says only that the clues are unclear."""
    unclear = (1 - clues.support.sum()) / 2 + expit(-_FIRMEST)
    forward, reverse = clues.support + unclear
    return 0 if clues.doubt.item() else np.log(forward / reverse)


def _meetings(
    findings: Mapping[Pair, Finding], edges: Sequence[Pair]
) -> Iterator[tuple[tuple[int, int, int], Question]]:
    """Two maps that meet in a third, and the test that tells whether both drive it.

    If they do, adding it to their controls links them. If not, taking it out does.
    """
    for middle in sorted({*itertools.chain(*edges)}):
        for a, b in itertools.combinations(neighbours(edges, middle), 2):
            if findings[a, b].p_value > ALPHA:
                given = {*findings[a, b].given} ^ {middle}
                yield (a, middle, b), Question((a, b), tuple(sorted(given)))


def _cycles(edges: Sequence[Pair]) -> Iterator[Pattern]:
    for a, b in edges:
        for c in sorted({*neighbours(edges, a)} & {*neighbours(edges, b)}):
            if c > b:
                yield Pattern([(a, b), (b, c), (c, a)], -_FIRMEST)
                yield Pattern([(b, a), (c, b), (a, c)], -_FIRMEST)


def orient(
    own: Mapping[Pair, Mapping[str, float]], patterns: Sequence[Pattern]
) -> dict[Pair, Orientation]:
    """From each edge's `own` log odds by basis. The surest arrows are drawn first."""
    parts, found = _propagated(own, patterns), {}
    odds = {pair: sum(parts[pair].values()) for pair in parts}
    drawn = nx.empty_graph(itertools.chain(*own), nx.DiGraph)
    for pair in sorted(odds, key=lambda pair: -abs(odds[pair])):
        found[pair] = Orientation(expit(odds[pair]).round(12))
        if expit(abs(odds[pair])) < SURE:
            continue
        cause, effect = pair if odds[pair] > 0 else pair[::-1]
        if nx.has_path(drawn, effect, cause):
            found[pair] = found[pair]._replace(doubt="its arrow would close a cycle")
            continue
        drawn.add_edge(cause, effect)
        basis = max(parts[pair], key=lambda basis: parts[pair][basis] * odds[pair])
        found[pair] = found[pair]._replace(arrow=(cause, effect), basis=basis)
    return found


def _propagated(
    own: Mapping[Pair, Mapping[str, float]], patterns: Sequence[Pattern]
) -> dict[Pair, dict[str, float]]:
    """Belief propagation: a pattern tells each of its arrows what the others' odds imply."""
    told = [np.zeros(len(pattern.arrows)) for pattern in patterns]
    for _ in range(_ROUNDS):
        parts = {pair: {COLLIDER: 0.0, IMPLIED: 0.0, **own[pair]} for pair in own}
        for pattern, messages in zip(patterns, told, strict=True):
            for (a, b), message in zip(pattern.arrows, messages, strict=True):
                basis = COLLIDER if pattern.log_odds > 0 else IMPLIED
                parts[pair_of((a, b))][basis] += message * np.sign(b - a)
        for pattern, messages in zip(patterns, told, strict=True):
            odds = [
                sum(parts[pair_of((a, b))].values()) * np.sign(b - a) for a, b in pattern.arrows
            ]
            chances = expit(odds - messages).clip(1e-30)
            others = chances.prod() / chances
            # Half a step at a time, so that loops settle.
            messages += (np.log1p(np.expm1(pattern.log_odds) * others) - messages) / 2
    return parts
