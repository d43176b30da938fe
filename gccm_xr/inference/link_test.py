"""The link test as Dask tasks. Its settings are those it was calibrated with, and never vary."""

import hashlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.delayed import Delayed

from gccm_xr.data.embedding import Embedding
from gccm_xr.data.maps import Case, Maps
from gccm_xr.data.reader import Columns, Layer, Reader, Units, UnitSet
from gccm_xr.data.space import Space, kept_share
from gccm_xr.inference import verdict
from gccm_xr.inference.geometry import SampleGeometry
from gccm_xr.inference.patches import distinct_units
from gccm_xr.inference.residuals import Regression
from gccm_xr.inference.scores import Scores
from gccm_xr.inference.statistic import ESTIMATOR, Predictor
from gccm_xr.inference.surrogates import Surrogates
from gccm_xr.inference.verdict import ALPHA, Verdict
from gccm_xr.kernels.distance import Metric
from gccm_xr.run import SAMPLES, Arrays, Piece, Steps, values_of
from gccm_xr.search.libraries import SURROGATE_STREAM, TEST_STREAM
from gccm_xr.search.rule import Rule
from gccm_xr.tasks import constant, task

EMBEDDING = Embedding(E=3, tau=1, focal=True)
EXCLUSION = 6
SAMPLE = 20_000
# The error rate holds on simulated rasters down to 8 x 8; these leave a margin.
FEWEST_UNITS = 100
LEAST_KEPT = 0.15  # of the units, beyond the median one's exclusion
_BATCH = 200
_CONSTANT = "a map does not vary about its trend in the test's sample"
_DETERMINED = "the controls and the trend leave nothing of one map"

Pair = tuple[Hashable, Hashable, Sequence[Hashable]]  # two variables, and their controls


class _Compared(NamedTuple):
    """The two layers that are compared: a pair's own, or what its controls leave of them."""

    units: UnitSet
    regression: Delayed | None


@dataclass(frozen=True)
class _Place:
    """The units on which a pair is tested. Pairs without controls that have the same share it."""

    digest: bytes
    controlled: Case | None
    units: UnitSet = field(compare=False)
    kept: np.ndarray = field(compare=False)  # of their sample: one unit of each shared patch
    ids: np.ndarray = field(compare=False)


@dataclass(frozen=True, eq=False)
class _Side:
    """A layer at a place. Pairs that share one share its work."""

    predictor: Delayed  # for when it is the effect
    surrogates: Delayed  # for when it is the cause


def link_test(
    maps: Maps, pairs: Sequence[Pair], surrogates: int | None = None, seed: int = 0
) -> Steps[dict[Case, Verdict]]:
    """The verdict on each case of the surveyed groups (a, b, *controls).

    Unless told how many, it draws one batch of surrogates, and more for the pairs whose verdict
    is then in doubt only because that batch cannot give a small enough p.
    """
    reasons = _reasons(maps, pairs, surrogates)
    most, first = surrogate_counts(maps, pairs, surrogates)
    testable = [case for case, reason in reasons.items() if not reason]
    reader, compared = _compared(maps.reader.with_halo(EMBEDDING.reach), testable)
    samples = yield from values_of(_samples(reader, compared, seed), SAMPLES)
    sides, unfit = _sides(reader, compared, samples, seed)
    untested = {case: Verdict(reason=reason) for case, reason in (reasons | unfit).items()}

    scores = dict((yield _scoring(sides, range(first + 1), seed)))
    verdicts = _verdicts(list(sides), scores, most)
    in_doubt = [case for case, each in verdicts.items() if each.p_value <= ALPHA < each.q_value]
    if in_doubt and most > first:
        doubtful = {case: sides[case] for case in in_doubt}
        more = yield _scoring(doubtful, range(first + 1, most + 1), seed)
        scores |= {way: _joined([scores[way], more[way]]) for way in more}
        verdicts = _verdicts(list(sides), scores, most)
    return untested | verdicts


def surrogate_counts(maps: Maps, pairs: Sequence[Pair], surrogates: int | None) -> tuple[int, int]:
    """The surrogates that a pair gets at most, and that every pair gets."""
    if surrogates is not None:
        return surrogates, surrogates
    reasons = _reasons(maps, pairs, surrogates)
    factor = max((_p_factor(case) for case in reasons if not case.problem), default=1)
    return verdict.surrogates_needed(factor * list(reasons.values()).count("")), _BATCH - 1


