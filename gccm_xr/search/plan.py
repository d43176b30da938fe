"""The Dask tasks of one search, in pieces that are saved and resumed one by one."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from gccm_xr.data.reader import Columns, Reader, UnitSet
from gccm_xr.kernels import sliding
from gccm_xr.run import LARGE_LIBRARIES, Arrays, Piece, Steps, memory_share
from gccm_xr.search import batches, stream
from gccm_xr.search.batches import Bundle, Slides
from gccm_xr.search.estimator import Estimator, estimated
from gccm_xr.search.libraries import Draws, RandomSampling, Sampling
from gccm_xr.search.neighbours import Index, Neighbours
from gccm_xr.search.rule import Rule
from gccm_xr.search.units import Library, Queries
from gccm_xr.tasks import constant, reduce, task

# Shares of a worker's memory: for a library in one task; and, in one pass over the tiles, for
# gathered libraries and for each partial result of a merge. With 1.5 GB, 10^8 cells peak at 1.1.
_LIBRARY_SHARE, _GATHER_SHARE, _MERGE_SHARE = 0.064, 0.2, 0.032

Variants = tuple[Estimator, ...]


@dataclass(frozen=True, eq=False)
class Search:
    """Neighbours in one embedding, shared by every target that has the same valid units."""

    columns: Columns
    lib: UnitSet
    pred: UnitSet
    n_pred: int  # how many of them to predict
    rule: Rule
    variants: Variants  # of one estimator; only the first is scored on sampled libraries

    @cached_property
    def unit_values(self) -> int:
        """The numbers held for each library unit, bookkeeping included."""
        return self.columns.unit_bytes // 8 + 4

    @property
    def capacity(self) -> int:
        """The most library units that one task holds."""
        return max(1, round(memory_share(_LIBRARY_SHARE) / 8) // self.unit_values)


class Outcome(NamedTuple):
    estimates: np.ndarray  # (variant, target, unit), from the full library
    scores: list[np.ndarray]  # by size, (library, target)


class _Job(NamedTuple):
    """A piece whose value is a pair: totals by library, and any estimates of the full library."""

    piece: Piece
    libraries: np.ndarray  # the numbers of those that it totals
    span: slice | None  # the units that it estimates


def run_search(
    reader: Reader, search: Search, queries: Queries, sampling: Sampling | None
) -> Steps[Outcome]:
    jobs = list(_Plan(reader, search, queries, sampling).jobs())
    values = yield {number: job.piece for number, job in enumerate(jobs)}

    counts = sampling.counts(search.lib.n) if sampling else []
    totals = estimates = None
    for number, job in enumerate(jobs):
        by_library, of_full_library = values[number]
        if len(job.libraries):
            if totals is None:
                totals = np.zeros((sum(counts), *by_library.shape[1:]))
            totals[job.libraries] += by_library[: len(job.libraries)]
        if job.span:
            if estimates is None:
                estimates = np.empty((*of_full_library.shape[:-1], len(queries.ids)))
            estimates[..., job.span] = of_full_library
    if totals is None:
        totals = np.empty((0, len(queries.observed)))
    elif isinstance(sampling, RandomSampling):  # windows are too many, and arrive as scores
        totals = search.variants[0].score(totals)
    assert estimates is not None
    return Outcome(estimates, np.split(totals, np.cumsum(counts, dtype=int))[:-1])


class _Totals(NamedTuple):
    sums: Any  # (library, target, sum)
    estimates: list[np.ndarray]  # by block of units, from the last library, if they are kept


def _totals(
    blocks: Iterable[tuple[Queries, list[np.ndarray]]], estimator: Estimator, keep_last: bool
) -> _Totals:
    sums: Any = 0
    kept = []
    for block, by_variant in blocks:
        sums += estimator.sums(by_variant[0], block.observed)
        if keep_last:
            kept.append(np.array([estimates[-1] for estimates in by_variant]))
    return _Totals(sums, kept)


def _add(parts: list[_Totals]) -> _Totals:
    estimates = [block for part in parts for block in part.estimates]
    return _Totals(sum(part.sums for part in parts), estimates)


def _finish(totals: _Totals, *, scored_by: Estimator | None = None) -> Arrays:
    """The value of a `_Job`."""
    by_library = scored_by.score(totals.sums) if scored_by else totals.sums
    return by_library, np.concatenate(totals.estimates or [np.empty(0)], axis=-1)


def _index(library: Library, rule: Rule, *, batch: Any) -> Index:
    return Index(library, rule, batch and batch.within(library))


def _skill(
    index: Index, queries: Queries, *, span: slice, variants: Variants, last: bool
) -> _Totals:
    return _totals(estimated(variants, index, queries.block(span)), variants[0], last)


def _listed_skill(library: Library, queries: Queries, rule: Rule, *, batch: Any, **how: Any) -> Any:
    return _skill(_index(library, rule, batch=batch), queries, **how)


def _sliding_skill(
    library: Library, queries: Queries, rule: Rule, *, batch: Slides, sampling: Any, span: slice
) -> _Totals:
    cells, packets = sampling.cells(library.ids), queries.block(span).packets
    sums = sliding.slide(library.pool, library.values, cells, batch.shapes, packets, *rule.nearest)
    return _Totals(sums, [])


def _merged_skill(nearest: stream.Nearest, block: Queries, *, variants: Variants) -> Arrays:
    neighbours = Neighbours(nearest.keys, nearest.values, block.observed)
    by_variant = [variant.estimate(neighbours.first(variant.k)) for variant in variants]
    return _finish(_totals([(block, by_variant)], variants[0], keep_last=True))


class _Plan:
    """Cuts a search's full library, and those of any sampling, into jobs."""

    def __init__(
        self, reader: Reader, search: Search, queries: Queries, sampling: Sampling | None
    ) -> None:
        self._reader, self._search, self._sampling = reader, search, sampling
        self._queries, self._n, self._targets = queries, search.lib.n, len(queries.observed)
        self._shared_queries, self._rule = constant(queries), constant(search.rule)
        lags = search.rule.metric.lags
        per_neighbour = sum(variant.cost(lags, self._targets) for variant in search.variants)
        self._costs = search.rule.costs(self._n, search.n_pred, self._targets, per_neighbour)

    def jobs(self) -> Iterator[_Job]:
        search, sampling, n = self._search, self._sampling, self._n
        random = isinstance(sampling, RandomSampling)
        if n > search.capacity and not search.variants[0].in_one_task:
            large = []
            if isinstance(sampling, RandomSampling):
                # Gathering costs a task for every tile, so these batches are as large as can be.
                most = min(batches.LISTED_MEMBERS, search.capacity)
                costs = self._costs._replace(batch=math.inf)
                yield from self._scored(batches.listed(sampling, n, costs, most, most), True)
                large = list(sampling.draws(n, most, n))
            elif sampling:
                yield from self._in_memory(sampling)
            yield from self._streamed(large)
        elif sampling and (search.rule.scan or (random and search.rule.scans(n))):
            yield from self._scored(batches.bundled(sampling, n, self._costs))
        else:
            yield from self._in_memory(sampling) if sampling else ()
            yield from self._full_library()

    @cached_property
    def _pool(self) -> Delayed:
        return self._gather(None)

    def _gather(self, ranks: Delayed | None) -> Delayed:
        units = self._reader.gather(self._search.lib, self._search.columns, ranks)
        return task(Library, units, self._rule)

    def _spans(self, cost: float, members: int, task_length: float) -> list[slice]:
        """Blocks of predicted units, each worth a task, given that it lists the members again."""
        listing = members * self._costs.listing
        count = (self._costs.batch + cost - listing) / max(task_length, 4 * listing)
        return self._queries.spans(self._search.n_pred / max(1, round(count)))

    def _in_memory(self, sampling: Sampling) -> Iterator[_Job]:
        search, n, costs = self._search, self._n, self._costs
        if isinstance(sampling, RandomSampling) or not search.variants[0].slides:
            return self._scored(batches.listed(sampling, n, costs))
        lags = search.rule.metric.lags
        cut = batches.sliding(sampling, n, search.n_pred, search.rule.k, lags, costs)
        return self._scored(list(batches.numbered(cut)))

    def _skills(self, pool: Delayed, batch: Any, spans: list[slice]) -> list[Delayed]:
        """By block of predicted units, the totals of a batch; None is the full library."""
        inputs, variants = (pool, self._shared_queries, self._rule), self._search.variants
        if isinstance(batch, Slides):
            skill = partial(task, _sliding_skill, *inputs, batch=batch, sampling=self._sampling)
        elif isinstance(batch, Bundle):  # listed once, for every block
            index = task(_index, pool, self._rule, batch=batch)
            skill = partial(task, _skill, index, inputs[1], variants=variants, last=batch.whole > 0)
        else:
            how = {"batch": batch, "variants": variants, "last": batch is None}
            skill = partial(task, _listed_skill, *inputs, **how)
        return [skill(span=span) for span in spans]

    def _scored(
        self, work: Sequence[tuple[Any, np.ndarray]], gathered: bool = False
    ) -> Iterator[_Job]:
        """A job for each batch. If `gathered`, it reads only the units of its own libraries."""
        search = self._search
        scored_by = None if isinstance(self._sampling, RandomSampling) else search.variants[0]
        costs = [batches.cost_of(batch, self._costs) for batch, _ in work]
        length = batches.task_length(sum(costs))

        def build(batch: Any, cost: float) -> tuple[Delayed, list[Delayed]]:
            pool = self._gather(task(Draws.ranks, constant(batch))) if gathered else self._pool
            steps = self._skills(pool, batch, self._spans(cost, batch.members, length))
            return task(_finish, reduce(_add, steps), scored_by=scored_by), steps

        for (batch, libraries), cost in zip(work, costs, strict=True):
            load = (
                gathered * batch.members * search.columns.unit_bytes / memory_share(_GATHER_SHARE)
            )
            span = slice(None) if isinstance(batch, Bundle) and batch.whole else None
            yield _Job(Piece(partial(build, batch, cost), load=load), libraries, span)

    def _full_library(self) -> Iterator[_Job]:
        def build(span: slice) -> tuple[Delayed, list[Delayed]]:
            return task(_finish, *self._skills(self._pool, None, [span])), []

        cost = self._costs.of(10, self._n)  # one large library is slower than many small ones
        for span in self._spans(cost, self._n, batches.task_length(cost)):
            yield _Job(Piece(partial(build, span)), np.empty(0, int), span)

    def _streamed(self, groups: list[Draws]) -> Iterator[_Job]:
        """Libraries too large for one task. The full one rides with the last batch."""
        search, sampling = self._search, self._sampling
        library_bytes = search.n_pred * search.rule.k * 8 * (2 + self._targets)
        library_load = library_bytes / memory_share(_MERGE_SHARE)
        spans = self._queries.spans(search.n_pred / math.ceil(library_load))

        def build(batch: list[Draws], full: bool, span: slice) -> tuple[Delayed, list[Delayed]]:
            listers = [draws.within for draws in batch] + [Library.everything] * full
            block = task(Queries.block, self._shared_queries, span=span)
            options = {"listers": listers, "capacity": search.capacity}
            steps = [
                task(stream.search_tile, *arguments, block, self._rule, **options)
                for arguments in self._reader.inputs(search.lib, search.columns)
            ]
            nearest = reduce(stream.merge, steps)
            return task(_merged_skill, nearest, block, variants=search.variants), steps

        cut = batches.streamed(groups, max(1, int(len(spans) / library_load)))
        for batch in cut:
            full = batch is cut[-1]
            rows = [batches.rows_of(draws, sampling) for draws in batch if sampling]
            libraries = np.concatenate([np.empty(0, int), *rows])
            load = library_load / len(spans) * (len(libraries) + full)
            for span in spans:
                piece = Piece(partial(build, batch, full, span), LARGE_LIBRARIES, load)
                yield _Job(piece, libraries, span if full else None)
