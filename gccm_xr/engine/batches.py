"""Cutting a sampling's libraries into batches, whatever the cluster that will run them.

Costs are rough nanoseconds. They only decide how work is cut, and between exact searches.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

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

SHORTEST_TASK = 4e7
MOST_TASKS = 128
LISTED_MEMBERS = 400_000
_SLIDING_LIBRARIES = 1 << 16
_SLIDING_STEP = 0.5


@dataclass(frozen=True)
class Costs:
    """What one library costs: for itself, and for each of its members."""

    library: float
    member: float

    def of(self, batch: Draws | Windows) -> float:
        return len(batch) * self.library + batch.members * self.member


@dataclass(frozen=True)
class Slides:
    """Windows or runs that go through the sliding kernel together."""

    shapes: tuple[Shape, ...]
    cost: float

    def __len__(self) -> int:
        return sum(down.number * across.number for down, across in self.shapes)


def task_length(total_cost: float) -> float:
    return max(SHORTEST_TASK, total_cost / MOST_TASKS)


def rows_of(draws: Draws, sampling: Sampling) -> np.ndarray:
    """The libraries' numbers, which count through the sizes and then through the samples."""
    starts = np.cumsum([0, *sampling.counts(draws.n)])
    sizes = np.searchsorted(sampling.sizes, draws.sizes)
    return (np.array(draws.samples)[:, None] + starts[sizes]).ravel()


def listed(
    sampling: Sampling, n: int, costs: Costs, most: int = LISTED_MEMBERS, up_to: int | None = None
) -> Iterator[tuple[Draws | Windows, np.ndarray]]:
    """Batches that list about `most` members, or fewer to be short, with their numbers."""
    groups: list[Draws] | list[Windows]
    if isinstance(sampling, RandomSampling):
        groups = list(sampling.draws(n, 0, up_to or n))
    else:
        groups = [Windows(sampling, shape) for shape in filter(None, sampling.shapes(n))]
    length, done = task_length(sum(map(costs.of, groups))), 0
    for group in groups:
        for batch in group.split(max(group.members / most, costs.of(group) / length)):
            consecutive = np.arange(done, done + len(batch))
            yield batch, rows_of(batch, sampling) if isinstance(batch, Draws) else consecutive
            done += len(batch)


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
        windows = Windows(sampling, shape)
        if costs.of(windows) < slides(shape).cost:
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
    batches: list[list[Draws]] = [[]]
    for group in groups:
        for start in range(0, len(group.sizes), most):
            for draws in replace(group, sizes=group.sizes[start : start + most]).split(math.inf):
                if sum(map(len, batches[-1])) + len(draws) > most:
                    batches.append([])
                batches[-1].append(draws)
    return batches