def _controls(case: Case) -> int:
    return len(case.layers) - 2


def _p_factor(case: Case) -> int:
    """Without it, six smooth simulated controls gave 9 to 12.5% false direct links."""
    return 2 if _controls(case) >= 4 else 1


def _reasons(maps: Maps, pairs: Sequence[Pair], surrogates: int | None) -> dict[Case, str]:
    """Why each case cannot be tested, as far as the survey tells; empty if it may be."""

    def reason(case: Case) -> str:
        if case.problem:
            return case.problem
        if surrogates == 0:
            return "surrogates=0"
        if not maps.space.located:
            return "the table has no coordinates, which surrogates need"
        if case.valid.n < FEWEST_UNITS:
            return f"map too small: {case.valid.n} valid units, and the test needs {FEWEST_UNITS}"
        return ""

    return {case: reason(case) for a, b, given in pairs for case in maps.cases[a, b, *given]}


def _unfit(space: Space, ids: np.ndarray, controls: int, terms: int) -> str:
    """Why the test cannot run on these of the sampled units, if it cannot."""
    if not np.ptp(space.covariates(ids)[:2], axis=1).any():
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
    if kept_share(space, ids, EXCLUSION) < LEAST_KEPT:
        return f"map too small: most units lie within {EXCLUSION} steps"
    return ""


def _compared(reader: Reader, cases: Sequence[Case]) -> tuple[Reader, dict[Case, _Compared]]:
    """With the reader that holds any residuals as layers."""
    residuals: dict[Hashable, np.ndarray] = {}
    compared, map_of = {}, cache(reader.whole)
    tile, shape = constant(reader.space.whole()), (2, *reader.space.shape)
    for case in cases:
        compared[case], layers = _Compared(case.valid, None), case.valid.layers
        if _controls(case):
            regression = task(Regression, tile, [map_of(layer) for layer in layers])
            left = task(np.reshape, task(Regression.residuals, regression), shape)
            names = [(layer, layers) for layer in layers[:2]]
            chunks = reader.sources[layers[0].name].chunks[-len(reader.space.shape) :]
            for name, whole in zip(names, da.from_delayed(left, shape, float), strict=True):
                # Optimising each one's graph would repeat the regression that they share.
                residuals[name] = whole.rechunk(chunks).to_delayed(optimize_graph=False)
            units = UnitSet(tuple(map(Layer, names)), None, case.valid.counts)
            compared[case] = _Compared(units, regression)
    if residuals:
        reader = Reader(reader.space, {**reader.sources, **residuals}, reader.halo)
    return reader, compared


def _sample(reader: Reader, units: UnitSet, columns: Columns, seed: int) -> Delayed:
    return reader.sample(units, columns, SAMPLE, seed, TEST_STREAM)


def _samples(reader: Reader, compared: Mapping[Case, _Compared], seed: int) -> dict[Any, Any]:
    """By layer and units, a sample of its values; by case, the number of its regression's terms."""
    reads: dict[Any, Delayed] = {}
    for case, (left, regression) in compared.items():
        for units in left, case.valid:
            for layer in units.layers[:2]:
                if (layer, units.digest) not in reads:
                    reads[layer, units.digest] = _sample(reader, units, Columns.raw(layer), seed)
        if regression is not None:
            reads[case] = task(len, regression)
    return reads


