"""Partial cross mapping: whether a link survives other variables."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from dask.delayed import Delayed

from gccm_xr._task import constant, task
from gccm_xr.analyses import sampling as sizes
from gccm_xr.analyses.link_result import Link
from gccm_xr.analyses.searches import Request, Searches
from gccm_xr.analyses.settings import choice
from gccm_xr.analyses.study import Case
from gccm_xr.analyses.xmap import CrossMapping, Pair
from gccm_xr.engine import batches
from gccm_xr.engine.atlas import Atlas, Domain, Layer, Reading
from gccm_xr.engine.indirect import Routes, partial_scores
from gccm_xr.engine.libraries import Sampling
from gccm_xr.engine.plan import Arrays, Piece
from gccm_xr.engine.search import Costs, Library, Queries
from gccm_xr.inference.residuals import Regression

MAX_CONTROLS = 30
MAX_PREDICTIONS = 10**11
_PREDICTED_UNITS = 10_000_000  # by default, a size's samples predict about this many at most
_LIBRARY_COST, _UNIT_COST = 1e6, 150


def _residual_maps(regression: Regression, *, shape: tuple[int, ...]) -> np.ndarray:
    return regression.residuals().reshape(shape)


class PartialCrossMapping(CrossMapping):
    """`xmap` on the units that the controls share too, with a partial score and its own test."""

    analysis = "partial"

    def __init__(
        self, ds: xr.Dataset, cause: Any, effect: Any, given: Any, options: Mapping[str, Any]
    ) -> None:
        options = dict(options)
        self._chained = choice("chained", options.pop("chained", False), True, False)
        super().__init__(ds, cause, effect, options, given, self._chained)
        if len(self.given) > MAX_CONTROLS:
            raise ValueError(f"given has {len(self.given)} controls; the limit is {MAX_CONTROLS}")
        for link in self.links:
            if not self.controls(link):
                raise ValueError(f"given={given!r} must name a variable besides {link}")
        sizes.check_whole_map("partial", self.study.space.shape)
        self.asked |= {"given": self.given, "chained": self._chained}
        self._tile = constant(self.study.space.whole())
        self._scores: dict[tuple[Pair, Case], np.ndarray] = {}

    def most_samples(self, n: int) -> int:
        """Every library predicts the controls over the whole map."""
        return _PREDICTED_UNITS // n

    def tested(self, case: Case) -> Domain:
        """The pair's residuals from the controls."""
        layers = case.valid.layers
        left = tuple(Layer((layer, layers, case.valid.census.digest)) for layer in layers[:2])
        return Domain(left, None, case.valid.census)

    def test_atlas(self, atlas: Atlas, tested: Mapping[Case, Domain]) -> Atlas:
        derived, map_of = {}, cache(atlas.whole)
        for case, domain in tested.items():
            layers, shape = case.valid.layers, (2, *atlas.space.shape)
            regression = task(Regression, self._tile, [map_of(layer) for layer in layers])
            self.regressions[domain] = regression
            maps = da.from_delayed(task(_residual_maps, regression, shape=shape), shape, float)
            for layer, whole in zip(domain.layers, maps, strict=True):
                chunks = atlas.sources[layers[0].name].chunks[-whole.ndim :]
                derived[layer.name] = whole.rechunk(chunks)
        return atlas.with_derived(derived)

    def more_pieces(
        self, searches: Searches, requests: Mapping[tuple[Pair, Case], Request], sampling: Sampling
    ) -> dict[str, Piece]:
        pieces, predictions = {}, 0
        for i, ((link, case), request) in enumerate(requests.items()):
            n, count = case.lib.census.n, sum(sampling.counts(case.lib.census.n))
            each = case.valid.census.n * (1 + len(self.controls(link)))
            predictions += (count + 1) * each
            if predictions > MAX_PREDICTIONS:
                raise ValueError(
                    "partial predicts every unit from every library, up to a limit of "
                    f"{MAX_PREDICTIONS:.0e} predictions; ask for fewer sizes or samples, raise "
                    "stride_ratio, or use sampling='random'"
                )
            inputs = self._inputs(searches, link, request)
            scores = self._scores[link, case] = np.empty(count + 1)  # the full library is last
            costs = Costs(0, _LIBRARY_COST + each * _UNIT_COST, 0, _UNIT_COST)
            work = [*batches.listed(sampling, n, costs), (None, np.array([count]))]
            for j, (batch, rows) in enumerate(work):
                build, collect = partial(_build, inputs, batch), partial(_put, scores, rows)
                pieces[f"partial-{i}-{j}"] = Piece(build, collect)
        return pieces

    def _inputs(self, searches: Searches, link: Pair, request: Request) -> list[Delayed]:
        case, settings, atlas = request.case, self.study.settings, searches.atlas
        search, queries = searches.of(request)
        layers = [case.layers[name] for name in (*link, *self.controls(link))]
        trends = {layer: self.study.trend(layer) for layer in layers}
        reading = Reading(layers[1], request.embedding, (layers[0], *layers[2:]), trends)
        controls = []
        for name in self.controls(link):
            own = Request.of(settings, case, name, link[0], request.reach)
            controls.append((own.embedding, searches.rule([own], search.rule.zone.steps)))
        direct = searches.rule([request], search.rule.zone.steps)
        rule, valid = constant(direct), atlas.gather(case.valid, reading)
        return [
            task(Library, atlas.gather(case.lib, reading), rule),
            valid,
            task(Queries, valid, rule),
            constant(np.sort(queries.ids)),
            self._tile,
            constant(Routes(direct, controls, self._chained)),
        ]

    def described(self, link: Link, sampling: Sampling) -> Link:
        counts = sampling.counts(link.case.lib.census.n)
        scores = self._scores.get(((link.cause, link.effect), link.case))
        if scores is None:
            return replace(link, partial=[np.array([math.nan])] * (len(counts) + 1))
        *by_size, full = np.split(scores, np.cumsum(counts))
        return replace(link, partial=[*(rho if len(rho) else full for rho in by_size), full])


def _build(inputs: Sequence[Delayed], batch: Any) -> tuple[Delayed, list[Delayed]]:
    return task(partial_scores, *inputs, batch=batch), []


def _put(scores: np.ndarray, rows: np.ndarray, result: Arrays) -> None:
    scores[rows] = result[0]
