"""Cutting a sampling's libraries into batches, whatever the cluster that will run them."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gccm_xr.kernels.pool import Members
from gccm_xr.search.libraries import (
    Draws,
    RandomSampling,
    RunSampling,
    Sampling,
    Shape,
    Windows,
    WindowSampling,
    split_shape,
)
from gccm_xr.search.rule import Costs
from gccm_xr.search.units import Library
from gccm_xr.tasks import packed

SHORTEST_TASK = 4e7
MOST_TASKS = 128
LISTED_MEMBERS = 500_000
_SLIDING_LIBRARIES = 1 << 16
_SLIDING_STEP = 0.5


@dataclass(frozen=True)
class Slides:
    """Windows or runs that go through the sliding kernel together."""

    shapes: tuple[Shape, ...]
    cost: float
    members = 0  # none are listed

    def __len__(self) -> int:
        return sum(down.number * across.number for down, across in self.shapes)


@dataclass(frozen=True)
class Bundle:
    """Batches that share one table of distances, and after them perhaps the full library."""

    batches: tuple[Draws | Windows, ...]
    whole: int  # its number of units, or 0

    def __len__(self) -> int:
        return sum(map(len, self.batches)) + bool(self.whole)

    @property
    def members(self) -> int:
        return sum(batch.members for batch in self.batches) + self.whole

    def within(self, library: Library) -> Members:
        lists = [batch.within(library) for batch in self.batches]
        return Members.joined([*lists, library.everything()] if self.whole else lists)


def task_length(total_cost: float) -> float:
    return max(SHORTEST_TASK, total_cost / MOST_TASKS)


def rows_of(draws: Draws, sampling: Sampling) -> np.ndarray:
    """The libraries' numbers, which count through the sizes and then through the samples."""
    starts = np.cumsum([0, *sampling.counts(draws.n)])
    sizes = np.searchsorted(sampling.sizes, draws.sizes)
    return (np.array(draws.samples)[:, None] + starts[sizes]).ravel()


def cost_of(batch: Draws | Windows | Slides | Bundle, costs: Costs) -> float:
    return batch.cost if isinstance(batch, Slides) else costs.of(len(batch), batch.members)


def listed(
    sampling: Sampling, n: int, costs: Costs, most: int | None = None, up_to: int | None = None
) -> list[tuple[Draws | Windows, np.ndarray]]:
    """Batches that list at most about `most` members, with their libraries' numbers."""
    most = most or int(SHORTEST_TASK / costs.listing)
    groups: list[Draws] | list[Windows]
    if isinstance(sampling, RandomSampling):
        groups = list(sampling.draws(n, 0, up_to or n))
    else:
        groups = [Windows(sampling, (shape,)) for shape in filter(None, sampling.shapes(n))]
    length = max(task_length(sum(cost_of(group, costs) for group in groups)), 10 * costs.batch)

    def parts(batch: Draws | Windows) -> float:
        return max(batch.members / most, cost_of(batch, costs) / length)

    cut: list[Draws | Windows] = []
    for batch in (batch for group in groups for batch in group.split(parts(group))):
        if cut and isinstance(cut[-1], Windows) and isinstance(batch, Windows):
            joined = Windows(batch.sampling, cut[-1].shapes + batch.shapes)
            if parts(joined) <= 1:  # so that small sizes share what a batch costs
                cut[-1] = joined
                continue
        cut.append(batch)
    return [
        (batch, rows_of(batch, sampling) if isinstance(batch, Draws) else rows)
        for batch, rows in numbered(cut)
    ]


def bundled(sampling: Sampling, n: int, costs: Costs) -> list[tuple[Bundle, np.ndarray]]:
    """As `listed`, in as few bundles as their lists allow. The last has the full library."""
    most = max(int(SHORTEST_TASK / costs.listing), n)
    work = listed(sampling, n, costs._replace(batch=math.inf), most)
    groups, bundles = packed(work, lambda each: each[0].members, most), []
    for group in groups:
        bundle = Bundle(tuple(batch for batch, _ in group), whole=n if group is groups[-1] else 0)
        bundles.append((bundle, np.concatenate([np.empty(0, int), *(rows for _, rows in group)])))
    return bundles


def numbered[Batch: Draws | Windows | Slides](
    cut: Sequence[Batch],
) -> Iterator[tuple[Batch, np.ndarray]]:
    """Each of consecutive batches, with its libraries' numbers."""
    for batch, end in zip(cut, itertools.accumulate(map(len, cut)), strict=True):
        yield batch, np.arange(end - len(batch), end)


def sliding(
    sampling: WindowSampling | RunSampling, n: int, n_pred: int, k: int, lags: int, costs: Costs
) -> list[Slides | Windows]:
    """Batches in the libraries' order. A size with few windows gives each a tree instead."""

    def slides(shape: Shape) -> Slides:
        down, across = shape
        height, width = (side.length + side.step * side.number for side in shape)
        steps = height * width + down.number * (width + across.number) * k
        return Slides((shape,), n_pred * _SLIDING_STEP * (steps + n * lags / 5))

    batches: list[Slides | Windows] = []
    for shape in filter(None, sampling.shapes(n)):
        windows = Windows(sampling, (shape,))
        if costs.batch + cost_of(windows, costs) < slides(shape).cost:
            batches += windows.split(windows.members / LISTED_MEMBERS)
            continue
        for part in map(slides, split_shape(shape, 4 * _SLIDING_LIBRARIES)):
            last = batches[-1] if batches else None
            if isinstance(last, Slides) and len(last) + len(part) <= _SLIDING_LIBRARIES:
                # Sizes that go together share their distances.
                batches[-1] = Slides(last.shapes + part.shapes, last.cost + part.cost)
            else:
                batches.append(part)
    return batches


def streamed(groups: list[Draws], most: int) -> list[list[Draws]]:
    """Batches of at most `most` libraries, one sample to a `Draws`; at least one batch."""
    samples: list[Draws] = []
    for group in groups:
        for start in range(0, len(group.sizes), most):
            samples += replace(group, sizes=group.sizes[start : start + most]).split(math.inf)
    return packed(samples, len, most)
