"""The link test and the direction of one pair, from its values at the units of a sample."""

from collections.abc import Sequence

import numpy as np

from gccm_xr.inference.details import Details
from gccm_xr.inference.direction import Direction, direction
from gccm_xr.inference.evidence import Sample, Side, evidence
from gccm_xr.inference.geometry import Geometry
from gccm_xr.inference.patches import distinct_units
from gccm_xr.inference.scores import untied_scores
from gccm_xr.inference.terms import (
    MOST_CLASSES,
    UNITS_A_TERM,
    Control,
    details_beyond,
    fixed_terms,
    with_classes,
)
from gccm_xr.inference.verdict import Evidence

FEWEST_UNITS = 100


class _Untestable(Exception):
    """Says why."""


def pair_evidence(
    sample: Sample,
    pair: Sequence[np.ndarray],
    controls: Sequence[Control],
    sides: Sequence[Side],
    *,
    surrogates: int,
    seed: int,
    directed: bool,
) -> tuple[Evidence, Direction]:
    """Without controls, `sides` are the two maps alone on the whole sample."""
    controls = with_classes(controls)
    try:
        kept = _counted_units(sample, pair)
        if len(kept) < len(sample.ids):
            sample, pair = sample.take(kept), [values[kept] for values in pair]
            controls = [control.take(kept) for control in controls]
            sides = [] if controls else [Side.alone(sample, values) for values in pair]
        a, b = _sides_given(sample, pair, controls) if controls else sides
        if not (a.details.varies and b.details.varies):
            causes = "the controls and the trend leave" if controls else "its trend leaves"
            raise _Untestable(f"{causes} nothing of one map")
    except _Untestable as reason:
        return Evidence.lacking(str(reason)), Direction()
    found = evidence(sample.geometry, a, b, surrogates, seed)
    if controls:
        pair = [_beyond_controls(sample.geometry, side.details) for side in (a, b)]
    return found, direction(sample.bands, *pair) if directed else Direction()


def _beyond_controls(geometry: Geometry, details: Details) -> np.ndarray:
    """Scores that keep their trends, since a response follows a map's whole level."""
    of_controls = details.fitted(details.scores, slice(geometry.trends.shape[1], None))
    return (details.scores - of_controls)[np.argsort(geometry.order)]


def _counted_units(sample: Sample, pair: Sequence[np.ndarray]) -> np.ndarray:
    covariates = sample.whole.covariates(sample.ids)
    if not np.ptp(covariates[:2], axis=1).any():
        raise _Untestable("every unit has the same coordinates")
    kept = distinct_units(pair, covariates, FEWEST_UNITS)
    if len(kept) < FEWEST_UNITS:
        raise _Untestable(
            f"map too small: the maps are constant on the same patches, of which {len(kept)} "
            f"differ, and the test needs {FEWEST_UNITS}"
        )
    return kept


def _sides_given(
    sample: Sample, pair: Sequence[np.ndarray], controls: Sequence[Control]
) -> list[Side]:
    classes = sum(len(control.classes) for control in controls)
    if classes > MOST_CLASSES:
        raise _Untestable(f"the controls have {classes:,} classes; the limit is {MOST_CLASSES}")
    geometry, order = sample.geometry, sample.geometry.order
    pair, controls = [values[order] for values in pair], [each.take(order) for each in controls]
    fixed = fixed_terms(geometry, controls)
    if len(geometry) < (needed := UNITS_A_TERM * fixed.shape[1]):
        raise _Untestable(f"map too small: {len(geometry)} units, and the controls need {needed}")
    # Where two maps are both 0, their residuals would otherwise be the same curve of the controls.
    scores = untied_scores(pair)
    details = details_beyond(geometry, fixed, controls, pair, scores)
    return [Side(sample, *each) for each in zip(scores, details, strict=True)]
