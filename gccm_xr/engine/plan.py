"""The Dask tasks of a search, in pieces that are saved and resumed one by one."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from dask.delayed import Delayed

from gccm_xr._task import constant, task
from gccm_xr.engine import batches, stream
from gccm_xr.engine.atlas import Atlas
from gccm_xr.engine.batches import Bundle, Slides
from gccm_xr.engine.forecast import Forecaster, from_whole, weighted_means
from gccm_xr.engine.libraries import Draws, RandomSampling, Sampling, Windows
from gccm_xr.engine.search import Library, Queries, Rule, Search
from gccm_xr.engine.tasks import reduce
from gccm_xr.kernels import lanes, sliding
from gccm_xr.kernels.moments import MOMENTS, correlation, moments
from gccm_xr.kernels.pool import Packets

Arrays = tuple[np.ndarray, ...]

# What one pass over the tiles may hold: gathered libraries, or each partial result of a merge.
GATHER_BYTES = 300e6
MERGE_BYTES = 48e6


@dataclass(frozen=True)
class Piece:
    """Work that is saved and resumed as one."""

    build: Callable[[], tuple[Delayed, Sequence[Delayed]]]  # its result, and steps towards it
    collect: Callable[[Arrays], None]
    stage: str = "libraries"
    load: float = 0.0  # its share of the memory of one pass


@dataclass(frozen=True)
class Outcome:
    """What a search finds."""

    ids: np.ndarray  # of the predicted units
    observed: np.ndarray  # (unit, cause)
    predicted: np.ndarray  # (unit, variant, cause), from the full library
    rho: list[np.ndarray]  # by size, (library, cause)


def _add(parts: list[Arrays]) -> Arrays:
    """Sum the moments of consecutive blocks, and keep any predictions that follow them."""
    sums = sum((part[0] for part in parts[1:]), parts[0][0])
    return sums, *(some for part in parts for some in part[1:])


def _finish(result: Arrays, *, as_rho: bool) -> Arrays:
    sums, *predicted = result
    scores = correlation(sums) if as_rho else sums
    return (scores, np.concatenate(predicted)) if predicted else (scores,)


def _skill(
    library: Library,
    packets: Packets,
    rule: Rule,
    *,
    batch: Draws | Windows | Slides,
    sampling: Any,
    part: range,
) -> Arrays:
    some = packets.part(part)
    if not isinstance(batch, Slides):
        return Forecaster(library, batch.within(library), rule).skill(some, False)
    cells = sampling.cells(library.ids)
    return (sliding.slide(library.pool, library.values, cells, batch.shapes, some, *rule.nearest),)


def _listed(library: Library, rule: Rule, *, bundle: Bundle) -> Forecaster:
    return Forecaster(library, bundle.within(library), rule)


def _bundle_skill(listed: Forecaster, packets: Packets, *, whole: bool, part: range) -> Arrays:
    return listed.skill(packets.part(part), whole)


def _predict_whole(library: Library, packets: Packets, rule: Rule, *, part: range) -> Arrays:
    return (from_whole(library, packets.part(part), rule),)


def _score_merged(nearest: stream.Nearest, packets: Packets, rule: Rule) -> Arrays:
    """The moments of every library, and the last one's predictions."""
    sums = moments(weighted_means(nearest.keys, nearest.values, [rule.k]), packets.observed)
    return sums, weighted_means(nearest.keys[-1], nearest.values, rule.ks)


