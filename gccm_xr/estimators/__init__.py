"""The ways to turn neighbours into a score, one file each."""

from collections.abc import Hashable

from gccm_xr.checks import choice
from gccm_xr.estimators.simplex import Simplex
from gccm_xr.estimators.smap import SMap
from gccm_xr.options import Options
from gccm_xr.search.estimator import Estimator

# By the value of `algorithm`.
ESTIMATORS: dict[str, type[Estimator]] = {"simplex": Simplex, "smap": SMap}


def kind_of(options: Options) -> type[Estimator]:
    return ESTIMATORS[choice(*ESTIMATORS)("algorithm", options.algorithm)]


def k_of(options: Options, name: Hashable, n: int) -> int:
    """The neighbours of a variable's states, in a library of n units."""
    usual = kind_of(options).usual_k(options, options.of_variable("E", name), n)
    return options.of_variable("k", name) or usual


def fewest_units(options: Options, name: Hashable) -> int:
    """The number that a library of a variable's states must exceed."""
    return kind_of(options).fewest_units(options.of_variable("E", name), k_of(options, name, 0))
