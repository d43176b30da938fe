"""Partial cross mapping: what remains of a prediction, given those that pass through controls."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gccm_xr.data.cross_products import CrossProducts
from gccm_xr.data.embedding import Embedding
from gccm_xr.data.reader import Units
from gccm_xr.data.space import Tile
from gccm_xr.data.trend import Trend
from gccm_xr.search.estimator import Estimator, estimated
from gccm_xr.search.libraries import Draws, Windows
from gccm_xr.search.neighbours import Index
from gccm_xr.search.rule import Rule
from gccm_xr.search.units import Library, Queries


class Predictor(NamedTuple):
    """How one variable's states predict others."""

    embedding: Embedding
    rule: Rule
    estimator: Estimator

    def predict(self, library: Units, queries: Queries) -> np.ndarray:
        """(target, unit), in unit order."""
        index = Index(Library(library, self.rule), self.rule)
        predicted = np.empty(queries.observed.shape)
        for block, (estimates,) in estimated([self.estimator], index, queries):
            predicted[:, block.order] = estimates[0]
        return predicted


def partial_scores(
    library: Library,
    valid: Units,
    everywhere: Queries,
    pred: np.ndarray,
    tile: Tile,
    predictors: Sequence[Predictor],
    *,
    chained: bool,
    batch: Draws | Windows | None,
) -> tuple[np.ndarray]:
    """The partial correlation of each library in a batch, or of the full one.

    Target 0 is the cause and predictor 0 the effect; the controls follow in both.
    Controls are predicted at every valid unit, since their rings need more than those in `pred`.
    """
    in_valid, pred = valid.ids.searchsorted(library.ids), valid.ids.searchsorted(pred)
    anywhere = np.arange(len(valid.ids))

    def through(control: int, field: np.ndarray, lib: np.ndarray, target: int) -> np.ndarray:
        """Embed a control's predicted map and predict a target; the cause only at `pred`."""
        embedding, rule, _ = predictor = predictors[control]
        whole = np.full(tile.size, np.nan)
        whole[valid.ids] = field
        block = tile.block(whole, embedding.reach)

        def read(at: np.ndarray) -> Units:
            states = tile.states(block, valid.ids[at], embedding, Trend())
            return Units(at, valid.ids[at], states, valid.values[at, target, None])

        return predictor.predict(read(lib), Queries.of(read(anywhere if target else pred), rule))[0]

    def score(lib: np.ndarray) -> float:
        direct = predictors[0].predict(valid.take(lib), everywhere)
        last = len(predictors) - 1
        if chained:  # from the effect, back through the controls
            field = direct[last]
            for control in range(last, 0, -1):
                field = through(control, field, lib, control - 1)
            indirect = [field]
        else:
            indirect = [through(i, direct[i], lib, 0) for i in range(1, last + 1)]
        series = np.array([valid.values[pred, 0], direct[0, pred], *indirect])
        return CrossProducts.of(list(series[:, np.isfinite(series).all(axis=0)])).partial_pearson()

    members = library.everything() if batch is None else batch.within(library)
    return (np.array([score(in_valid[lib]) if len(lib) else np.nan for lib in members.each()]),)
