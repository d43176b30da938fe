"""Multiview: many small states, cut from the rings of several maps, of which the best predict."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gccm_xr.data.reader import Units
from gccm_xr.estimators.simplex import Simplex
from gccm_xr.search.neighbours import Index, Neighbours
from gccm_xr.search.rule import Rule
from gccm_xr.search.units import Library, Queries

View = tuple[int, ...]  # columns of the joined states


def count_views(columns: int, innermost: int, size: int) -> int:
    return math.comb(columns, size) - math.comb(columns - innermost, size)


def views(innermost: Sequence[bool], size: int) -> list[View]:
    """Every set of so many columns that holds some map's innermost ring."""
    first = [column for column, inner in enumerate(innermost) if inner]
    found = []
    for i, column in enumerate(first):
        others = [other for other in range(len(innermost)) if other not in first[: i + 1]]
        found += [
            tuple(sorted((column, *rest))) for rest in itertools.combinations(others, size - 1)
        ]
    return sorted(found)


def neighbours(
    library: Units, predicted: Units, view: View, rule: Rule
) -> tuple[Neighbours, np.ndarray]:
    """In one view; and the order in which they list the predicted units."""
    library, predicted = (u._replace(states=u.states[:, view]) for u in (library, predicted))
    queries = Queries.of(predicted, rule)
    return Index(Library(library, rule), rule).neighbours(queries), queries.order


def skills(library: Units, scored: Units, some: Sequence[View], rule: Rule) -> np.ndarray:
    """(view, target): the rho of simplex."""
    simplex, found = Simplex(rule.k), []
    for view in some:
        near, _ = neighbours(library, scored, view, rule)
        found.append(simplex.score(simplex.sums(simplex.estimate(near), near.observed))[0])
    return np.array(found)


def ranked(skills: np.ndarray) -> np.ndarray:
    """Along the first axis, the views from best to worst. Equals keep their order."""
    return np.argsort(-skills.round(12), axis=0, kind="stable")


def nearest_values(library: Units, predicted: Units, view: View, rule: Rule) -> np.ndarray:
    """(target, unit): the value at each unit's one nearest neighbour in a view."""
    near, order = neighbours(library, predicted, view, replace(rule, k=1))
    values = np.empty(near.observed.shape)
    values[:, order] = near.weighted_means()[0]
    return values


def known_sums(values: np.ndarray) -> np.ndarray:
    """Values and their counts along a first axis, which add up over views that may lack some."""
    return np.array([np.nan_to_num(values), np.isfinite(values)])


def mean_of(sums: np.ndarray) -> np.ndarray:
    return sums[0] / np.where(sums[1], sums[1], np.nan)
