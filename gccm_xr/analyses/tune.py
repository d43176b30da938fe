"""Choosing E, tau, k and theta by how well the full library predicts."""

import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from gccm_xr.analyses.idle import refuse_idle
from gccm_xr.analyses.inputs import find
from gccm_xr.analyses.searches import Request, Searches
from gccm_xr.analyses.settings import (
    MAX_E,
    STORED_KEYWORDS,
    as_list,
    check_keywords,
    positive,
    wholes,
)
from gccm_xr.analyses.stored import stored
from gccm_xr.analyses.study import Case, Study
from gccm_xr.analyses.summary import SCORES, TUNED
from gccm_xr.space.embedding import Embedding

_USUAL_THETAS = (0, 0.01, 0.03, 0.1, 0.3, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8)
MAX_COMBINATIONS = 10_000


class _Trial:
    """The combinations to try for one variable. An axis of theta makes them S-maps."""

    def __init__(self, study: Study, name: Hashable, target: Hashable, axes: Mapping[str, Any]):
        self._study, self.name, self.target = study, name, target
        given = {axis: axes[axis] for axis in TUNED if axes.get(axis) is not None}
        smap = "theta" in given
        tau = wholes("tau", given.get("tau", 1))
        if "E" not in given:
            given["E"] = (
                3 if smap else range(2, study.deepest(self._embedding(1, tau[-1]), name) + 1)
            )
        E = wholes("E", given["E"], MAX_E)
        usual_k = math.prod(study.space.shape) if smap else map(study.settings.default_k, E)
        k = wholes("k", given.get("k", usual_k), study.settings.most_k)
        self.axes: dict[str, list] = {"E": E, "tau": tau, "k": k}
        if smap:
            thetas = {positive("theta", v, zero=True) for v in as_list(given["theta"]) or [None]}
            self.axes["theta"] = sorted(thetas)
        if math.prod(self.shape) > MAX_COMBINATIONS:
            raise ValueError(
                f"{', '.join(self.axes)} make {math.prod(self.shape):,} combinations, above the "
                f"limit of {MAX_COMBINATIONS:,}; try fewer values"
            )
        self._hides_focal = study.settings.focal and target == name
        self._least = 1 + self._hides_focal
        if not any(self._least <= e <= k[-1] for e in E):
            raise ValueError(
                f"no combination of E={E} and k={k} has k >= E >= {self._least}; raise k or E"
            )
        study.check(self._embedding(E[-1], tau[-1]), name)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes.values()))

    def _embedding(self, E: int, tau: int) -> Embedding:
        return replace(self._study.settings.embedding(self.name), E=E, tau=tau)

    def requests(self, case: Case) -> list[Request | None]:
        """One for each combination, or None where it does not apply."""
        reach = self._embedding(self.axes["E"][-1], self.axes["tau"][-1]).reach

        def request(E: int, tau: int, k: int, theta: float | None = None) -> Request | None:
            if case.problem or not self._least <= E <= k:
                return None
            embedding = self._embedding(E, tau)
            if self._hides_focal:
                embedding = replace(embedding, E=E - 1, focal=False)
            return Request(case, self.name, self.target, embedding, k, reach, theta)

        return list(itertools.starmap(request, itertools.product(*self.axes.values())))

    def best(self, scores: np.ndarray) -> tuple[float, ...]:
        """The winner among (combination, score); NaN if none has a rho."""
        rho, mae, rmse = scores.T
        combinations = list(itertools.product(*self.axes.values()))
        from_one = [sum(abs(theta - 1) for theta in values[3:]) for values in combinations]
        winner = np.lexsort((from_one, mae, rmse, -rho.round(12)))[0]
        return combinations[winner] if np.isfinite(rho[winner]) else (np.nan,) * len(self.axes)


def _scores(
    study: Study, trials: Mapping[_Trial, Sequence[Case]]
) -> tuple[list[np.ndarray], np.ndarray]:
    """By trial, (slice, combination, score); and the first trial's exclusion by slice."""
    grids = [[trial.requests(case) for case in cases] for trial, cases in trials.items()]
    requests = [request for grid in grids for row in grid for request in row if request]
    answers = Searches(study, requests, None).answer(name="tuning")

    def scores(request: Request | None) -> list[float]:
        if request is None:
            return [np.nan] * len(SCORES)
        scale = study.trend(request.case.layers[request.target]).scale
        return answers[request].scores(scale)

    exclusion = [max((answers[r].exclusion for r in row if r), default=0) for row in grids[0]]
    return [np.array([list(map(scores, row)) for row in grid]) for grid in grids], np.array(
        exclusion
    )


def choose_dimensions(study: Study, cases: Mapping[Hashable, Sequence[Case]]) -> None:
    """Replace E="auto" for these variables by the E that does best over their slices."""
    settings, trials = study.settings, {}
    for name, slices in cases.items():
        known = ("tau",) if settings.algorithm == "smap" else ("tau", "k")
        axes = {axis: settings.of_variable(axis, name) for axis in known}
        trials[_Trial(study, name, name, axes)] = [case for case in slices if not case.problem]
    chosen = {name: settings.of_variable("E", name) for name in study.arrays}
    for trial, scores in zip(trials, _scores(study, trials)[0], strict=True):
        E = trial.best(np.ma.masked_invalid(scores).mean(axis=0).filled(np.nan))[0]
        if np.isnan(E):
            raise ValueError(f"no E predicts {trial.name!r} from its own rings; give E a number")
        chosen[trial.name] = E
    settings.E = chosen


def tune(
    ds: xr.Dataset, name: Hashable, target: Hashable, options: Mapping[str, Any]
) -> xr.Dataset:
    check_keywords("tune", options, STORED_KEYWORDS)
    target = name if target is None or find(ds, target) == find(ds, name) else target
    names = tuple(dict.fromkeys([name, target]))
    axes = {axis: options.get(axis) for axis in TUNED}
    implied = {} if axes["theta"] is None else {"algorithm": "smap"}
    study = Study(ds, names, implied | {key: v for key, v in options.items() if key not in TUNED})
    study.reserve([*TUNED, *SCORES, "exclusion"])
    if study.settings.algorithm != "smap" and implied:
        raise ValueError("theta needs algorithm='smap'")
    if study.settings.algorithm == "smap" and not implied:
        axes["theta"] = _USUAL_THETAS
    trial = _Trial(study, name, target, axes)
    refuse_idle(study, options, [name])
    cases = study.survey({names: trial.axes["E"][0] + 1})[names]

    def compute() -> xr.Dataset:
        (scores,), exclusion = _scores(study, {trial: cases})
        extra, shape = tuple(study.extra), tuple(study.extra.values())
        variables = {
            score: ((*extra, *trial.axes), values.reshape(*shape, *trial.shape))
            for score, values in zip(SCORES, np.moveaxis(scores, -1, 0), strict=True)
        }
        for axis, *best in zip(trial.axes, *map(trial.best, scores), strict=True):
            variables[f"best_{axis}"] = extra, np.reshape(best, shape)
        variables["exclusion"] = extra, exclusion.reshape(shape)
        return xr.Dataset(variables, trial.axes | study.slice_coords)

    described = {"variable": str(name), "target": str(target)}
    attrs = study.provenance("tune", **described, **trial.axes) | described
    usual = {axis: values for axis, values in trial.axes.items() if options.get(axis) is None}
    return stored(study, attrs, compute, usual)