class Plan:
    """The pieces of one search: its full library and, if given, those of a sampling."""

    def __init__(
        self, atlas: Atlas, search: Search, queries: Queries, sampling: Sampling | None
    ) -> None:
        self._atlas, self._search, self._sampling = atlas, search, sampling
        self._queries, self._n = queries, search.lib.census.n
        self._packets, self._rule = constant(queries.packets), constant(search.rule)
        self._causes = len(search.reading.targets)
        self._predicted = np.tile(queries.packets.observed, (1, search.rule.variants, 1))
        self._starts = np.cumsum([0, *(sampling.counts(self._n) if sampling else [])])
        # Random libraries add up moments; sliding ones are too many, and arrive as rho.
        self._random = isinstance(sampling, RandomSampling)
        self._scores = np.zeros((self._starts[-1], self._causes, *[MOMENTS] * self._random))
        self._most_gathered = min(batches.LISTED_MEMBERS, search.capacity)
        self._costs = search.rule.costs(self._n, search.n_pred, self._causes)

    def pieces(self) -> Iterator[Piece]:
        search, sampling = self._search, self._sampling
        if search.streams:
            large = []
            if isinstance(sampling, RandomSampling):
                yield from self._gathered(sampling)
                large = list(sampling.draws(self._n, self._most_gathered, self._n))
            elif sampling:
                yield from self._in_memory(sampling)
            yield from self._streamed(large)
        elif sampling and (search.rule.thetas or (self._random and search.rule.scans(self._n))):
            yield from self._scoring(batches.bundled(sampling, self._n, self._costs), False)
        else:
            yield from self._in_memory(sampling) if sampling else ()
            yield from self._whole()

    def outcome(self) -> Outcome:
        """Call once every piece has been collected."""
        rho = correlation(self._scores) if self._random else self._scores
        predicted = lanes.unpack(self._predicted, len(self._queries.ids))
        predicted = predicted.reshape(len(predicted), -1, self._causes)
        by_size = np.split(rho, self._starts[1:])[:-1]
        return Outcome(self._queries.ids, self._queries.observed, predicted, by_size)

    @cached_property
    def _pool(self) -> Delayed:
        return self._gather(None)

    def _gather(self, ranks: Delayed | None) -> Delayed:
        units = self._atlas.gather(self._search.lib, self._search.reading, ranks)
        return task(Library, units, self._rule)

    def _parts(self, count: float) -> list[range]:
        """The packets, cut into about so many blocks."""
        packets = len(self._predicted)
        size = math.ceil(packets / max(1, round(count)))
        return [range(start, min(start + size, packets)) for start in range(0, packets, size)]

    def _blocks(self, cost: float, members: int, length: float) -> float:
        """How many blocks of predicted units to cut, given that each lists the members again."""
        listing = members * self._costs.listing
        return (self._costs.batch + cost - listing) / max(length, 4 * listing)

    def _add_scores(self, rows: np.ndarray, result: Arrays) -> None:
        self._scores[rows] += result[0][: len(rows)]

    def _set_predicted(self, part: range, result: Arrays) -> None:
        self._predicted[part.start : part.stop] = result[-1]

    def _collect(self, rows: np.ndarray, result: Arrays) -> None:
        self._add_scores(rows, result)
        if len(result) > 1:
            self._set_predicted(range(len(self._predicted)), result)

    def _scoring(self, work: Sequence[tuple[Any, np.ndarray]], gathered: bool) -> Iterator[Piece]:
        """For each batch, its libraries' scores, summed over blocks of predicted units."""

        def build(batch: Any, cost: float) -> tuple[Delayed, list[Delayed]]:
            pool = self._gather(task(Draws.ranks, constant(batch))) if gathered else self._pool
            if isinstance(batch, Bundle):  # listed once, for every block
                listed = task(_listed, pool, self._rule, bundle=batch)
                score = partial(task, _bundle_skill, listed, self._packets, whole=batch.whole > 0)
            else:
                score = partial(task, _skill, pool, self._packets, self._rule, batch=batch)
                score = partial(score, sampling=self._sampling)
            steps = [score(part=p) for p in self._parts(self._blocks(cost, batch.members, length))]
            return task(_finish, reduce(_add, steps), as_rho=not self._random), steps

        costs = [batches.cost_of(batch, self._costs) for batch, _ in work]
        length = batches.task_length(sum(costs))
        for (batch, rows), cost in zip(work, costs, strict=True):
            load = gathered * batch.members * self._search.reading.unit_bytes / GATHER_BYTES
            yield Piece(partial(build, batch, cost), partial(self._collect, rows), load=load)

    def _whole(self) -> Iterator[Piece]:
        def build(part: range) -> tuple[Delayed, list[Delayed]]:
            return task(_predict_whole, self._pool, self._packets, self._rule, part=part), []

        cost = self._costs.of(10, self._n)  # one large library is slower than many small ones
        for part in self._parts(self._blocks(cost, self._n, batches.task_length(cost))):
            yield Piece(partial(build, part), partial(self._set_predicted, part))

    def _in_memory(self, sampling: Sampling) -> Iterator[Piece]:
        search, n, costs = self._search, self._n, self._costs
        if isinstance(sampling, RandomSampling):
            return self._scoring(batches.listed(sampling, n, costs), False)
        cut = batches.sliding(sampling, n, search.n_pred, search.rule.k, search.lags, costs)
        return self._scoring(list(batches.numbered(cut)), False)

    def _gathered(self, sampling: RandomSampling) -> Iterator[Piece]:
        """Gathering costs a task for every tile, so these batches are as large as can be."""
        most, costs = self._most_gathered, self._costs._replace(batch=math.inf)
        return self._scoring(batches.listed(sampling, self._n, costs, most, most), True)

    def _streamed(self, groups: list[Draws]) -> Iterator[Piece]:
        search = self._search
        packet_bytes = lanes.LANES * search.rule.k * 8 * (2 + self._causes)
        parts = self._parts(math.ceil(len(self._predicted) * packet_bytes / MERGE_BYTES))
        each = len(parts[0]) * packet_bytes / MERGE_BYTES

        def build(batch: list[Draws], whole: bool, part: range) -> tuple[Delayed, list[Delayed]]:
            listers = [draws.within for draws in batch] + [Library.everything] * whole
            packets = task(Packets.part, self._packets, part=part)
            options = {"listers": listers, "capacity": search.capacity}
            steps = [
                task(stream.search_tile, *arguments, packets, self._rule, **options)
                for arguments in self._atlas.inputs(search.lib, search.reading)
            ]
            return task(_score_merged, reduce(stream.merge, steps), packets, self._rule), steps

        def collect(batch: list[Draws], whole: bool, part: range, result: Arrays) -> None:
            if batch and self._sampling:
                rows = [batches.rows_of(draws, self._sampling) for draws in batch]
                self._add_scores(np.concatenate(rows), result)
            if whole:
                self._set_predicted(part, result)

        cut = batches.streamed(groups, max(1, int(1 / each)))
        for batch in cut:
            whole = batch is cut[-1]  # the full library rides with the last batch
            load = each * (sum(map(len, batch)) + whole)
            for part in parts:
                work = partial(build, batch, whole, part), partial(collect, batch, whole, part)
                yield Piece(*work, stage="large libraries", load=load)
