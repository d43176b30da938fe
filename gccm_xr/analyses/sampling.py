"""Library sizes and sample counts: their defaults, and the limits on what a call may ask."""

import math
from collections.abc import Sequence

import numpy as np

from gccm_xr.analyses.settings import Settings
from gccm_xr.engine.libraries import RandomSampling, RunSampling, Sampling, WindowSampling
from gccm_xr.engine.search import Search

_SIZES = 10
_MOST_SAMPLES, _FEWEST_SAMPLES = 100, 3
# By default, a size's samples hold about this many units at most. Its mean rho is then surer
# than that of 100 small libraries. An S-map weighs every member, so its libraries agree sooner.
_SAMPLED_UNITS = {"simplex": 250_000, "smap": 100_000}
MAX_SLIDING_CELLS = 16_000_000
MAX_SLIDING_VALUES = 40_000_000
MAX_PREDICTED_VALUES = 50_000_000
MAX_UNSAMPLED_CELLS = 50_000_000
MAX_MEMBERS = 10**11
MAX_WHOLE_MAP = 4_200_000
MAX_WEIGHTS = 10**13
MAX_LIBRARIES = 50_000_000
MAX_PREDICTIONS = 10**12
LESS = (
    "give pred a count such as 2000, ask for fewer sizes or samples, raise stride_ratio, "
    "or use sampling='random'"
)
_INSTEAD = "use sampling='random', which works at any size"


def _default_windows(shape: Sequence[int], k: int) -> list[tuple[int, int]]:
    sides = np.ceil(np.outer(np.arange(1, _SIZES + 1), shape) / _SIZES).astype(int).tolist()
    return list({rows: columns for rows, columns in sides if rows * columns > k}.items())


def check_map(settings: Settings, shape: Sequence[int], k: int) -> None:
    """Refuse, before any data is read, sizes that the map's shape rules out."""
    if settings.sampling != "random" and math.prod(shape) > MAX_SLIDING_CELLS:
        raise ValueError(
            f"sampling={settings.sampling!r} is limited to {MAX_SLIDING_CELLS:,} cells, and the "
            f"map has {math.prod(shape):,}; {_INSTEAD}"
        )
    sizes = settings.lib_sizes or []
    samples = settings.sampling == "random" and settings.samples
    if samples and samples * (sizes[-1] if sizes else math.prod(shape) // 5) > MAX_MEMBERS:
        raise ValueError(
            f"samples={settings.samples} of the largest libraries would hold more units than the "
            f"limit of {MAX_MEMBERS:.0e}; leave samples out, or give smaller lib_sizes"
        )
    # Published curves of runs start below k, where every unit of a run is a neighbour.
    for size in sizes[-1:] if settings.sampling == "run" else sizes:
        if np.prod(size, dtype=float) <= k:
            raise ValueError(f"lib_sizes holds {size}, but a library needs more than k={k} units")
        if settings.sampling == "window" and (size[0] > shape[0] or size[1] > shape[1]):
            raise ValueError(f"lib_sizes holds a window of {size}, but the raster is {shape}")
        if settings.sampling != "window" and size > math.prod(shape):
            raise ValueError(
                f"lib_sizes holds {size}, but the limit is the {math.prod(shape):,} units of the "
                "map, less any that are missing"
            )


def check_pred(settings: Settings, shape: Sequence[int]) -> None:
    """Refuse, before any data is read, to predict every unit of a map that is far too large."""
    cells = math.prod(shape)
    asked = min(cells, settings.most_predicted or cells)
    if asked > MAX_UNSAMPLED_CELLS and not settings.masks():
        raise ValueError(
            f"pred asks for up to {asked:,} units, and the limit is a map of "
            f"{MAX_UNSAMPLED_CELLS:,} cells; give a count, such as pred=20000"
        )


def check_whole_map(feature: str, shape: Sequence[int]) -> None:
    if math.prod(shape) > MAX_WHOLE_MAP:
        raise ValueError(
            f"{feature} holds the whole map in one task, up to a limit of {MAX_WHOLE_MAP:,} cells, "
            f"and this one has {math.prod(shape):,}; select a region or coarsen the map"
        )


def choose(settings: Settings, shape: tuple[int, ...], n: int, k: int, most: int) -> Sampling:
    """The libraries for links whose smallest has `n` library units, and whose largest k is `k`.

    `most` bounds the default number of samples.
    """
    sizes = settings.lib_sizes
    if settings.sampling == "window":
        return WindowSampling(sizes or _default_windows(shape, k), settings.stride_ratio, shape)
    if n <= k:
        raise ValueError(f"a link has {n} library units, and all need more than k={k}; lower k")
    if sizes and sizes[-1] > n:
        raise ValueError(f"lib_sizes holds {sizes[-1]}, but the limit is the {n} valid units")
    smallest = max(k + 1, min(max(10, 2 * k), n // 4))
    if settings.sampling == "run":
        spaced = np.linspace(max(smallest, n // 50), n, _SIZES)
        return RunSampling(sizes or np.unique(spaced.round().astype(int)).tolist())
    sizes = sizes or np.unique(np.geomspace(smallest, n, _SIZES).round().astype(int)).tolist()
    units = _SAMPLED_UNITS[settings.algorithm]
    fitting = (max(_FEWEST_SAMPLES, min(_MOST_SAMPLES, most, units // size)) for size in sizes)
    return RandomSampling(sizes, [settings.samples or count for count in fitting], settings.seed)


def check_work(searches: Sequence[Search], sampling: Sampling | None) -> None:
    libraries = predictions = weights = 0
    for search in searches:
        n, values = search.lib.census.n, search.unit_values
        if search.n_pred * values > MAX_PREDICTED_VALUES:
            raise ValueError(
                f"pred holds {search.n_pred:,} units, and the limit with these settings is "
                f"{MAX_PREDICTED_VALUES // values:,}; give a count, such as pred=20000"
            )
        if isinstance(sampling, WindowSampling | RunSampling) and n * values > MAX_SLIDING_VALUES:
            raise ValueError(
                f"windows and runs are limited to {MAX_SLIDING_VALUES // values:,} library units "
                f"with these settings, and there are {n:,}; {_INSTEAD}"
            )
        count = sum(sampling.counts(n)) if sampling else 0
        libraries += count * len(search.reading.targets)
        predictions += count * search.n_pred
        if search.rule.thetas:
            members = n
            if sampling:
                areas = np.reshape(sampling.sizes, (len(sampling.sizes), -1)).prod(axis=1)
                members += int(np.minimum(areas, n) @ sampling.counts(n))
            weights += members * search.n_pred * len(search.rule.thetas)
    if libraries > MAX_LIBRARIES or predictions > MAX_PREDICTIONS:
        raise ValueError(
            f"this call needs {libraries:,} libraries and {predictions:.1e} predictions, and the "
            f"limits are {MAX_LIBRARIES:,} and {MAX_PREDICTIONS:.0e}; {LESS}"
        )
    if weights > MAX_WEIGHTS:
        raise ValueError(
            f"this S-map needs {weights:.1e} weights, and the limit is {MAX_WEIGHTS:.0e}; {LESS}"
        )
