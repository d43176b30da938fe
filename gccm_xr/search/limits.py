"""The most work that one call's searches may take on."""

from collections.abc import Sequence

import numpy as np

from gccm_xr.search.libraries import RunSampling, Sampling, WindowSampling
from gccm_xr.search.plan import Search

MAX_SLIDING_VALUES = 40_000_000
MAX_PREDICTED_VALUES = 50_000_000
MAX_WEIGHTS = 10**13
MAX_LIBRARIES = 50_000_000
MAX_PREDICTIONS = 10**12
USE_RANDOM = "use sampling='random', which works at any size"
_LESS = (
    "give pred a count such as 2000, ask for fewer sizes or samples, raise stride_ratio, "
    "or use sampling='random'"
)


def members(sampling: Sampling | None, n: int) -> int:
    """Of all the libraries of n units, the full one included."""
    if not sampling:
        return n
    areas = np.reshape(sampling.sizes, (len(sampling.sizes), -1)).prod(axis=1)
    return n + int(np.minimum(areas, n) @ sampling.counts(n))


def check_work(searches: Sequence[Search], sampling: Sampling | None) -> None:
    libraries = predictions = weights = 0
    for search in searches:
        n, values = search.lib.n, search.unit_values
        if search.n_pred * values > MAX_PREDICTED_VALUES:
            raise ValueError(
                f"pred holds {search.n_pred:,} units, and the limit with these settings is "
                f"{MAX_PREDICTED_VALUES // values:,}; give a count, such as pred=20000"
            )
        if isinstance(sampling, WindowSampling | RunSampling) and n * values > MAX_SLIDING_VALUES:
            raise ValueError(
                f"windows and runs are limited to {MAX_SLIDING_VALUES // values:,} library units "
                f"with these settings, and there are {n:,}; {USE_RANDOM}"
            )
        count = sum(sampling.counts(n)) if sampling else 0
        libraries += count * len(search.columns.targets)
        predictions += count * search.n_pred
        if search.rule.scan:
            weights += members(sampling, n) * search.n_pred * len(search.variants)
    if libraries > MAX_LIBRARIES or predictions > MAX_PREDICTIONS:
        raise ValueError(
            f"this call needs {libraries:,} libraries and {predictions:.1e} predictions, and the "
            f"limits are {MAX_LIBRARIES:,} and {MAX_PREDICTIONS:.0e}; {_LESS}"
        )
    if weights > MAX_WEIGHTS:
        raise ValueError(
            f"this call needs {weights:.1e} weights, and the limit is {MAX_WEIGHTS:.0e}; {_LESS}"
        )
