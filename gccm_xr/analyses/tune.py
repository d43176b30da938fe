"""Choosing E, tau and k by how well the full library predicts."""

import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from gccm_xr.analyses.inputs import find
from gccm_xr.analyses.searches import Request, Searches
from gccm_xr.analyses.settings import (
    FULL_LIBRARY_KEYWORDS,
    MAX_E,
    MAX_K,
    check_keywords,
    wholes,
)
from gccm_xr.analyses.study import Case, Study
from gccm_xr.space.embedding import Embedding

_AXES = ("E", "tau", "k")
_SCORES = ("rho", "mae", "rmse")
_DEFAULT_E = range(2, 11)
MAX_COMBINATIONS = 10_000


class _Trial:
    """The combinations to try for one variable."""

    def __init__(self, study: Study, name: Hashable, target: Hashable, axes: Mapping[str, Any]):
        self._study, self.name, self.target = study, name, target
        tau = wholes("tau", 1 if axes.get("tau") is None else axes["tau"])
        E = self._fitting(tau[-1]) if axes.get("E") is None else wholes("E", axes["E"], MAX_E)
        k = wholes(
            "k", map(study.settings.default_k, E) if axes.get("k") is None else axes["k"], MAX_K
        )
        self.axes = {"E": E, "tau": tau, "k": k}
        if math.prod(self.shape) > MAX_COMBINATIONS:
            raise ValueError(
                f"E, tau and k make {math.prod(self.shape):,} combinations, above the limit of "
                f"{MAX_COMBINATIONS:,}; try fewer values"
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
        settings = self._study.settings
        return Embedding(E, tau, settings.focal, settings.stack, settings.directions)

    def _fitting(self, tau: int) -> list[int]:
        for largest in reversed(_DEFAULT_E):
            try:
                self._study.check(self._embedding(largest, tau), self.name)
                break
            except ValueError:
                continue
        return list(range(_DEFAULT_E[0], largest + 1))

    def requests(self, case: Case) -> list[Request | None]:
        """One for each combination, or None where it does not apply."""
        reach = self._embedding(self.axes["E"][-1], self.axes["tau"][-1]).reach

        def request(E: int, tau: int, k: int) -> Request | None:
            if case.problem or not self._least <= E <= k:
                return None
            embedding = self._embedding(E, tau)
            if self._hides_focal:
                embedding = replace(embedding, E=E - 1, focal=False)
            return Request(case, self.name, self.target, embedding, k, reach)

        return list(itertools.starmap(request, itertools.product(*self.axes.values())))

    def best(self, scores: np.ndarray) -> tuple[float, ...]:
        """The winning E, tau and k among (combination, score); NaN if none has a rho."""
        rho, mae, rmse = scores.T
        winner = np.lexsort((mae, rmse, -rho.round(12)))[0]
        combination = list(itertools.product(*self.axes.values()))[winner]
        return combination if np.isfinite(rho[winner]) else (np.nan,) * 3


def _scores(
    study: Study, trials: Mapping[_Trial, Sequence[Case]]
) -> tuple[list[np.ndarray], np.ndarray]:
    """By trial, (slice, combination, score); and the first trial's exclusion by slice."""
    grids = [[trial.requests(case) for case in cases] for trial, cases in trials.items()]
    requests = [request for grid in grids for row in grid for request in row if request]
    answers = Searches(study, requests, None).answer()

    def scores(request: Request | None) -> list[float]:
        if request is None:
            return [np.nan] * len(_SCORES)
        scale = study.trend(request.case.layers[request.target]).scale
        return list(answers[request].scores(scale).values())

    exclusion = [max((answers[r].exclusion for r in row if r), default=0) for row in grids[0]]
    return [np.array([list(map(scores, row)) for row in grid]) for grid in grids], np.array(
        exclusion
    )


def choose_dimensions(study: Study, cases: Mapping[Hashable, Sequence[Case]]) -> None:
    """Replace E="auto" for these variables by the E that does best over their slices."""
    settings, trials = study.settings, {}
    for name, slices in cases.items():
        axes = {axis: settings.of_variable(axis, name) for axis in ("tau", "k")}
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
    check_keywords("tune", options, FULL_LIBRARY_KEYWORDS)
    target = name if target is None or find(ds, target) == find(ds, name) else target
    names = tuple(dict.fromkeys([name, target]))
    study = Study(ds, names, {key: v for key, v in options.items() if key not in _AXES})
    study.reserve([*_AXES, *_SCORES, "exclusion"])
    trial = _Trial(study, name, target, options)
    cases = study.survey({names: trial.axes["k"][0]})[names]
    (scores,), exclusion = _scores(study, {trial: cases})

    extra, shape = tuple(study.extra), tuple(study.extra.values())
    variables = {
        score: ((*extra, *_AXES), values.reshape(*shape, *trial.shape))
        for score, values in zip(_SCORES, np.moveaxis(scores, -1, 0), strict=True)
    }
    for axis, best in zip(_AXES, np.transpose([trial.best(row) for row in scores]), strict=True):
        variables[f"best_{axis}"] = extra, best.reshape(shape)
    variables["exclusion"] = extra, exclusion.reshape(shape)
    attrs = study.provenance("tune", **trial.axes) | {"variable": str(name), "target": str(target)}
    return xr.Dataset(variables, trial.axes | study.slice_coords, attrs).drop_encoding()
