"""From lines of evidence to p-values, and from those to verdicts."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gccm_xr.inference.direction import Direction

ALPHA = 0.05
LINKED, NO_LINK, NOT_TESTED = "linked", "no link detected", "not tested"
LINES = (
    *("monotone, fine", "saturating, fine", "humped, fine", "wavy, fine"),
    *("monotone, broad", "saturating, broad", "humped, broad", "wavy, broad"),
    "cross mapping",
)


class Evidence(NamedTuple):
    """On one pair. It holds only arrays, so that a store can save it."""

    line_p: np.ndarray = np.full(len(LINES), np.nan)  # adjusted for the other lines
    # With each layer as the cause: the rho of its details, and the central 95% of its surrogates'.
    rho: np.ndarray = np.full((2, 3), np.nan)
    shared_jumps: np.ndarray = np.array(False)
    sign: np.ndarray = np.array("")
    reason: np.ndarray = np.array("")  # why there is none

    @classmethod
    def lacking(cls, reason: str) -> Evidence:
        return cls(reason=np.array(reason))

    @property
    def p_value(self) -> float:
        return float(np.fmin.reduce(self.line_p))


@dataclass(frozen=True)
class Verdict:
    evidence: Evidence
    q_value: float = np.nan
    surrogates: int = 0
    direction: Direction = field(default_factory=Direction)

    @property
    def word(self) -> str:
        if self.evidence.reason.item():
            return NOT_TESTED
        return LINKED if self.q_value <= ALPHA else NO_LINK

    @property
    def cause(self) -> int | None:
        """Which layer drives the other. Only a linked pair has a direction."""
        return self.direction.cause if self.word == LINKED else None

    @property
    def reason(self) -> str:
        return (self.direction.doubt if self.word == LINKED else self.evidence.reason).item()

    @property
    def line_q(self) -> np.ndarray:
        """Each line's p on the scale of the pair's q, which is then the least of them."""
        return np.minimum(1, self.evidence.line_p / self.evidence.p_value * self.q_value)


def step_up(p: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjusted p, where each test has a share of the error rate.

    The least of them is Simes's p that no test has found anything.
    """
    order = np.argsort(p, kind="stable")
    ratios = p[order].clip(1e-300) * shares.sum() / shares[order].cumsum()
    adjusted = np.empty(len(p))
    adjusted[order] = np.minimum.accumulate(ratios[::-1])[::-1]
    return adjusted.clip(max=1)
