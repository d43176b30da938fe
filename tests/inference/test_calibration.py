"""A small seeded run of benchmarks/calibration.py."""

import numpy as np
import pytest

from benchmarks import calibration

SMALL = (28, 28)


def test_unrelated_maps_are_seldom_linked_where_the_published_reading_links_most():
    rng = np.random.default_rng(0)
    rates = []
    for kind in "exp8", "gau3", "counts", "hetero":
        maker = calibration.field(kind, SMALL)
        rates.append(calibration.false_links(calibration.Unrelated(maker, maker), 50, rng))
    assert np.mean([rate["Link test"] for rate in rates]) <= 9
    assert np.mean([rate["Published"] for rate in rates]) >= 50


@pytest.mark.parametrize(("name", "make"), list(calibration.linked_scenarios(None))[:5])
def test_linked_maps_are_found(name, make):
    """At the measured powers of 94% and up, 9 of 12 are found for all but one seed in 200."""
    rng, cheap = np.random.default_rng(0), {"lib_sizes": [20], "samples": 1, "pred": 9}
    verdicts = [make(rng).gccm.xmap("cause", "effect", **cheap).verdict[0] for _ in range(12)]
    assert verdicts.count("linked") >= 9
