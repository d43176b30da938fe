"""What a score would be for unrelated maps: the same search, with surrogates as its target."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gccm_xr.data.cross_products import CrossProducts
from gccm_xr.data.embedding import Embedding
from gccm_xr.data.reader import Units
from gccm_xr.data.space import Tile
from gccm_xr.data.trend import Trend
from gccm_xr.estimators import multiview
from gccm_xr.inference.blocks import map_blocks
from gccm_xr.inference.pair import FEWEST_UNITS
from gccm_xr.inference.surrogates import surrogates
from gccm_xr.kernels.moments import correlation, moments
from gccm_xr.search.estimator import Estimator
from gccm_xr.search.neighbours import Index
from gccm_xr.search.rule import Rule
from gccm_xr.search.units import Library, Queries

MOST_UNITS, _A_SIDE = 8_192, 4  # a larger map lends so many, in 4 x 4 compact parts
_TARGETS_AT_ONCE, _UNITS_A_BLOCK = 200, 60


class Layered(NamedTuple):
    """How a map's states are made."""

    embedding: Embedding
    trend: Trend


class Trial:
    """The units on which a score and those of its surrogates are found in just the same way.

    `maps` has the values of the target as its states, and those of the other maps as its values.
    """

    def __init__(
        self, whole: Tile, maps: Units, library: np.ndarray, predicted: np.ndarray
    ) -> None:
        if len(maps.ids) > MOST_UNITS:
            maps = maps.take(_compact(whole, maps.ids, library))
        self._whole, self.ids, self.others = whole, maps.ids, maps.values.T
        self.target, self.covariates = maps.states[:, 0], whole.covariates(maps.ids)
        self.library, self.predicted = (
            np.flatnonzero(np.isin(maps.ids, v)) for v in (library, predicted)
        )

    @property
    def testable(self) -> bool:
        varies = np.ptp(self.target) and np.ptp(self.covariates[:2], axis=1).any()
        return bool(varies) and len(self.library) >= FEWEST_UNITS and len(self.predicted) >= 3

    def targets(self, count: int, seed: int) -> Iterator[np.ndarray]:
        """The target's values, and then its surrogates'."""
        yield self.target
        yield from surrogates(self.covariates, self.target, count, seed)

    def states(self, values: np.ndarray, how: Layered) -> np.ndarray:
        embedding, trend = how
        if trend.sloped:
            trend = Trend.fit(CrossProducts.of([values, *self.covariates[:2]]), trend.scale)
        on_map = np.full(self._whole.size, np.nan)
        on_map[self.ids] = values
        block = self._whole.block(on_map, embedding.reach)
        return self._whole.states(block, self.ids, embedding, trend)

    def units(self, states: np.ndarray, values: np.ndarray) -> Units:
        return Units(np.arange(len(self.ids)), self.ids, states, values)


def _compact(whole: Tile, ids: np.ndarray, library: np.ndarray) -> np.ndarray:
    """Positions of the units that lie nearest the middle of each block of the library."""
    xy, of_library = (np.array(whole.covariates(units)[:2]) for units in (ids, library))
    chosen = []
    for block in map_blocks(list(of_library), _A_SIDE):
        gaps = np.abs(xy - np.median(of_library[:, block], axis=1, keepdims=True)).max(axis=0)
        count = MOST_UNITS // _A_SIDE**2
        chosen.append(np.argpartition(gaps, count)[:count])
    return np.unique(np.concatenate(chosen))


def state_scores(
    trial: Trial,
    estimator: Estimator,
    rule: Rule,
    *,
    source: Layered,
    target: Layered,
    count: int,
    seed: int,
) -> tuple[np.ndarray]:
    """(map, kind): the target's score and then each surrogate's; none if there is no test."""
    if not trial.testable:
        return (np.empty((0, 1)),)
    states, rows = trial.states(trial.others[0], source), []
    units = trial.units(states, trial.states(trial.target, target))
    queries = Queries.of(units.take(trial.predicted), rule)
    nearest = Index(Library(units.take(trial.library), rule), rule).neighbours(queries)
    predicted = trial.predicted[queries.order]
    a_side = int(np.clip((len(predicted) / _UNITS_A_BLOCK) ** 0.5, 1, _A_SIDE))
    blocks = map_blocks([each[predicted] for each in trial.covariates], a_side)
    for values in trial.targets(count, seed):
        known = estimator.values(trial.units(states, trial.states(values, target)))
        own = replace(nearest, values=known[trial.library], observed=known[predicted].T)
        estimates = estimator.estimate(own)[0]
        rows.append((estimator.score_of(estimates), estimator.chance_level(estimates, blocks)))
    # No surrogate has quite the make-up of the target, so each is moved to its level of chance.
    return (np.array([score - level + rows[0][1] for score, level in rows]),)


def multiview_scores(
    trial: Trial,
    rule: Rule,
    *,
    sources: list[tuple[Layered, float]],
    target: Layered,
    views: list[multiview.View],
    top: int,
    count: int,
    seed: int,
) -> tuple[np.ndarray]:
    """As `state_scores`. Each source has a weight, and each surrogate chooses its own views."""
    if not trial.testable:
        return (np.empty((0, 1)),)
    states = np.hstack(
        [trial.states(v, how) * by for v, (how, by) in zip(trial.others, sources, strict=True)]
    )
    scores = []
    for some in itertools.batched(trial.targets(count, seed), _TARGETS_AT_ONCE, strict=False):
        units = trial.units(states, np.hstack([trial.states(values, target) for values in some]))
        library, predicted = units.take(trial.library), units.take(trial.predicted)
        best = multiview.ranked(multiview.skills(library, library, views, rule))[:top]
        sums = np.zeros((2, len(some), len(predicted.ids)))
        for view in np.unique(best):
            using = np.flatnonzero((best == view).any(axis=0))
            known, asked = (u._replace(values=u.values[:, using]) for u in (library, predicted))
            nearest = multiview.nearest_values(known, asked, views[view], rule)
            sums[:, using] += multiview.known_sums(nearest)
        scores.append(
            correlation(moments(multiview.mean_of(sums)[None], predicted.values.T.copy()))[0]
        )
    return (np.concatenate(scores)[:, None],)


def null_and_p(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By kind: the level that 95% of surrogates stay within, and a p that allows for the kinds."""
    if len(scores) < 2 or np.isnan(scores[0]).all():
        return np.full(scores.shape[1], np.nan), np.full(scores.shape[1], np.nan)
    scores = np.nan_to_num(scores).round(12)
    standard = (scores - scores.mean(axis=0)) / scores.std(axis=0).clip(1e-9)
    p = (standard.max(axis=1)[:, None] >= standard[0]).mean(axis=0)
    return np.quantile(scores[1:], 0.95, axis=0), p
