"""Partial cross mapping: what remains of a prediction, given those that pass through controls."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gccm_xr.engine.atlas import Units
from gccm_xr.engine.forecast import from_whole
from gccm_xr.engine.libraries import Draws, Windows
from gccm_xr.engine.scatter import Scatter
from gccm_xr.engine.search import Library, Queries, Rule
from gccm_xr.engine.trend import Trend
from gccm_xr.kernels.lanes import unpack
from gccm_xr.kernels.pool import Members
from gccm_xr.space.embedding import Embedding
from gccm_xr.space.protocol import Tile


@dataclass(frozen=True)
class Routes:
    """How to predict the cause, which is target 0, through the controls, which follow it."""

    direct: Rule
    controls: Sequence[tuple[Embedding, Rule]]
    chained: bool


def _each(members: Members) -> Iterator[np.ndarray]:
    """Every library's positions, ascending."""
    start = 0
    for library, extends in enumerate(members.extends):
        start = start if extends else members.bounds[library]
        yield np.sort(members.positions[start : members.bounds[library + 1]])


def _predict(library: Units, queries: Queries, rule: Rule) -> np.ndarray:
    """(unit, target), in unit order."""
    predicted = np.empty((len(queries.ids), library.values.shape[1]))
    packed = from_whole(Library(library, rule), queries.packets, rule)
    predicted[queries.order] = unpack(packed, len(predicted))
    return predicted


def partial_scores(
    library: Library,
    valid: Units,
    everywhere: Queries,
    pred: np.ndarray,
    tile: Tile,
    routes: Routes,
    *,
    batch: Draws | Windows | None,
) -> tuple[np.ndarray]:
    """The partial correlation of each library in a batch, or of the full one.

    Controls are predicted at every valid unit, since their rings need more than those in `pred`.
    """
    in_valid, pred = valid.ids.searchsorted(library.ids), valid.ids.searchsorted(pred)
    anywhere = np.arange(len(valid.ids))

    def through(control: int, field: np.ndarray, lib: np.ndarray, target: int) -> np.ndarray:
        """Embed a control's predicted map and predict a target; the cause only at `pred`."""
        embedding, rule = routes.controls[control - 1]
        whole = np.full(tile.size, np.nan)
        whole[valid.ids] = field
        block = tile.block(whole, embedding.reach)

        def read(at: np.ndarray) -> Units:
            states = tile.states(block, valid.ids[at], embedding, Trend())
            return Units(at, valid.ids[at], states, valid.values[at, target, None])

        return _predict(read(lib), Queries(read(anywhere if target else pred), rule), rule)[:, 0]

    def score(lib: np.ndarray) -> float:
        direct = _predict(valid.take(lib), everywhere, routes.direct)
        last = len(routes.controls)
        if routes.chained:  # from the effect, back through the controls
            field = direct[:, last]
            for control in range(last, 0, -1):
                field = through(control, field, lib, control - 1)
            indirect = [field]
        else:
            indirect = [through(i, direct[:, i], lib, 0) for i in range(1, last + 1)]
        series = np.array([valid.values[pred, 0], direct[pred, 0], *indirect])
        return Scatter.of(list(series[:, np.isfinite(series).all(axis=0)])).partial_pearson()

    members = library.everything() if batch is None else batch.within(library)
    return (np.array([score(in_valid[lib]) if len(lib) else np.nan for lib in _each(members)]),)
