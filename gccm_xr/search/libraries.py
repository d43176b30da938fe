"""The libraries of each size: random draws, windows and runs."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gccm_xr.kernels.permutation import Permutation
from gccm_xr.kernels.pool import Members
from gccm_xr.kernels.sliding import Slide
from gccm_xr.search.units import Library

# Independent random streams under one seed.
LIBRARY_STREAM, PRED_STREAM, TEST_STREAM, SURROGATE_STREAM, BLOCK_STREAM = range(5)


@dataclass(frozen=True)
class Draws:
    """Some samples at some sizes. A sample's libraries are prefixes of one permutation."""

    n: int
    seed: int
    samples: range
    sizes: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.samples) * len(self.sizes)

    @property
    def members(self) -> int:
        return len(self.samples) * self.sizes[-1]

    def split(self, parts: float) -> Iterator[Draws]:
        """Batches of samples: at least so many, or one for each sample."""
        size = max(1, int(len(self.samples) / max(parts, 1)))
        for start in range(0, len(self.samples), size):
            yield replace(self, samples=self.samples[start : start + size])

    def _drawn(self, start: int, stop: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for sample in self.samples:
            permutation = Permutation(self.n, self.seed, LIBRARY_STREAM, sample)
            yield permutation.drawn(self.sizes[-1], start, stop)

    def ranks(self) -> np.ndarray:
        """Every rank in any of the libraries, ascending."""
        ranks = np.sort(np.concatenate([ranks for ranks, _ in self._drawn(0, self.n)]))
        return ranks[np.r_[True, ranks[1:] != ranks[:-1]]]

    def within(self, library: Library) -> Members:
        """Sample by sample, each size's library, as far as it lies in the given one."""
        parts = []
        for ranks, turns in self._drawn(*library.span):
            parts += np.split(library.positions_of(ranks), turns.searchsorted(self.sizes[:-1]))
        return Members.of(parts, [i % len(self.sizes) > 0 for i in range(len(self))])


@dataclass(frozen=True)
class RandomSampling:
    sizes: Sequence[int]
    samples: Sequence[int]  # by size, never rising
    seed: int

    def counts(self, n: int) -> list[int]:
        """By size, the number of libraries; 0 stands for the one library of all units."""
        return [count * (size < n) for size, count in zip(self.sizes, self.samples, strict=True)]

    def draws(self, n: int, above: int, up_to: int) -> Iterator[Draws]:
        """The libraries in a range of sizes, grouped by the sizes that a sample reaches."""
        counts = dict(zip(self.sizes, self.counts(n), strict=True))
        sizes = [size for size in self.sizes if above < size <= up_to and counts[size]]
        done = 0
        while sizes:
            if counts[sizes[-1]] > done:
                yield Draws(n, self.seed, range(done, counts[sizes[-1]]), tuple(sizes))
                done = counts[sizes[-1]]
            sizes.pop()


Shape = tuple[Slide, Slide]


@dataclass(frozen=True)
class WindowSampling:
    sizes: Sequence[tuple[int, int]]
    stride_ratio: float
    raster: tuple[int, ...]

    def shapes(self, n: int) -> list[Shape | None]:
        """By size, how its windows slide down and across; None for the one of all units."""

        def slide(side: int, extent: int) -> Slide:
            step = min(math.floor(1.5 + self.stride_ratio * side), extent)
            return Slide(side, step, (extent - side) // step + 1)

        height, width = self.raster
        return [
            None if size == self.raster else (slide(size[0], height), slide(size[1], width))
            for size in self.sizes
        ]

    def counts(self, n: int) -> list[int]:
        return [shape[0].number * shape[1].number if shape else 0 for shape in self.shapes(n)]

    def cells(self, ids: np.ndarray) -> np.ndarray:
        """The layout that `kernels.sliding.slide` takes."""
        cells = np.full(self.raster[::-1], len(ids), np.int32)
        cells.T[np.divmod(ids, self.raster[1])] = np.arange(len(ids))
        return cells


@dataclass(frozen=True)
class RunSampling:
    sizes: Sequence[int]

    def shapes(self, n: int) -> list[Shape | None]:
        return [(Slide(1, 1, 1), Slide(size, 1, n)) if size < n else None for size in self.sizes]

    def counts(self, n: int) -> list[int]:
        return [n * (size < n) for size in self.sizes]

    def cells(self, ids: np.ndarray) -> np.ndarray:
        return (np.arange(len(ids) + max(self.sizes), dtype=np.int32) % len(ids))[:, None]


Sampling = RandomSampling | WindowSampling | RunSampling


@dataclass(frozen=True)
class Windows:
    """Windows or runs, with the members of each listed."""

    sampling: WindowSampling | RunSampling
    shapes: tuple[Shape, ...]

    def __len__(self) -> int:
        return sum(down.number * across.number for down, across in self.shapes)

    @property
    def members(self) -> int:
        return sum(math.prod(side.number * side.length for side in shape) for shape in self.shapes)

    def split(self, parts: float) -> Iterator[Windows]:
        """Batches of one size each: at least so many, or one for each window."""
        most = max(1, int(len(self) / max(parts, 1)))
        for shape in self.shapes:
            yield from (Windows(self.sampling, (part,)) for part in split_shape(shape, most))

    def within(self, library: Library) -> Members:
        cells, parts = self.sampling.cells(library.ids), []
        for down, across in self.shapes:
            for top, left in itertools.product(down.starts, across.starts):
                inside = cells[left : left + across.length, top : top + down.length]
                parts.append(inside[inside < len(library.ids)])
        return Members.of(parts)


def split_shape(shape: Shape, most: int) -> Iterator[Shape]:
    """Cut a size's windows, in their order, into parts of at most `most`."""

    def parts(slide: Slide, size: int) -> Iterator[Slide]:
        for start in range(0, slide.number, size):
            yield slide._replace(number=min(size, slide.number - start), first=slide.starts[start])

    down, across = shape
    for rows in parts(down, max(1, most // across.number)):
        yield from ((rows, columns) for columns in parts(across, most))
