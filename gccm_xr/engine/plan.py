"""Cutting a search into pieces of useful length, whatever the cluster that will run them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from dask.delayed import Delayed

from gccm_xr.engine import stream
from gccm_xr.engine.atlas import Atlas
from gccm_xr.engine.libraries import (
    Draws,
    RandomSampling,
    RunSampling,
    Sampling,
    Shape,
    Windows,
    WindowSampling,
    split_shape,
)
from gccm_xr.engine.search import Library, Queries, Rule, Search, skill
from gccm_xr.engine.tasks import constant, reduce, task
from gccm_xr.kernels import lanes, sliding, tree
from gccm_xr.kernels.moments import MOMENTS, correlation, moments
from gccm_xr.kernels.pool import Packets
from gccm_xr.kernels.simplex import predict

Arrays = tuple[np.ndarray, ...]

# Costs are rough nanoseconds. They only decide how work is cut, and between exact searches.
_SHORTEST_TASK = 4e7
_MOST_TASKS = 128
_MEMBER_COST = 100
_FOREST_MEMBERS = 400_000
_SLIDING_LIBRARIES = 1 << 16
# What one pass over the tiles may hold: gathered libraries, or each partial result of a merge.
GATHER_BYTES = 256e6
MERGE_BYTES = 48e6


@dataclass(frozen=True)
class Piece:
    """Work that is saved and resumed as one."""

    build: Callable[[], tuple[Delayed, Sequence[Delayed]]]  # its result, and steps towards it
    collect: Callable[[Arrays], None]
    stage: str = "libraries"
    load: float = 0.0  # its share of the memory of one pass


@dataclass
class Outcome:
    """What a search finds."""

    ids: np.ndarray  # of the predicted units
    observed: np.ndarray  # (unit, cause)
    predicted: np.ndarray  # (unit, k, cause), from the full library
    rho: list[np.ndarray] = field(default_factory=list)  # by size, (library, cause)


def _add(parts: list[np.ndarray]) -> np.ndarray:
    return sum(parts[1:], parts[0])


def _alone(array: np.ndarray) -> Arrays:
    return (array,)


def _rho(sums: np.ndarray) -> Arrays:
    return (correlation(sums),)


def _tree_skill(
    library: Library, packets: Packets, rule: Rule, *, batch: Draws | Windows, part: range
) -> np.ndarray:
    return skill(batch.forest(library), library.values, packets.part(part), rule)


def _sliding_skill(
    library: Library,
    packets: Packets,
    rule: Rule,
    *,
    sampling: WindowSampling | RunSampling,
    shapes: list[Shape],
    part: range,
) -> np.ndarray:
    cells = sampling.cells(library.ids)
    return sliding.slide(library.pool, library.values, cells, shapes, packets.part(part), *rule)


def _predict_each(keys: np.ndarray, values: np.ndarray, ks: Sequence[int]) -> np.ndarray:
    return np.concatenate([predict(keys[:, :k], values) for k in ks], axis=1)


def _predict_whole(
    library: Library, packets: Packets, rule: Rule, *, part: range, ks: Sequence[int]
) -> Arrays:
    keys = tree.search(library.whole(), packets.part(part), *rule)
    return (_predict_each(keys[0], library.values, ks),)


def _score_merged(nearest: stream.Nearest, packets: Packets, *, ks: Sequence[int]) -> Arrays:
    """The moments of every library, and the last one's predictions."""
    sums = moments(predict(nearest.keys, nearest.values), packets.observed)
    return sums, _predict_each(nearest.keys[-1], nearest.values, ks)