def _sides(
    reader: Reader, compared: Mapping[Case, _Compared], samples: Mapping[Any, Any], seed: int
) -> tuple[dict[Case, list[_Side]], dict[Case, str]]:
    """The two sides of each case that can be tested, and the reason for each other case."""
    space = reader.space
    metric = Metric(EMBEDDING.groups, manhattan=False, average=True)
    rule = constant(Rule(ESTIMATOR.k, metric, space.exclusion(EXCLUSION), scan=False))

    @cache
    def geometry(place: _Place) -> Delayed:
        regression = compared[place.controlled].regression if place.controlled else None
        terms = () if regression is None else task(Regression.terms, regression, units=place.ids)
        return task(_geometry, terms, covariates=space.covariates(place.ids), seed=seed)

    @cache
    def reason(place: _Place) -> str:
        case = place.controlled
        return _unfit(space, place.ids, _controls(case) if case else 0, samples.get(case, 0))

    @cache
    def side(layer: Layer, place: _Place) -> _Side | None:
        values = samples[layer, place.units.digest].states[place.kept, 0]
        scores = Scores(values, space.covariates(place.ids))
        if not scores.varies:
            return None
        states = _sample(reader, place.units, Columns(layer, EMBEDDING, (), {layer: scores}), seed)
        predictor = task(
            Predictor, task(Units.take, states, which=place.kept), geometry(place), rule
        )
        return _Side(predictor, task(_fit, geometry(place), scores=scores, seed=seed))

    sides, unfit = {}, {}
    for case, (units, _) in compared.items():
        a, b = (samples[layer, units.digest] for layer in case.valid.layers[:2])
        values = [a.states[:, 0], b.states[:, 0]]
        kept = distinct_units(values, space.covariates(a.ids), FEWEST_UNITS)
        digest = hashlib.sha256(units.digest + kept.tobytes()).digest()
        place = _Place(digest, case if _controls(case) else None, units, kept, a.ids[kept])
        both = [] if reason(place) else [side(layer, place) for layer in units.layers]
        if both and both[0] and both[1]:
            sides[case] = [both[0], both[1]]
        else:
            unfit[case] = reason(place) or (_DETERMINED if _controls(case) else _CONSTANT)
    return sides, unfit


def _scoring(sides: Mapping[Case, list[_Side]], numbers: range, seed: int) -> dict[Any, Piece]:
    """By case and by which side is the cause, the statistics of its maps with these numbers."""
    batches = [numbers[start : start + _BATCH] for start in range(0, len(numbers), _BATCH)]

    @cache
    def maps(cause: _Side) -> list[Delayed]:
        return [task(_maps, cause.surrogates, seed=seed, batch=batch) for batch in batches]

    def build(cause: _Side, effect: _Side) -> tuple[Delayed, list[Delayed]]:
        steps = [task(Predictor.score, effect.predictor, some) for some in maps(cause)]
        return task(_joined, steps), steps

    pieces = {}
    for case, (a, b) in sides.items():
        pieces[case, 0], pieces[case, 1] = Piece(partial(build, a, b)), Piece(partial(build, b, a))
    return pieces


def _verdicts(
    cases: Sequence[Case], scores: Mapping[Any, Arrays], most: int
) -> dict[Case, Verdict]:
    both_ways = [(scores[case, 0], scores[case, 1]) for case in cases]
    one_way = [min(verdict.surrogate_p(statistics) for statistics, _ in ways) for ways in both_ways]
    p_values = np.minimum(1.0, 2 * np.multiply(one_way, list(map(_p_factor, cases))))
    q_values, verdicts = verdict.benjamini_hochberg(p_values), {}
    for case, ways, p, q in zip(cases, both_ways, p_values, q_values, strict=True):
        rhos = [rho for _, rho in ways]
        enough = most + 1 >= (verdict.FEWEST_SURROGATES + 1) * _p_factor(case)
        reason = "" if enough else f"surrogates={most} cannot reach p = {ALPHA}"
        verdicts[case] = Verdict(p, q, list(map(_with_null, rhos)), len(rhos[0]) - 1, reason)
    return verdicts


def _with_null(rho: np.ndarray) -> list[float]:
    null = rho[1:][np.isfinite(rho[1:])]
    return [rho[0], *(np.quantile(null, [0.025, 0.975]) if len(null) else [np.nan, np.nan])]


def _rng(seed: int, *use: int) -> np.random.Generator:
    return np.random.default_rng([seed, SURROGATE_STREAM, *use])


def _geometry(terms: Any, *, covariates: Sequence[np.ndarray], seed: int) -> SampleGeometry:
    return SampleGeometry(covariates, _rng(seed, 0), terms)


def _fit(geometry: SampleGeometry, *, scores: Scores, seed: int) -> Surrogates:
    return Surrogates(scores, geometry, _rng(seed, 1))


def _maps(surrogates: Surrogates, *, seed: int, batch: range) -> np.ndarray:
    """Maps of the cause by number: 0 is the real one."""
    maps = np.ascontiguousarray(surrogates.draw(len(batch), _rng(seed, 2, batch.start)))
    if batch.start == 0:
        maps[:, 0] = surrogates.observed
    return maps


def _joined(batches: list[Arrays]) -> Arrays:
    return tuple(map(np.concatenate, zip(*batches, strict=True)))
