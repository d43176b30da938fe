"""The link test as Dask tasks. Its settings are those it was calibrated with, and never vary."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from dask.delayed import Delayed

from gccm_xr._task import constant, task
from gccm_xr.engine.atlas import Atlas, Domain, Layer, Reading, Units
from gccm_xr.engine.libraries import SURROGATE_STREAM, TEST_STREAM
from gccm_xr.engine.plan import Arrays, Piece
from gccm_xr.engine.search import Rule
from gccm_xr.inference import verdict
from gccm_xr.inference.patches import distinct_units
from gccm_xr.inference.residuals import Regression
from gccm_xr.inference.scores import Scores
from gccm_xr.inference.statistic import Predictor
from gccm_xr.inference.surrogates import Surrogates
from gccm_xr.inference.terrain import Terrain
from gccm_xr.inference.verdict import ALPHA, Verdict
from gccm_xr.kernels.distance import Metric
from gccm_xr.space.embedding import Embedding
from gccm_xr.space.protocol import Space, kept_share

EMBEDDING = Embedding(E=3, tau=1, focal=True)
REACH = EMBEDDING.reach
NEIGHBOURS = 5
EXCLUSION = 6
SAMPLE = 20_000
FEWEST_UNITS = 100
LEAST_KEPT = 0.15  # of the units, beyond the median one's exclusion
_MANY_CONTROLS = 4
_BATCH = 200
_CONSTANT = "a map does not vary about its trend in the test's sample"
_DETERMINED = "the controls and the trend leave nothing of one map"

Side = tuple[Layer, Hashable]  # a layer on a set of units; pairs that share one share its work


def _rng(seed: int, *use: int) -> np.random.Generator:
    return np.random.default_rng([seed, SURROGATE_STREAM, *use])


def _terrain(
    terms: Sequence[np.ndarray], *, covariates: Sequence[np.ndarray], seed: int
) -> Terrain:
    return Terrain(covariates, _rng(seed, 0), terms)


def _fit(terrain: Terrain, *, scores: Scores, seed: int) -> Surrogates:
    return Surrogates(scores, terrain, _rng(seed, 1))


def _maps(surrogates: Surrogates, *, seed: int, batch: range) -> np.ndarray:
    """Maps of the cause by number: 0 is the real one."""
    maps = np.ascontiguousarray(surrogates.draw(len(batch), _rng(seed, 2, batch.start)))
    if batch.start == 0:
        maps[:, 0] = surrogates.observed
    return maps


def _stack(batches: list[Arrays]) -> Arrays:
    return tuple(map(np.concatenate, zip(*batches, strict=True)))


class LinkTest:
    """Tests pairs of layers, each given as its domain of valid units.

    With a pair comes its original: itself or, for residuals, their two maps and then the controls.

    Unless told how many, it draws one batch of surrogates, and more for the pairs whose verdict
    is then in doubt only because that batch cannot give a small enough p.
    """

    def __init__(
        self, space: Space, pairs: Mapping[Domain, Domain], surrogates: int | None, seed: int
    ) -> None:
        self._space, self._originals, self._seed = space, pairs, seed
        self._reasons = {pair: self._reason(pair, surrogates) for pair in pairs}
        needed = verdict.surrogates_needed(len(self._tested) * max(map(self._caution, pairs)))
        self.surrogates = needed if surrogates is None else surrogates
        self._first = _BATCH if surrogates is None else surrogates + 1
        self._regressions: Mapping[Domain, Delayed] = {}
        self._sides: dict[Domain, list[Side]] = {}
        self._predictors: dict[Side, Delayed] = {}
        self._fits: dict[Side, Delayed] = {}
        self._found: dict[tuple[Domain, int], list[Arrays]] = defaultdict(list)

    @property
    def counts(self) -> dict[str, int]:
        """The surrogates that a pair gets at most, and that every pair gets."""
        return {"surrogates": self.surrogates, "surrogates_for_every_pair": self._first - 1}

    @property
    def _tested(self) -> list[Domain]:
        return [pair for pair, reason in self._reasons.items() if not reason]

    def _controls(self, pair: Domain) -> int:
        return len(self._originals[pair].layers) - 2

    def _caution(self, pair: Domain) -> int:
        """A factor on p. What many smooth controls leave of two maps is alike too often."""
        return 2 if self._controls(pair) >= _MANY_CONTROLS else 1

    def _reason(self, pair: Domain, surrogates: int | None) -> str:
        if surrogates == 0:
            return "surrogates=0"
        if not self._space.located:
            return "the table has no coordinates, which surrogates need"
        if pair.census.n < FEWEST_UNITS:
            return f"map too small: {pair.census.n} valid units, and the test needs {FEWEST_UNITS}"
        return ""

    def _sample(self, atlas: Atlas, pair: Domain, reading: Reading) -> Delayed:
        return atlas.sample(pair, reading, SAMPLE, self._seed, TEST_STREAM)

    def samples(
        self, atlas: Atlas, regressions: Mapping[Domain, Delayed]
    ) -> dict[Side | Domain, Delayed]:
        """What `pieces` needs, to be read in an earlier pass. Residuals have a `Regression`."""
        self._regressions = regressions
        sides = {
            side: pair
            for pair in self._tested
            for side in _whole_sides(pair) + _whole_sides(self._originals[pair])
        }
        reads: dict[Side | Domain, Delayed] = {
            side: self._sample(atlas, pair, Reading.raw(side[0])) for side, pair in sides.items()
        }
        return reads | {p: task(len, regressions[p]) for p in self._tested if p in regressions}

    def _unfit(self, ids: np.ndarray, controls: int, terms: int) -> str:
        """Why the test cannot run on these of the sampled units, if it cannot."""
        if not np.ptp(self._space.covariates(ids)[:2], axis=1).any():
            return "every unit has the same coordinates"
        if len(ids) < FEWEST_UNITS:
            return (
                f"map too small: the maps are constant on the same patches, of which {len(ids)} "
                f"differ, and the test needs {FEWEST_UNITS}"
            )
        # With half as many, three smooth controls leave false links in over a tenth of pairs.
        if len(ids) < (needed := controls * min(100 * controls, 600)):
            return f"map too small: {len(ids)} units, and {controls} controls need {needed}"
        if len(ids) < 2 * terms:
            return f"map too small: {len(ids)} patches, and the controls' classes need {2 * terms}"
        if kept_share(self._space, ids, EXCLUSION) < LEAST_KEPT:
            return f"map too small: most units lie within {EXCLUSION} steps"
        return ""

    def _terrain(self, regression: Delayed | None, ids: np.ndarray) -> Delayed:
        terms = () if regression is None else task(Regression.terms, regression, units=ids)
        return task(_terrain, terms, covariates=self._space.covariates(ids), seed=self._seed)

    def pieces(self, atlas: Atlas, samples: Mapping[Side | Domain, Any]) -> dict[str, Piece]:
        space, seed = self._space, self._seed
        metric = Metric(EMBEDDING.groups, manhattan=False, average=True)
        rule = constant(Rule((NEIGHBOURS,), metric, space.zone(EXCLUSION)))
        terrains: dict[Hashable, Delayed] = {}
        unfit: dict[Hashable, str] = {}
        for pair in self._tested:
            original = self._originals[pair]
            read = [samples[side] for side in _whole_sides(original)]
            ids, values = read[0].ids, [units.states[:, 0] for units in read]
            kept = distinct_units(values, space.covariates(ids), FEWEST_UNITS)
            regression = self._regressions.get(pair)
            own = None if regression is None else pair
            place = pair.census.digest, hashlib.sha256(kept.data).digest(), own
            if place not in terrains:
                terrains[place] = self._terrain(regression, ids[kept])
                unfit[place] = self._unfit(ids[kept], self._controls(pair), samples.get(pair, 0))
            sides = self._sides[pair] = [(layer, place) for layer in pair.layers]
            for layer, side in zip(pair.layers, sides, strict=True):
                if side in unfit or unfit[place]:
                    continue
                sample = samples[layer, pair.census.digest].take(kept)
                scores = Scores(sample.states[:, 0], space.covariates(sample.ids))
                unfit[side] = "" if scores.varies else _DETERMINED if own else _CONSTANT
                units = self._sample(atlas, pair, Reading(layer, EMBEDDING, (), {layer: scores}))
                units = task(Units.take, units, which=kept)
                self._predictors[side] = task(Predictor, units, terrains[place], rule)
                self._fits[side] = task(_fit, terrains[place], scores=scores, seed=seed)
            self._reasons[pair] = unfit[place] or unfit[sides[0]] or unfit[sides[1]]
        return self._pieces(self._tested, range(self._first))

    def more_pieces(self) -> dict[str, Piece]:
        """Call once `pieces` have been collected."""
        verdicts = self.verdicts()
        doubts = [p for p in self._tested if verdicts[p].p_value <= ALPHA < verdicts[p].q_value]
        return self._pieces(doubts, range(self._first, self.surrogates + 1))

    def _pieces(self, pairs: Sequence[Domain], numbers: range) -> dict[str, Piece]:
        batches = [numbers[start : start + _BATCH] for start in range(0, len(numbers), _BATCH)]

        @cache
        def maps(cause: Side) -> list[Delayed]:
            return [task(_maps, self._fits[cause], seed=self._seed, batch=b) for b in batches]

        def build(cause: Side, effect: Side) -> tuple[Delayed, list[Delayed]]:
            steps = [task(Predictor.score, self._predictors[effect], m) for m in maps(cause)]
            return task(_stack, steps), steps

        pieces, places = {}, {pair: i for i, pair in enumerate(self._reasons)}
        for pair in pairs if batches else ():
            for way, sides in enumerate([self._sides[pair], self._sides[pair][::-1]]):
                piece = Piece(partial(build, *sides), self._found[pair, way].append)
                pieces[f"test-{places[pair]}-{way}-{numbers.start}"] = piece
        return pieces

    def verdicts(self) -> dict[Domain, Verdict]:
        """The verdicts from the pieces that have been collected."""
        verdicts = {pair: Verdict(reason=reason) for pair, reason in self._reasons.items()}
        found = {pair: [_stack(self._found[pair, way]) for way in (0, 1)] for pair in self._tested}
        one_way = {pair: min(verdict.surrogate_p(t) for t, _ in found[pair]) for pair in found}
        p_values = np.array([min(1.0, 2 * p * self._caution(pair)) for pair, p in one_way.items()])
        q_values = verdict.benjamini_hochberg(p_values)
        too_few = f"surrogates={self.surrogates} cannot reach p = {ALPHA}"
        for (pair, ways), p, q in zip(found.items(), p_values, q_values, strict=True):
            rhos = [_with_null(rho) for _, rho in ways]
            enough = self.surrogates + 1 >= (verdict.FEWEST_SURROGATES + 1) * self._caution(pair)
            verdicts[pair] = Verdict(p, q, rhos, len(ways[0][1]) - 1, "" if enough else too_few)
        return verdicts


def _whole_sides(pair: Domain) -> list[Side]:
    return [(layer, pair.census.digest) for layer in pair.layers[:2]]


def _with_null(rho: np.ndarray) -> list[float]:
    null = rho[1:][np.isfinite(rho[1:])]
    return [rho[0], *(np.quantile(null, [0.025, 0.975]) if len(null) else [np.nan, np.nan])]
