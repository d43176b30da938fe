"""Responses as Dask tasks: one pass fits them, and another finds their slopes by place."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.delayed import Delayed

from gccm_xr.data.grid import GridTile
from gccm_xr.data.reader import Layer, Reader, Zone
from gccm_xr.data.space import Tile
from gccm_xr.inference.slopes import local
from gccm_xr.inference.slopes.design import WINDOW, Design
from gccm_xr.inference.slopes.jackknife import Blocks, Estimate, Regressions
from gccm_xr.inference.slopes.surroundings import HALO, SCALES, parts, validity, windows
from gccm_xr.run import SLOPES, Arrays, Steps, values_of
from gccm_xr.tasks import constant, reduce, task

_CAUSE, _EFFECT = 0, 1  # the first terms; those of the controls follow, and then the curve's
_LARGE = 2  # times the mean size, which one Gaussian detail in nine exceeds
_LOCAL_WINDOW, _MARGIN = 192, 6  # cells; the margin holds details of a control's smoothing


@dataclass(frozen=True, eq=False)
class Study:
    """One regression."""

    layers: Sequence[Layer]  # the cause, the effect and any controls
    zone: Zone | None
    design: Design
    blocks: Blocks
    levels: np.ndarray | None = None  # of the cause; without them, only the slope is fitted

    @property
    def code(self) -> float | None:
        return self.zone.code if self.zone else None

    @property
    def read(self) -> list[Layer]:
        return [*self.layers, self.zone.codes] if self.zone else [*self.layers]

    @property
    def units(self) -> float:
        """What turns a slope in standard deviations into one in the data's own units."""
        return self.design.spreads[_EFFECT] / self.design.spreads[_CAUSE]


class Response(NamedTuple):
    slope: Estimate
    curve: np.ndarray  # (3, level): with its limits
    by_scale: np.ndarray  # (3, scale)
    of_controls: np.ndarray  # (2, term): what takes the controls out of the cause and the effect

    @property
    def problem(self) -> str:
        flat = "the cause has no local details, or the controls leave none"
        return flat if np.isnan(self.slope.freedom) else ""


def responses[Key](reader: Reader, studies: Mapping[Key, Study]) -> Steps[dict[Key, Response]]:
    reader, tasks = reader.with_halo(HALO), {}
    for key, study in studies.items():
        shared, rows = (
            constant(study),
            zip(reader.space.tiles, reader.by_tile(study.read), strict=True),
        )
        sums = [task(_products, *row, shared) for row in rows if _is_sampled(row[0], study)]
        tasks[key] = task(_fitted, reduce(_add, sums), shared)
    found = yield from values_of(tasks, SLOPES)
    return {
        key: Response(Estimate(value, shifts, freedom.item()), *rest)
        for key, (value, shifts, freedom, *rest) in found.items()
    }


def _is_sampled(tile: Any, study: Study) -> bool:
    chosen = study.design.windows
    if chosen is None or not isinstance(tile, GridTile):
        return True
    return any(place in chosen for place, *_ in windows(tile, WINDOW))


class _Sums(NamedTuple):
    n: int = 0
    of_details: Any = 0  # (block, term, term)
    by_scale: Any = 0  # (scale, block, term, term), without the curve's terms


def _add(some: Sequence[_Sums]) -> _Sums:
    return _Sums(*map(sum, zip(*some, strict=True)))


def _tempered(details: np.ndarray) -> np.ndarray:
    """With Huber's weights on the cause's details, so that a few peaks cannot decide the slope.

    They do not depend on the effect, and so add no bias to a straight response.
    """
    sizes = np.abs(details[_CAUSE])
    return details / np.sqrt(np.maximum(1, sizes / (_LARGE * sizes.mean() or 1)))


def _products(tile: Tile, blocks: list[np.ndarray], study: Study) -> _Sums:
    design, total, whole = study.design, _Sums(), study.levels is not None
    margin = HALO if whole else _MARGIN
    for part in parts(tile, blocks, study.code, WINDOW, margin, design.windows):
        terms, by_scale = np.array([*design.pair(part), *design.controls(part)]), []
        if whole:
            finer = terms
            for smoother in part.smoothings(terms):
                by_scale.append(
                    study.blocks.products(part.xy, _tempered((finer - smoother)[:, part.own]))
                )
                finer = smoother
            terms = np.vstack([terms, design.curve(part.values[_CAUSE])])
        of_details = study.blocks.products(part.xy, _tempered(part.details(terms)))
        total = _add([total, _Sums(part.xy.shape[1], of_details, np.array(by_scale))])
    return total


