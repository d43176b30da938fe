"""Library sizes and sample counts: their defaults, and the limits on what a call may ask."""

import math
from collections.abc import Sequence

import numpy as np

from gccm_xr.estimators import kind_of
from gccm_xr.options import Options
from gccm_xr.search.libraries import RandomSampling, RunSampling, Sampling, WindowSampling
from gccm_xr.search.limits import USE_RANDOM

_SIZES = 10
_MOST_SAMPLES, _FEWEST_SAMPLES = 100, 3
MAX_SLIDING_CELLS = 16_000_000
MAX_MEMBERS = 10**11


def _default_windows(shape: Sequence[int], k: int) -> list[tuple[int, int]]:
    sides = np.ceil(np.outer(np.arange(1, _SIZES + 1), shape) / _SIZES).astype(int).tolist()
    return list({rows: columns for rows, columns in sides if rows * columns > k}.items())


def check_sizes(options: Options, shape: Sequence[int], k: int) -> None:
    """Refuse, before any data is read, sizes that the map's shape rules out."""
    if options.sampling != "random" and math.prod(shape) > MAX_SLIDING_CELLS:
        raise ValueError(
            f"sampling={options.sampling!r} is limited to {MAX_SLIDING_CELLS:,} cells, and the "
            f"map has {math.prod(shape):,}; {USE_RANDOM}"
        )
    sizes = options.lib_sizes or []
    samples = options.sampling == "random" and options.samples
    if samples and samples * (sizes[-1] if sizes else math.prod(shape) // 5) > MAX_MEMBERS:
        raise ValueError(
            f"samples={options.samples} of the largest libraries would hold more units than the "
            f"limit of {MAX_MEMBERS:.0e}; leave samples out, or give smaller lib_sizes"
        )
    # Published curves of runs start below k, where every unit of a run is a neighbour.
    for size in sizes[-1:] if options.sampling == "run" else sizes:
        if np.prod(size, dtype=float) <= k:
            raise ValueError(f"lib_sizes holds {size}, but a library needs more than k={k} units")
        if options.sampling == "window" and (size[0] > shape[0] or size[1] > shape[1]):
            raise ValueError(f"lib_sizes holds a window of {size}, but the raster is {shape}")
        if options.sampling != "window" and size > math.prod(shape):
            raise ValueError(
                f"lib_sizes holds {size}, but the limit is the {math.prod(shape):,} units of the "
                "map, less any that are missing"
            )


def choose_libraries(
    options: Options, shape: tuple[int, ...], n: int, k: int, most: int
) -> Sampling:
    """The libraries for links whose smallest has `n` library units, and whose largest k is `k`.

    `most` bounds the default number of samples.
    """
    sizes = options.lib_sizes
    if options.sampling == "window":
        return WindowSampling(sizes or _default_windows(shape, k), options.stride_ratio, shape)
    if sizes and sizes[-1] > n:
        raise ValueError(f"lib_sizes holds {sizes[-1]}, but the limit is the {n} valid units")
    smallest = max(k + 1, min(max(10, 2 * k), n // 4))
    if options.sampling == "run":
        spaced = np.linspace(max(smallest, n // 50), n, _SIZES)
        return RunSampling(sizes or np.unique(spaced.round().astype(int)).tolist())
    sizes = sizes or np.unique(np.geomspace(smallest, n, _SIZES).round().astype(int)).tolist()
    units = kind_of(options).sampled_units
    fitting = (max(_FEWEST_SAMPLES, min(_MOST_SAMPLES, most, units // size)) for size in sizes)
    return RandomSampling(sizes, [options.samples or count for count in fitting], options.seed)
