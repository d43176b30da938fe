"""The lines of evidence on one pair of maps: do the details of one follow a curve of the other?"""

import numpy as np
from scipy.special import stdtr

from gccm_xr.data.space import Tile
from gccm_xr.inference.bands import Bands
from gccm_xr.inference.blocks import block_t
from gccm_xr.inference.cross_mapping import CrossMap
from gccm_xr.inference.details import Details, unexplained
from gccm_xr.inference.geometry import Geometry
from gccm_xr.inference.jumps import Jumps, calm_units
from gccm_xr.inference.scores import RISES, SHAPES, normal_scores, responses
from gccm_xr.inference.sign import sign
from gccm_xr.inference.verdict import LINES, Evidence, step_up
from gccm_xr.kernels.exclusion import Exclusion

_BROAD = 3  # rounds of smoothing
# How the error rate is shared. Any shares are valid; these follow how common each kind of link is.
_BY_SHAPE = np.array([0.4, 0.15, 0.15, 0.2, 0.1])
_FINE_SHARE, _BROAD_SHARE, _CROSS_MAP_SHARE = 0.57, 0.38, 0.05
_SHARES = np.r_[_FINE_SHARE * _BY_SHAPE, _BROAD_SHARE * _BY_SHAPE, _CROSS_MAP_SHARE]
_NAMES = [*(f"{shape}, {scale}" for scale in ("fine", "broad") for shape in SHAPES), LINES[-1]]


class Sample:
    """The units that are tested. Pairs that have the same share it."""

    def __init__(self, ids: np.ndarray, whole: Tile, exclusion: Exclusion) -> None:
        self.ids, self.whole, self.exclusion = ids, whole, exclusion
        covariates = whole.covariates(ids)
        self.geometry, self.bands = Geometry(covariates), Bands(np.column_stack(covariates[:2]))

    def take(self, units: np.ndarray) -> Sample:
        return Sample(self.ids[units], self.whole, self.exclusion)


class Side:
    """One map of a pair, ready to be compared. Pairs without controls share it."""

    def __init__(self, sample: Sample, scores: np.ndarray, details: Details) -> None:
        geometry, self.details = sample.geometry, details
        self.weighted = _evened(geometry, details.own)
        curves = responses(scores)
        self.fine = curves - details.fitted(curves)
        self.broad = geometry.smoothed(self.fine, _BROAD)
        self.jumps = Jumps(geometry, scores, details)
        states = np.column_stack([scores, self.weighted, self.fine[:, 0] - self.broad[:, 0]])
        self.cross_map = CrossMap(geometry, sample.ids, states, sample.exclusion)

    @classmethod
    def alone(cls, sample: Sample, values: np.ndarray) -> Side:
        """A map without controls, from its values in the order of `ids`."""
        geometry, trends = sample.geometry, sample.geometry.trends
        scores = normal_scores(values[geometry.order])
        return cls(sample, scores, Details(geometry, scores, trends, unexplained(scores, trends)))


def _evened(geometry: Geometry, details: np.ndarray) -> np.ndarray:
    """Details that count for less where they are large, so that one rough region cannot decide."""
    energy = details**2 / np.mean(details**2).clip(1e-300)
    nearby = (energy + energy[geometry.earlier[:, :4]].sum(axis=1)) / 5
    return details / (1 + nearby) ** 0.25


def _following(geometry: Geometry, x: Side, y: Side, calm: np.ndarray | None) -> np.ndarray:
    """(scale, shape): the t of y's details with each curve of x, seen through y's filter."""
    own, leverage = y.weighted[:, None], y.details.leverage
    fine = y.details.of(x.fine)
    if calm is None:
        broad = block_t(geometry.broad_blocks, own * y.details.of(x.broad), leverage)
        return np.array([block_t(geometry.fine_blocks, own * fine, leverage), broad])
    # Jumps have pulled the trends, and choosing small steps shifts the mean of skewed details,
    # by an amount that may follow the level that the terms give a map.
    levels = np.vander(y.details.explained, 4)
    trends = np.column_stack([y.details.filter @ geometry.trends, levels])
    own, fine = (unexplained(v * calm[:, None], trends * calm[:, None]) for v in (own, fine))
    t = block_t(geometry.fine_blocks, own * fine, leverage)
    return np.array([t, np.full(len(t), np.nan)])


def evidence(geometry: Geometry, a: Side, b: Side, surrogates: int, seed: int) -> Evidence:
    calm = calm_units(geometry, a.jumps, b.jumps)
    t = np.array([_following(geometry, a, b, calm), _following(geometry, b, a, calm)])
    t[:, 0, 0] = t[:, 0, 0].mean()  # two views of the same thing
    freedom = [[len(blocks) - 1] for blocks in (geometry.fine_blocks, geometry.broad_blocks)]
    of_curves = 2 * stdtr(freedom, -np.abs(t)).reshape(2, -1)

    ways = (a, b), (b, a)
    tests = [effect.cross_map.test(cause.weighted, surrogates, seed) for cause, effect in ways]
    of_states = [p if calm is None else np.nan for p, _ in tests]

    p = np.column_stack([of_curves, of_states])
    shares, judged = np.broadcast_to(_SHARES, p.shape), np.isfinite(p)
    p[judged] = step_up(p[judged], shares[judged])
    by_line = [p[:, np.equal(_NAMES, line)].min() for line in LINES]
    rhos = [rho for _, rho in tests]
    # Adjusted p-values tie, so the line with the least of its own says how to read the sign.
    way, line = divmod(np.nanargmin(np.column_stack([of_curves, of_states]) / shares), len(_NAMES))
    as_rises = np.append(t[way] * RISES, 0)
    found = (
        by_line,
        rhos,
        calm is not None,
        _sign(geometry, a, b, calm, _NAMES[line], as_rises[line]),
    )
    return Evidence(*map(np.array, found))


def _sign(
    geometry: Geometry, a: Side, b: Side, calm: np.ndarray | None, line: str, t: float
) -> str:
    broad, ways = line.endswith("broad"), []
    for x, y in (a, b), (b, a):
        products = y.weighted * y.details.of((x.broad if broad else x.fine)[:, 0])
        ways.append((products if calm is None else products * calm, x.details.scores))
    blocks = geometry.broad_blocks if broad else geometry.fine_blocks
    return sign(blocks, ways, t)