def _fitted(sums: _Sums, study: Study) -> Arrays:
    design, fits = study.design, Regressions(sums.of_details, sums.n)
    controls = list(range(2, 2 + design.control_terms))

    def slope_of(fits: Regressions) -> Estimate:
        slope = fits.estimate(_EFFECT, [_CAUSE], controls, fits.freedom(_CAUSE, controls))
        return slope.times(np.array([np.nan if np.isnan(slope.freedom) else study.units]))

    slope, curve, by_scale = slope_of(fits), np.empty((3, 0)), np.full((3, len(SCALES)), np.nan)
    if study.levels is not None:
        terms = range(2 + len(controls), sums.of_details.shape[-1])
        weights = fits.estimate(_EFFECT, terms, controls, slope.freedom)
        curve = weights.times(design.curve(study.levels) * design.spreads[_EFFECT]).interval()
        met = (study.levels >= design.cause_ladder[0]) & (study.levels <= design.cause_ladder[-1])
        curve = np.where(met, curve + design.means[_EFFECT], np.nan)
        by_scale = np.transpose(
            [slope_of(Regressions(s, sums.n)).interval() for s in sums.by_scale]
        )
    of_controls = np.array([fits.beyond(each, controls)[controls] for each in (_CAUSE, _EFFECT)])
    return *map(np.asarray, slope), curve, by_scale, of_controls


class LocalSlopes(NamedTuple):
    bins: local.Bins
    surfaces: np.ndarray  # (2, x, y): the slope and its standard error, in standard deviations
    width: float  # of the pooling, in unit spacings


def local_slopes[Key](
    reader: Reader, studies: Mapping[Key, Study], fitted: Mapping[Key, Response]
) -> Steps[dict[Key, LocalSlopes]]:
    reader, tasks = reader.with_halo(_MARGIN), {}
    bins = {key: local.Bins.of(studies[key].design, reader.space.regular) for key in fitted}
    for key, response in fitted.items():
        known = constant((studies[key], bins[key], response.of_controls))
        rows = zip(reader.space.tiles, reader.by_tile(studies[key].read), strict=True)
        tasks[key] = task(_surfaces, [task(_binned, *row, known) for row in rows], known)
    found = yield from values_of(tasks, SLOPES)
    return {key: LocalSlopes(bins[key], both, width.item()) for key, (both, width) in found.items()}


def _binned(tile: Tile, blocks: list[np.ndarray], known: tuple) -> list[local.Sums]:
    (study, bins, of_controls), sums = known, []
    for part in parts(tile, blocks, study.code, _LOCAL_WINDOW, _MARGIN):
        pair = study.design.pair(part)
        for weights, term in zip(of_controls.T, study.design.controls(part), strict=True):
            pair += weights[:, None] * term
        sums.append(bins.sums(part.xy, *_tempered(part.details(pair))))
    return sums


def _surfaces(by_tile: list[list[local.Sums]], known: tuple) -> Arrays:
    _, bins, _ = known
    both, width = local.surfaces(bins, [sums for some in by_tile for sums in some])
    return both.astype(np.float32), np.array(width / max(bins.spacing, 1e-9))


def slope_map(reader: Reader, by_zone: Sequence[tuple[Study, LocalSlopes]]) -> da.Array:
    """The slope and its error at every unit, along a last axis. The zones share their layers."""
    by_tile: list[list[Delayed]] = [[] for _ in reader.space.tiles]
    if by_zone:
        by_tile = reader.by_tile(by_zone[0][0].read)
    known = constant([(study.code, study.units, slopes) for study, slopes in by_zone])
    rows = zip(reader.space.tiles, by_tile, strict=True)
    return reader.space.join([task(_painted, *row, known) for row in rows], 2)


def _painted(tile: Tile, blocks: list[np.ndarray], by_zone: list[tuple]) -> np.ndarray:
    painted = np.full((tile.size, 2), np.nan)
    for code, units, slopes in by_zone:
        cells = np.flatnonzero(validity([tile.values(block) for block in blocks], code))
        painted[cells] = slopes.bins.at(slopes.surfaces, np.array(tile.covariates(cells)[:2]))
        painted[cells] *= units
    return painted
