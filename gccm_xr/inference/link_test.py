"""The link test as Dask tasks. Its settings are those it was calibrated with, and never vary."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from dask.delayed import Delayed

from gccm_xr.engine.atlas import Atlas, Domain, Layer, Reading, Units
from gccm_xr.engine.libraries import SURROGATE_STREAM, TEST_STREAM
from gccm_xr.engine.plan import Arrays, Piece
from gccm_xr.engine.search import Rule
from gccm_xr.engine.tasks import constant, task
from gccm_xr.inference import verdict
from gccm_xr.inference.scores import Scores
from gccm_xr.inference.statistic import Predictor
from gccm_xr.inference.surrogates import Surrogates
from gccm_xr.inference.terrain import Terrain
from gccm_xr.inference.verdict import Verdict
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
_BATCH = 200

Side = tuple[Layer, bytes]  # a layer on a set of units; pairs that share one share its work


def _rng(seed: int, *use: int) -> np.random.Generator:
    return np.random.default_rng([seed, SURROGATE_STREAM, *use])


def _terrain(*, covariates: Sequence[np.ndarray], seed: int) -> Terrain:
    return Terrain(covariates, _rng(seed, 0))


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
    """Tests pairs of layers, each given as its domain of valid units."""

    def __init__(
        self, space: Space, pairs: Sequence[Domain], surrogates: int | None, seed: int
    ) -> None:
        self._space, self._seed = space, seed
        self._reasons = {pair: self._reason(pair, surrogates) for pair in pairs}
        needed = verdict.surrogates_needed(len(self._tested))
        self.surrogates = needed if surrogates is None else surrogates
        self._found: dict[tuple[Domain, Layer], Arrays] = {}

    @property
    def _tested(self) -> list[Domain]:
        return [pair for pair, reason in self._reasons.items() if not reason]

    def _reason(self, pair: Domain, surrogates: int | None) -> str:
        if surrogates == 0:
            return "surrogates=0"
        if not self._space.located:
            return "the table has no coordinates, which surrogates need"
        if pair.census.n < FEWEST_UNITS:
            return (
                f"map too small: {pair.census.n} valid units, and the test holds its error rate "
                f"from {FEWEST_UNITS}"
            )
        return ""

    def _sample(self, atlas: Atlas, pair: Domain, reading: Reading) -> Delayed:
        return atlas.sample(pair, reading, SAMPLE, self._seed, TEST_STREAM)

    def _sides(self) -> dict[Side, Domain]:
        return {(layer, p.census.digest): p for p in self._tested for layer in p.layers}

    def samples(self, atlas: Atlas) -> dict[Side, Delayed]:
        """The values that `pieces` needs, to be read in an earlier pass."""
        return {
            side: self._sample(atlas, p, Reading.raw(side[0])) for side, p in self._sides().items()
        }

    def pieces(self, atlas: Atlas, samples: Mapping[Side, Units]) -> dict[str, Piece]:
        space, seed, count = self._space, self._seed, self.surrogates + 1
        rule = constant(
            Rule((NEIGHBOURS,), Metric(EMBEDDING.groups, False, True), space.zone(EXCLUSION))
        )
        batches = [range(start, min(start + _BATCH, count)) for start in range(0, count, _BATCH)]
        terrains: dict[bytes, Delayed] = {}
        unfit: dict[Side | bytes, str] = {}
        predictors, maps = {}, {}
        for side, pair in self._sides().items():
            (layer, digest), sample = side, samples[side]
            covariates = space.covariates(sample.ids)
            scores = Scores(sample.states[:, 0], covariates)
            if not scores.varies:
                unfit[side] = "a map does not vary about its trend in the test's sample"
            if digest not in terrains:
                terrains[digest] = task(_terrain, covariates=covariates, seed=seed)
                if kept_share(space, sample.ids, EXCLUSION) < LEAST_KEPT:
                    unfit[digest] = f"map too small: most units lie within {EXCLUSION} steps"
            units = self._sample(atlas, pair, Reading(layer, EMBEDDING, (), {layer: scores}))
            predictors[side] = task(Predictor, units, terrains[digest], rule)
            fitted = task(_fit, terrains[digest], scores=scores, seed=seed)
            maps[side] = [task(_maps, fitted, seed=seed, batch=batch) for batch in batches]

        def build(cause: Side, effect: Side) -> tuple[Delayed, list[Delayed]]:
            steps = [task(Predictor.score, predictors[effect], batch) for batch in maps[cause]]
            return task(_stack, steps), steps

        pieces = {}
        for i, pair in enumerate(self._tested):
            sides = [(layer, pair.census.digest) for layer in pair.layers]
            if reasons := [unfit[key] for key in (pair.census.digest, *sides) if key in unfit]:
                self._reasons[pair] = reasons[0]
                continue
            for way, (cause, effect) in enumerate([sides, sides[::-1]]):
                collect = partial(self._found.__setitem__, (pair, cause[0]))
                pieces[f"test-{i}-{way}"] = Piece(partial(build, cause, effect), collect)
        return pieces

    def verdicts(self) -> dict[Domain, Verdict]:
        """Call once the pieces have been collected."""
        verdicts = {pair: Verdict(reason=reason) for pair, reason in self._reasons.items()}
        p_values, rhos = [], []
        for pair in self._tested:
            found = [self._found[pair, cause] for cause in pair.layers]
            p = min(verdict.surrogate_p(statistics) for statistics, _ in found)
            p_values.append(min(1.0, 2 * p))
            rhos.append([_with_null(rho) for _, rho in found])
        q_values = verdict.benjamini_hochberg(np.array(p_values))
        few = ""
        if self.surrogates < verdict.FEWEST_SURROGATES:
            few = f"surrogates={self.surrogates} cannot reach p = {verdict.ALPHA}"
        tested = zip(self._tested, p_values, q_values, rhos, strict=True)
        return verdicts | {pair: Verdict(p, q, rho, few) for pair, p, q, rho in tested}


def _with_null(rho: np.ndarray) -> list[float]:
    null = rho[1:][np.isfinite(rho[1:])]
    return [rho[0], *(np.quantile(null, [0.025, 0.975]) if len(null) else [np.nan, np.nan])]
