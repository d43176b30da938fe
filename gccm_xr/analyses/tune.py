"""Choosing E, tau, k and theta by how well the full library predicts."""

import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from gccm_xr.analyses.call import check_whole_map, checked, provenance, stored, surveyed
from gccm_xr.analyses.views import SCORES, TUNED
from gccm_xr.checks import several, whole
from gccm_xr.data.embedding import Embedding
from gccm_xr.data.maps import Case, Group, Inputs, Maps
from gccm_xr.data.variables import find
from gccm_xr.estimators import kind_of
from gccm_xr.estimators.cardinality import Cardinality
from gccm_xr.estimators.patterns import Patterns
from gccm_xr.options import Options, TuneOptions
from gccm_xr.run import Runner
from gccm_xr.search.estimator import Estimator
from gccm_xr.search.requests import Answer, Request, cross_map

_USUAL_THETAS = [0.0, 0.01, 0.03, 0.1, 0.3, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0]
FEWEST_RINGS = 2  # a variable that predicts itself needs one besides its own value
MAX_COMBINATIONS = 10_000
_OF_STATES: dict[str, type[Estimator]] = {"cardinality": Cardinality, "patterns": Patterns}


def tune(
    ds: xr.Dataset, name: Hashable, target: Hashable, options: Options, own: TuneOptions
) -> xr.Dataset:
    target = name if target is None or find(ds, target) == find(ds, name) else target
    algorithm = own.algorithm or ("smap" if own.theta else options.algorithm)
    if own.theta and algorithm != "smap":
        raise ValueError("theta needs algorithm='smap'")
    if algorithm in _OF_STATES and (target == name or options.stack is True):
        raise ValueError(
            f"algorithm={algorithm!r} needs another variable as target, and ring means"
        )
    group, taken = tuple(dict.fromkeys([name, target])), [*TUNED, *SCORES, "exclusion"]
    if algorithm in _OF_STATES:
        return _tune_states(ds, group, algorithm, options, own)
    inputs, options = checked(ds, group, [name], replace(options, algorithm=algorithm), taken)
    trial = _Trial.of(inputs, options, name, target, own)
    maps = surveyed(inputs, {group: trial.axes["E"][0] + 1}, options)
    maps.usable([group])
    grid = [trial.requests(case) for case in maps.cases[group]]
    return _tuned(maps, trial, grid, own, SCORES)


def _tune_states(
    ds: xr.Dataset, group: Group, algorithm: str, options: Options, own: TuneOptions
) -> xr.Dataset:
    """The same grid, with both variables embedded alike."""
    options, (name, target) = replace(options, stack=False), group
    inputs, options = checked(ds, group, [name], options, [*TUNED, "score", "exclusion"])
    check_whole_map(f"algorithm={algorithm!r}", inputs)
    trial = _Trial.of(inputs, options, name, target, own, _OF_STATES[algorithm])
    maps = surveyed(inputs, {group: trial.axes["E"][0] + 1}, options)
    maps.usable([group])

    def of_states(request: Request) -> Request:
        E, k = request.embedding.E, request.estimator.k
        estimator = (
            Cardinality(k)
            if algorithm == "cardinality"
            else Patterns.between(maps, request.case, group, k, E)
        )
        return replace(request, estimator=estimator, of_target=request.embedding)

    grid = [
        [each and of_states(each) for each in trial.requests(case)] for case in maps.cases[group]
    ]
    return _tuned(maps, trial, grid, own, ["score"], algorithm=algorithm)


def _tuned(
    maps: Maps,
    trial: _Trial,
    grid: list[list[Request | None]],
    own: TuneOptions,
    scores: Sequence[str],
    **asked: str,
) -> xr.Dataset:
    options = trial.options

    def compute(runner: Runner) -> xr.Dataset:
        answers = runner.run(
            cross_map(maps, filter(None, itertools.chain(*grid)), options), "tuning"
        )
        skill, variables = _skill(maps, grid, answers), {}
        for score, values in zip(scores, np.moveaxis(skill, -1, 0), strict=False):
            variables[score] = maps.by_slice(values.reshape(-1, *trial.shape), *trial.axes)
        for axis, *best in zip(trial.axes, *map(trial.best, skill), strict=True):
            variables[f"best_{axis}"] = maps.by_slice(best)
        radii = [max((answers[r].exclusion for r in row if r), default=0) for row in grid]
        variables["exclusion"] = maps.by_slice(radii)
        return xr.Dataset(variables, {**trial.axes, **maps.slice_coords})

    described = {"variable": str(trial.name), "target": str(trial.target)}
    attrs = provenance("tune", maps, options, **described, **trial.axes, **asked) | described
    usual = {axis: values for axis, values in trial.axes.items() if not getattr(own, axis)}
    return stored(attrs, compute, options, usual)