class Plan:
    """The pieces of one search: its full library and, if given, those of a sampling."""

    def __init__(
        self, atlas: Atlas, search: Search, queries: Queries, sampling: Sampling | None
    ) -> None:
        self._atlas, self._search, self._sampling = atlas, search, sampling
        self._queries, self._n = queries, search.lib.census.n
        self._packets = constant(queries.packets)
        self._rule = search.rule(atlas.space)
        self._causes = len(search.reading.targets)
        self._counts = sampling.counts(self._n) if sampling else []
        self._starts = np.cumsum([0, *self._counts])
        self._predicted = np.tile(queries.packets.observed, (1, len(search.ks), 1))
        # Random libraries add up moments; sliding ones are too many, and arrive as rho.
        shape = (MOMENTS,) if isinstance(sampling, RandomSampling) else ()
        self._scores = np.zeros((self._starts[-1], self._causes, *shape))
        self._query_cost = len(queries.ids) * (10 * search.lags + 6 * search.k + 5 * self._causes)

    def pieces(self) -> Iterator[Piece]:
        sampling, capacity = self._sampling, self._search.capacity
        large: list[Draws] = []
        if isinstance(sampling, RandomSampling):
            yield from self._random(list(sampling.draws(self._n, 0, capacity)))
            large = list(sampling.draws(self._n, capacity, self._n))
        elif sampling:
            yield from self._sliding(sampling)
        yield from self._streamed(large) if self._n > capacity else self._whole()

    def outcome(self) -> Outcome:
        """Call once every piece has been collected."""
        rho = correlation(self._scores) if self._scores.ndim == 3 else self._scores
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

    def _summed(
        self, finish: Callable, function: Callable, pool: Delayed, blocks: float, **constants: Any
    ) -> tuple[Delayed, list[Delayed]]:
        inputs = pool, self._packets, self._rule
        steps = [task(function, *inputs, part=part, **constants) for part in self._parts(blocks)]
        return task(finish, reduce(_add, steps)), steps

    def _rows(self, draws: Draws) -> np.ndarray:
        assert self._sampling is not None
        sizes = np.searchsorted(self._sampling.sizes, draws.sizes)
        return (np.array(draws.samples)[:, None] + self._starts[sizes]).ravel()

    def _add_scores(self, rows: np.ndarray, result: Arrays) -> None:
        self._scores[rows] += result[0][: len(rows)]

    def _set_predicted(self, part: range, result: Arrays) -> None:
        self._predicted[part.start : part.stop] = result[-1]

    def _whole(self) -> Iterator[Piece]:
        def build(part: range) -> tuple[Delayed, list[Delayed]]:
            inputs = self._pool, self._packets, self._rule
            return task(_predict_whole, *inputs, part=part, ks=self._search.ks), []

        length = max(_SHORTEST_TASK, 3 * self._n * _MEMBER_COST)  # each task plants the tree
        for part in self._parts(min(10 * self._query_cost / length, _MOST_TASKS)):
            yield Piece(partial(build, part), partial(self._set_predicted, part))

    def _random(self, groups: list[Draws]) -> Iterator[Piece]:
        def cost(draws: Draws) -> float:
            return len(draws) * self._query_cost + draws.members * _MEMBER_COST

        def build(draws: Draws) -> tuple[Delayed, list[Delayed]]:
            pool = self._gather(task(draws.ranks)) if gathered else self._pool
            blocks = len(draws) * self._query_cost / max(length, 2 * draws.members * _MEMBER_COST)
            return self._summed(_alone, _tree_skill, pool, blocks, batch=draws)

        gathered = self._n > self._search.capacity
        length = max(_SHORTEST_TASK, sum(map(cost, groups)) / _MOST_TASKS)
        members = min(_FOREST_MEMBERS, self._search.capacity)
        for group in groups:
            # Gathering costs a task for every tile, so its batches are as large as can be.
            by_time = 0 if gathered else cost(group) / length
            for draws in group.split(max(group.members / members, by_time)):
                load = gathered * draws.members * self._search.unit_values * 8 / GATHER_BYTES
                collect = partial(self._add_scores, self._rows(draws))
                yield Piece(partial(build, draws), collect, load=load)

    def _sliding_cost(self, shape: Shape, cells: int) -> float:
        down, across = shape
        width = across.length + across.step * across.number
        height = down.length + down.step * down.number
        steps = (
            min(cells, 2 * height * width) + down.number * (width + across.number) * self._search.k
        )
        return len(self._queries.ids) * (0.5 * steps + 0.1 * self._n * self._search.lags)

    def _sliding(self, sampling: WindowSampling | RunSampling) -> Iterator[Piece]:
        cells = math.prod(self._atlas.space.shape)
        jobs: list[tuple[list[Shape] | Windows, int, float]] = []  # work, libraries, cost
        for shape in filter(None, sampling.shapes(self._n)):
            area = shape[0].length * shape[1].length
            by_tree = self._query_cost + min(area, self._n) * _MEMBER_COST
            if by_tree * shape[0].number * shape[1].number < self._sliding_cost(shape, cells):
                for down, across in split_shape(shape, max(1, _FOREST_MEMBERS // area)):
                    count = down.number * across.number
                    jobs.append((Windows(sampling, (down, across)), count, count * by_tree))
                continue
            for part in split_shape(shape, 4 * _SLIDING_LIBRARIES):
                shapes, count = [part], part[0].number * part[1].number
                cost = self._sliding_cost(part, cells)
                if (
                    jobs
                    and isinstance(jobs[-1][0], list)
                    and jobs[-1][1] + count <= _SLIDING_LIBRARIES
                ):
                    earlier: Any = jobs.pop()  # sizes that go together share their distances
                    shapes, count, cost = [*earlier[0], part], earlier[1] + count, earlier[2] + cost
                jobs.append((shapes, count, cost))

        def build(work: list[Shape] | Windows, blocks: float) -> tuple[Delayed, list[Delayed]]:
            if isinstance(work, Windows):
                return self._summed(_rho, _tree_skill, self._pool, blocks, batch=work)
            constants = {"sampling": sampling, "shapes": work}
            return self._summed(_rho, _sliding_skill, self._pool, blocks, **constants)

        length = max(2 * _SHORTEST_TASK, sum(cost for *_, cost in jobs) / _MOST_TASKS)
        done = 0
        for work, count, cost in jobs:
            collect = partial(self._add_scores, np.arange(done, done + count))
            yield Piece(partial(build, work, cost / length), collect)
            done += count

    def _streamed(self, groups: list[Draws]) -> Iterator[Piece]:
        search = self._search
        packet_bytes = lanes.LANES * search.k * 8 * (2 + self._causes)
        parts = self._parts(math.ceil(len(self._predicted) * packet_bytes / MERGE_BYTES))
        each = len(parts[0]) * packet_bytes / MERGE_BYTES
        most = max(1, int(1 / each))
        batches: list[list[Draws | None]] = [[]]  # None is the full library, and comes last
        for group in groups:
            for start in range(0, len(group.sizes), most):
                some = replace(group, sizes=group.sizes[start : start + most])
                for draws in some.split(len(some.samples) / (most // len(some.sizes))):
                    if sum(map(len, filter(None, batches[-1]))) + len(draws) > most:
                        batches.append([])
                    batches[-1].append(draws)
        batches[-1].append(None)

        def build(batch: list[Draws | None], part: range) -> tuple[Delayed, list[Delayed]]:
            # A sample at a time, so that a tile's trees never hold more than the tile.
            singles = [d for draws in filter(None, batch) for d in draws.split(math.inf)]
            planters = [draws.forest for draws in singles] + [Library.whole] * (None in batch)
            packets = task(Packets.part, self._packets, part=part)
            search_tile = partial(
                task, stream.search_tile, planters=planters, capacity=search.capacity
            )
            inputs = self._atlas.inputs(search.lib, search.reading)
            steps = [search_tile(*lazy, packets, self._rule, **fixed) for lazy, fixed in inputs]
            return task(_score_merged, reduce(stream.merge, steps), packets, ks=search.ks), steps

        def collect(batch: list[Draws | None], part: range, result: Arrays) -> None:
            if rows := [self._rows(draws) for draws in filter(None, batch)]:
                self._add_scores(np.concatenate(rows), result)
            if None in batch:
                self._set_predicted(part, result)

        for batch in batches:
            load = each * sum(len(draws) if draws else 1 for draws in batch)
            for part in parts:
                work = partial(build, batch, part), partial(collect, batch, part)
                yield Piece(*work, stage="large libraries", load=load)
