"""From surrogate statistics to p-values, and from those to verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

ALPHA = 0.05
LINKED, NO_LINK, NOT_TESTED = "linked", "no link detected", "not tested"
FEWEST_SURROGATES = 39  # below this, a pair's p cannot reach ALPHA
_USUAL_SURROGATES, _MOST_BY_DEFAULT = 199, 9_999


@dataclass(frozen=True)
class Verdict:
    p_value: float = np.nan
    q_value: float = np.nan
    # With each layer as the cause: the test's rho, and the central 95% of its surrogates'.
    rho: Sequence[Sequence[float]] = ((np.nan,) * 3,) * 2
    surrogates: int = 0
    reason: str = ""

    @property
    def word(self) -> str:
        if self.reason:
            return NOT_TESTED
        return LINKED if self.q_value <= ALPHA else NO_LINK


def surrogates_needed(pairs: int) -> int:
    """Enough for one linked pair among so many to reach a q-value of ALPHA."""
    return min(max(_USUAL_SURROGATES, (FEWEST_SURROGATES + 1) * pairs - 1), _MOST_BY_DEFAULT)


def surrogate_p(statistics: np.ndarray) -> float:
    """The p of row 0 among the rows of (map, scale), each judged on its most extreme scale."""
    spread = statistics.std(axis=0)
    scores = ((statistics - statistics.mean(axis=0)) / np.where(spread, spread, 1)).max(axis=1)
    return float(np.mean(scores >= scores[0]))


def benjamini_hochberg(p: np.ndarray) -> np.ndarray:
    order = np.argsort(p)[::-1]
    q = np.empty(len(p))
    q[order] = np.minimum.accumulate(p[order] * len(p) / np.arange(len(p), 0, -1))
    return q.round(12)  # so that a q of exactly ALPHA is not missed by its last bit