def with_E_chosen(
    maps: Maps, options: Options, names: Sequence[Hashable], runner: Runner
) -> Options:
    """For each of these variables, the E at which simplex predicts it best over its slices."""
    if not names:
        return options
    simplex, grids = replace(options, algorithm="simplex"), {}
    chosen = {name: options.of_variable("E", name) for name in maps.names}
    for name in names:
        chosen[name] = FEWEST_RINGS  # if it has no case to analyse, which its links will report
        k = None if kind_of(options).scan else options.of_variable("k", name)
        own = TuneOptions.of({"tau": options.of_variable("tau", name), "k": k})
        trial = _Trial.of(maps, simplex, name, name, own)
        if grid := [trial.requests(case) for case in maps.cases[name,] if not case.problem]:
            grids[trial] = grid
    requests = [request for grid in grids.values() for row in grid for request in row if request]
    answers = runner.run(cross_map(maps, requests, simplex), "tuning") if requests else {}
    for trial, grid in grids.items():
        skill = np.ma.masked_invalid(_skill(maps, grid, answers)).mean(axis=0).filled(np.nan)
        if np.isnan(E := trial.best(skill)[0]):
            raise ValueError(f"no E predicts {trial.name!r} from its own rings; give E a number")
        chosen[trial.name] = E
    return replace(options, E=chosen)


@dataclass(frozen=True, eq=False)
class _Trial:
    """The combinations to try for one variable."""

    options: Options
    name: Hashable
    target: Hashable
    axes: Mapping[str, list]

    @classmethod
    def of(
        cls,
        inputs: Inputs,
        options: Options,
        name: Hashable,
        target: Hashable,
        own: TuneOptions,
        kind: type[Estimator] | None = None,
    ) -> _Trial:
        estimator, smap, tau = kind or kind_of(options), options.algorithm == "smap", own.tau or [1]
        widest = replace(Embedding.of(options, name), tau=tau[-1])
        E = own.E or ([3] if smap else list(range(FEWEST_RINGS, inputs.deepest(widest, name) + 1)))
        usual_k = [estimator.usual_k(options, rings, math.prod(inputs.space.shape)) for rings in E]
        k = several(whole(1, estimator.most_k))("k", own.k or usual_k)
        axes = {"E": E, "tau": tau, "k": k} | (
            {"theta": own.theta or _USUAL_THETAS} if smap else {}
        )
        trial = cls(options, name, target, axes)
        if math.prod(trial.shape) > MAX_COMBINATIONS:
            raise ValueError(
                f"{', '.join(axes)} make {math.prod(trial.shape):,} combinations, above the "
                f"limit of {MAX_COMBINATIONS:,}; try fewer values"
            )
        if not any(trial.least_E <= rings <= k[-1] for rings in E):
            raise ValueError(
                f"no combination of E={E} and k={k} has k >= E >= {trial.least_E}; raise k or E"
            )
        inputs.check(replace(widest, E=E[-1]), name)
        return trial

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes.values()))

    @property
    def least_E(self) -> int:
        return FEWEST_RINGS if self.options.focal and self.target == self.name else 1

    def requests(self, case: Case) -> list[Request | None]:
        """One for each combination, or None where it does not apply."""
        usual = Embedding.of(self.options, self.name)
        reach = replace(usual, E=self.axes["E"][-1], tau=self.axes["tau"][-1]).reach

        def request(E: int, tau: int, k: int, theta: float = Options.theta) -> Request | None:
            if case.problem or not self.least_E <= E <= k:
                return None
            embedding = replace(usual, E=E, tau=tau)
            if self.least_E > 1:  # its own value would give the answer away
                embedding = replace(embedding, E=E - 1, focal=False)
            options = replace(self.options, theta=theta)
            estimator = kind_of(options).of(options, k, case.lib.n)
            return Request(case, self.name, self.target, embedding, estimator, reach)

        return list(itertools.starmap(request, itertools.product(*self.axes.values())))

    def best(self, skill: np.ndarray) -> tuple[float, ...]:
        """The winner among (combination, score); NaN if none has a rho."""
        rho, mae, rmse = skill.T
        combinations = list(itertools.product(*self.axes.values()))
        from_one = [sum(abs(theta - 1) for theta in values[3:]) for values in combinations]
        winner = np.lexsort((from_one, mae, rmse, -rho.round(12)))[0]
        return combinations[winner] if np.isfinite(rho[winner]) else (np.nan,) * len(self.axes)


def _skill(
    maps: Maps, grid: list[list[Request | None]], answers: Mapping[Request, Answer]
) -> np.ndarray:
    """(slice, combination, score)."""

    def skill(request: Request | None) -> list[float]:
        if request is None:
            return [np.nan] * len(SCORES)
        if request.of_target:
            return [request.estimator.skill(answers[request].estimates), 0, 0]  # it has no errors
        return answers[request].skill(maps.trend(request.case.layers[request.target]).scale)

    return np.array([list(map(skill, row)) for row in grid])


def with_E_tuned(inputs: Inputs, options: Options) -> Options:
    """As `with_E_chosen`, for every variable whose E is "auto", after a survey of its own."""
    names = list(filter(options.is_auto, inputs.names))
    if not names:
        return options
    maps = surveyed(inputs, {(name,): 0 for name in names}, options)
    return with_E_chosen(maps, options, names, Runner(options.shows_progress))
